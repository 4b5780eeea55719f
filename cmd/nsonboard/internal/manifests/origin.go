package manifests

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	nodes "go.yaml.in/yaml/v3"
)

// Origin is where an object stands in a file. The zero Origin is that of an object from no file.
type Origin struct {
	file        string
	linesBefore int
	node        *nodes.Node
	// title is the object's kind and name.
	title string
}

// Errorf words a fault of the field at a path such as spec.resources[0].when. The message names the field itself.
func (o Origin) Errorf(path, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if o.title != "" {
		message = o.title + ": " + message
	}
	if o.node == nil {
		return errors.New(message)
	}
	return fmt.Errorf("%s: %s", o.at(path), message)
}

// Titled returns the origin with what its errors call the object.
func (o Origin) Titled(title string) Origin {
	o.title = title
	return o
}

// at returns file:line of the field or, if that is not there, of the nearest one above it.
func (o Origin) at(path string) string {
	line := o.node.Line
	for node := o.node; node != nil && path != ""; {
		var label *nodes.Node
		if label, node, path = step(node, path); label != nil {
			line = label.Line
		}
	}
	return fmt.Sprintf("%s:%d", o.file, o.linesBefore+line)
}

// step follows the start of a path. A key may hold dots, so the longest that fits is taken.
func step(node *nodes.Node, path string) (label, child *nodes.Node, rest string) {
	if node.Kind == nodes.AliasNode {
		node = node.Alias
	}
	try := func(name string, at, value *nodes.Node) {
		for _, form := range []string{name, "." + name, "[" + name + "]"} {
			after, ok := strings.CutPrefix(path, form)
			if ok && (after == "" || strings.ContainsAny(after[:1], ".[:")) && (label == nil || len(after) < len(rest)) {
				label, child, rest = at, value, after
			}
		}
	}
	for i, entry := range node.Content {
		if node.Kind == nodes.SequenceNode {
			try(strconv.Itoa(i), entry, entry)
		} else if i%2 == 0 {
			try(entry.Value, entry, node.Content[i+1])
		}
	}
	return label, child, rest
}

// item returns the origin of one of a List's items.
func (o Origin) item(index int) Origin {
	if _, items, _ := step(o.node, "items"); items != nil && index < len(items.Content) {
		o.node = items.Content[index]
	}
	return o
}

// checkKeys refuses a key that is given twice, of which the parser would silently take the last.
func (o Origin) checkKeys(node *nodes.Node) error {
	var errs []error
	seen := map[string]int{}
	for i, entry := range node.Content {
		if node.Kind != nodes.MappingNode || i%2 == 1 {
			errs = append(errs, o.checkKeys(entry))
			continue
		}
		if first, twice := seen[entry.Value]; twice && entry.Value != "<<" {
			errs = append(errs, fmt.Errorf("%s:%d: the key %q is also on line %d", o.file, o.linesBefore+entry.Line, entry.Value, first))
		}
		seen[entry.Value] = o.linesBefore + entry.Line
	}
	return errors.Join(errs...)
}
