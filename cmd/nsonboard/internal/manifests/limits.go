package manifests

import (
	"fmt"
	"unicode/utf8"

	nodes "go.yaml.in/yaml/v3"
)

const (
	// These two are for all the files of a command, and have room for a List of 10,000 namespaces.
	maxBytes   = 128 << 20
	maxEntries = 3_000_000
	// maxObjectBytes is the most that an API server takes in one request.
	maxObjectBytes = 3 << 20
	maxDepth       = 100
	maxItems       = 100_000
)

// usage counts input before it is parsed or expanded, since each entry then takes hundreds of bytes.
type usage struct {
	bytes, entries int
	last           byte
	// err is set once the input is past a limit, and nothing more is read.
	err error
}

func (u *usage) add(bytes, entries int) error {
	u.bytes, u.entries = u.bytes+bytes, u.entries+entries
	if u.bytes > maxBytes {
		u.err = fmt.Errorf("the input is past the limit of %d MiB", maxBytes>>20)
	} else if u.entries > maxEntries {
		u.err = fmt.Errorf("the input is past the limit of %d million entries of maps and lists", maxEntries/1_000_000)
	}
	return u.err
}

// Write counts the marks that no entry can do without, even in quotes, where only a parser could tell the difference.
func (u *usage) Write(text []byte) (int, error) {
	for i, c := range text {
		entries := 0
		maybeBlank := c <= ' ' || c >= utf8.RuneSelf
		if c == ',' || c == '[' || c == '{' || maybeBlank && (u.last == ':' || u.last == '-' || u.last == '?') {
			entries = 1
		}
		u.last = c
		if err := u.add(1, entries); err != nil {
			return i, err
		}
	}
	return len(text), nil
}

// addDocument counts what a document's aliases stand for, and refuses an object that is too large or too deep.
func (u *usage) addDocument(o Origin) error {
	_, items, _ := step(o.node, "items")
	if items != nil && len(items.Content) > maxItems {
		return o.Errorf("items", "this List is past the limit of %d items", maxItems)
	}
	var measure func(node *nodes.Node, depth int, aliased bool) (size int, err error)
	measure = func(node *nodes.Node, depth int, aliased bool) (size int, err error) {
		if node.Kind == nodes.AliasNode {
			return measure(node.Alias, depth, true)
		}
		here := Origin{file: o.file, linesBefore: o.linesBefore, node: node}
		if size = len(node.Value) + 1; aliased && u.add(size, 1) != nil {
			return 0, here.Errorf("", "%v, with its aliases written out", u.err)
		}
		if depth > maxDepth {
			return 0, here.Errorf("", "this is nested past the limit of %d levels", maxDepth)
		}
		for i := 0; i < len(node.Content) && size <= maxObjectBytes; i++ {
			child, err := measure(node.Content[i], depth+1, aliased)
			if err != nil {
				return 0, err
			}
			if node != items { // each item of a List is an object of its own
				size += child
			}
		}
		if size > maxObjectBytes {
			return 0, here.Errorf("", "this is past the limit of %d MiB for one object", maxObjectBytes>>20)
		}
		return size, nil
	}
	_, err := measure(o.node, 0, false)
	return err
}
