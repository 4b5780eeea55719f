// Package manifests reads Components and Namespaces from whatever kubectl reads, and knows the line of each field.
package manifests

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is far above a list of 10,000 namespaces, and stops a wrong path before it fills the memory.
const maxFileBytes = 128 << 20

// lineEnds also drops the BOMs of files that were joined.
var lineEnds = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// Sources says what to read.
type Sources struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths     []string
	Recursive bool
	Stdin     io.Reader
}

// Read returns what the sources hold. Its error has a line for every fault, each with file, line and field.
func Read(sources Sources) (*Set, error) {
	set := newSet()
	var errs []error
	for _, path := range sources.Paths {
		if path == "-" {
			errs = append(errs, set.read("stdin", sources.Stdin))
			continue
		}
		files, err := expand(path, sources.Recursive)
		errs = append(errs, err)
		for _, file := range files {
			errs = append(errs, set.readFile(file))
		}
	}
	return set, errors.Join(errs...)
}

// expand returns a file, whatever its name, or a folder's files with kubectl's endings.
func expand(path string, recursive bool) ([]string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	var files []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && name != "." && !recursive:
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file (-R reads the folders in it too)", path)
	}
	return files, err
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
	from = transform.NewReader(from, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
	decoded, err := io.ReadAll(io.LimitReader(from, maxFileBytes+1))
	if len(decoded) > maxFileBytes {
		return fmt.Errorf("%s is larger than the limit of %d MiB", name, maxFileBytes>>20)
	}
	text := lineEnds.Replace(string(decoded))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return fmt.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", name, 1+strings.Count(text, "\n"))
	} else if err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	var errs []error
	linesBefore := 0
	for _, document := range split(text) {
		origin := Origin{file: name, linesBefore: linesBefore}
		linesBefore += strings.Count(document, "\n")
		if value, err := parse(&origin, document); err != nil {
			errs = append(errs, err)
		} else if value != nil {
			errs = append(errs, s.add(origin, value))
		}
	}
	if len(errs) == 0 {
		s.Empty = append(s.Empty, name)
	}
	return errors.Join(errs...)
}
