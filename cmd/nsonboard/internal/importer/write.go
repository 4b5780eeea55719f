package importer

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// leadingKeys come first, in this order, and the others by the alphabet.
var leadingKeys = strings.Fields("apiVersion kind name namespace metadata namespaceSelector match removalPolicy parameters label annotation default lookups variables forEach when mode adopt prune literal")

var word = regexp.MustCompile(`^[\w.-]{1,24}$`)

// Write prints the Components as a YAML stream.
func (r *Result) Write(out io.Writer) error {
	for _, d := range r.drafts {
		if err := d.write(out); err != nil {
			return fmt.Errorf("write Component %s: %w", d.name, err)
		}
	}
	return nil
}

func (d *draft) write(out io.Writer) error {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&d.spec)
	if err != nil {
		return err
	}
	document, err := toNode(map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(), "kind": "Component", "metadata": map[string]any{"name": d.name}, "spec": spec,
	})
	if err != nil {
		return err
	}
	header := []string{"---\n"}
	for _, comment := range d.comments {
		// YAML has line breaks that are no control characters.
		header = append(header, "# "+strings.Join(strings.Fields(screen.Plain(comment)), " ")+"\n")
	}
	if _, err := io.WriteString(out, strings.Join(header, "")); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	return cmp.Or(encoder.Encode(document), encoder.Close())
}

func toNode(value any) (*yaml.Node, error) {
	node := &yaml.Node{}
	var children []any
	switch typed := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.SortedFunc(maps.Keys(typed), compareKeys) {
			children = append(children, key, typed[key])
		}
	case []any:
		node.Kind, children = yaml.SequenceNode, typed
		if len(typed) <= 8 && !slices.ContainsFunc(typed, func(entry any) bool { text, _ := entry.(string); return !word.MatchString(text) }) {
			node.Style = yaml.FlowStyle
		}
	case string:
		return textNode(typed)
	default:
		return node, node.Encode(value)
	}
	for _, child := range children {
		converted, err := toNode(child)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, converted)
	}
	return node, nil
}

func textNode(text string) (*yaml.Node, error) {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text, Style: yaml.DoubleQuotedStyle}
	// The library writes these in a form that is read back as something else.
	if text == "<<" || strings.TrimLeft(text, " \t\n") != text || strings.ContainsAny(text, "\u2028\u2029") {
		return node, nil
	}
	err := node.Encode(text)
	if node.Style == yaml.SingleQuotedStyle && strings.Contains(text, "'") { // CEL would have its quotes doubled
		node.Style = yaml.DoubleQuotedStyle
	}
	return node, err
}

func compareKeys(a, b string) int {
	return cmp.Or(rank(leadingKeys, a)-rank(leadingKeys, b), cmp.Compare(a, b))
}

// rank puts a name that is not listed last.
func rank(first []string, name string) int {
	if i := slices.Index(first, name); i >= 0 {
		return i
	}
	return len(first)
}
