package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"

	nodes "go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

var (
	separator = regexp.MustCompile(`^---(\s|$)`)
	// preamble is what may stand before a separator and belong to the document after it.
	preamble  = regexp.MustCompile(`\A(\s*(#.*|%.*)?\n)*\z`)
	errorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// slips come with pasted text, and the parser's errors do not name them.
var slips = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`(?m)^ *\t+[^\s"{}\[\]]`), "is indented with a tab"},
	{regexp.MustCompile(`(?m)(^ *|[:-])\x{a0}`), "has a no-break space"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence"},
	{regexp.MustCompile(`(?m)^[ \t]*//`), "is a // comment"},
}

// chunk is one document's text.
type chunk struct {
	text []byte
	// linesBefore counts the file's lines above it.
	linesBefore int
	isJSON      bool
}

// split cuts a stream of JSON values, or else of YAML documents.
func split(text []byte) []chunk {
	if chunks, ok := splitJSON(text); ok {
		return chunks
	}
	var chunks []chunk
	var start, end, startLine, line int
	for next := range bytes.Lines(text) {
		if separator.Match(next) && !preamble.Match(text[start:end]) {
			chunks = append(chunks, chunk{text: text[start:end], linesBefore: startLine})
			start, startLine = end, line
		}
		end, line = end+len(next), line+1
	}
	return append(chunks, chunk{text: text[start:], linesBefore: startLine})
}

func splitJSON(text []byte) (chunks []chunk, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for line := 0; ; {
		start := decoder.InputOffset()
		if err := decoder.Decode(&json.RawMessage{}); err != nil {
			return chunks, errors.Is(err, io.EOF)
		}
		value := text[start:decoder.InputOffset()]
		chunks = append(chunks, chunk{text: value, linesBefore: line, isJSON: true})
		line += bytes.Count(value, []byte("\n"))
	}
}

// parse takes the value from kubectl's parser, so that it means the same, and the lines from one that keeps them.
func (c chunk) parse(file string) (origin Origin, value any, err error) {
	origin = Origin{file: file, linesBefore: c.linesBefore}
	line := c.linesBefore
	for text := range bytes.Lines(c.text) {
		if line++; !utf8.Valid(text) || bytes.ContainsRune(text, 0) {
			return origin, nil, fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", file, line)
		}
	}
	encoded := c.text
	if !c.isJSON {
		if encoded, err = yaml.YAMLToJSON(c.text); err != nil {
			return origin, nil, c.syntaxError(file, err)
		}
	}
	if err := kjson.Unmarshal(encoded, &value); err != nil {
		return origin, nil, c.syntaxError(file, err)
	}
	// Some JSON is not YAML. Its faults are then given the document's first line.
	var root nodes.Node
	decoder := nodes.NewDecoder(bytes.NewReader(bytes.ReplaceAll(c.text, []byte("\t"), []byte(" "))))
	if readable := decoder.Decode(&root) == nil && len(root.Content) > 0; !readable {
		return origin, value, nil
	}
	origin.node = root.Content[0]
	// kubectl's parser stops at the end of a document, and would silently drop the rest.
	if !errors.Is(decoder.Decode(&nodes.Node{}), io.EOF) {
		return origin, nil, origin.Errorf("", "more follows this document with no line of --- between")
	}
	return origin, value, origin.checkKeys(origin.node)
}

// syntaxError turns a line of the document into one of the file.
func (c chunk) syntaxError(file string, err error) error {
	line, message := 1, err.Error()
	if found := errorLine.FindStringSubmatch(message); found != nil {
		message = message[len(found[0]):]
		if number, err := strconv.Atoi(found[1]); err == nil {
			line = number
		}
	}
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(c.text); at != nil {
			message += fmt.Sprintf(" (line %d %s)", c.linesBefore+1+bytes.Count(c.text[:at[0]], []byte("\n")), slip.cause)
		}
	}
	return fmt.Errorf("%s:%d: invalid YAML or JSON: %s", file, c.linesBefore+line, message)
}
