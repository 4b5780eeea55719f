package manifests

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	nodes "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// jsonWithin is how far kubectl looks for the brace that starts a file of JSON.
const jsonWithin = 4096

// decoder is one of the two that kubectl uses: only the start of a file may be JSON.
type decoder interface{ Decode(into any) error }

// addText gives each piece between lines of --- a decoder of its own, so that a fault in one hides none in the next.
func (s *Set) addText(file string, text []byte) error {
	text = append(text, '\n') // without it the reader loses a last line that just fills its buffer
	unread := bytes.NewReader(text)
	buffered := bufio.NewReader(unread)
	pieces := yaml.NewYAMLReader(buffered)
	var errs []error
	for start, linesBefore := 0, 0; s.used.err == nil; {
		piece, err := pieces.Read()
		end := len(text) - unread.Len() - buffered.Buffered()
		origin := Origin{file: file, linesBefore: linesBefore}
		linesBefore += lines(text[start:end])
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil { // its only error, which quotes the line, and so perhaps a Secret
			errs = append(errs, fmt.Errorf("%s:%d: only a comment may follow --- on its line", file, linesBefore))
			break
		}
		var values decoder = yaml.NewYAMLToJSONDecoder(bytes.NewReader(piece))
		if start == 0 {
			values = yaml.NewYAMLOrJSONDecoder(bytes.NewReader(text[:end]), jsonWithin)
		}
		errs, start = append(errs, s.addPiece(origin, piece, values)), end
	}
	return errors.Join(errs...)
}

// addPiece takes values from kubectl's decoder, and the lines, which that forgets, from a parser that keeps them.
func (s *Set) addPiece(start Origin, piece []byte, values decoder) error {
	var errs []error
	outlines := nodes.NewDecoder(bytes.NewReader(piece))
	for origin := start; s.used.err == nil; {
		previous := origin
		origin = start
		origin.node = &nodes.Node{Line: 1} // for JSON with an escape that YAML lacks
		var root nodes.Node
		outlineErr := outlines.Decode(&root)
		if outlineErr == nil {
			origin.node = root.Content[0]
		}
		if err := s.used.addDocument(origin); err != nil {
			return errors.Join(append(errs, err)...)
		}
		var encoded json.RawMessage
		if err := values.Decode(&encoded); errors.Is(err, io.EOF) {
			if !errors.Is(outlineErr, io.EOF) && len(bytes.TrimSpace(piece)) > 0 { // kubectl would silently drop it
				errs = append(errs, previous.Errorf("", "more follows this document with no line of --- between%s",
					hintsFor(start, piece)))
			}
			break
		} else if err != nil {
			return errors.Join(append(errs, syntaxError(origin, piece, err))...)
		}
		errs = append(errs, s.addDocument(origin, encoded))
		// JSON comes back as it was written, and needs no line of --- before the next object.
		if rest, ok := bytes.CutPrefix(bytes.TrimSpace(piece), encoded); ok && yaml.IsJSONBuffer(encoded) {
			start.linesBefore += lines(piece[:bytes.Index(piece, encoded)+len(encoded)])
			piece, outlines = rest, nodes.NewDecoder(bytes.NewReader(rest))
		}
	}
	return errors.Join(errs...)
}

func (s *Set) addDocument(origin Origin, encoded []byte) error {
	if len(encoded) == 0 || string(encoded) == "null" {
		return nil
	}
	s.documents++
	var value any
	if err := kjson.Unmarshal(encoded, &value); err != nil {
		return origin.Errorf("", "invalid JSON: %v", err)
	}
	if err := origin.checkKeys(origin.node); err != nil {
		return err
	}
	return s.add(origin, value)
}
