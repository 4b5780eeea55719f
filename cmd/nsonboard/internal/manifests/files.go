// Package manifests reads files with kubectl's reader, and knows the line of each field.
package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/cli-runtime/pkg/resource"
)

// Sources says what to read.
type Sources struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths     []string
	Recursive bool
	Stdin     io.Reader
	// MayBeEmpty allows a folder with no file.
	MayBeEmpty bool
}

// Read returns what the sources hold. Its error has a line for every fault, each with file, line and field.
func Read(sources Sources) (*Set, error) {
	set := &Set{seen: map[string]document{}}
	var errs []error
	for _, path := range sources.Paths {
		if path == "-" {
			errs = append(errs, set.read("stdin", sources.Stdin))
			continue
		}
		files, err := resource.ExpandPathsToFileVisitors(nil, path, sources.Recursive, resource.FileExtensions, nil)
		if err == nil && len(files) == 0 && !sources.MayBeEmpty {
			err = fmt.Errorf("%s has no .yaml, .yml or .json file (-R reads the folders in it too)", path)
		}
		errs = append(errs, err)
		for _, file := range files {
			errs = append(errs, set.readFile(file.(*resource.FileVisitor).Path))
		}
	}
	return set, errors.Join(errs...)
}

func (s *Set) readFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.read(name, file)
}

func (s *Set) read(name string, from io.Reader) error {
	if s.used.err != nil {
		return nil //nolint:nilerr // an earlier file has reported it
	}
	// The validator refuses the bytes that kubectl would silently replace.
	from = transform.NewReader(from, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	text, err := io.ReadAll(io.TeeReader(from, &s.used))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		err = errors.New("this is not UTF-8 text; save the file as UTF-8")
	}
	if err != nil {
		return fmt.Errorf("%s:%d: %w", name, 1+lines(text), err)
	}
	before := s.documents
	if err = s.addText(name, text); err == nil && s.documents == before {
		s.Empty = append(s.Empty, name)
	}
	return err
}

func lines(text []byte) int { return bytes.Count(text, []byte("\n")) }
