package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/cause"
)

// node is a compiled part of a manifest. Expressions fill the parsed tree, and
// their results are never parsed again: that is why a tenant's text stays text.
type node interface {
	render(run *evaluation) (any, error)
}

type (
	scalarNode struct{ value any }
	listNode   []node
	mapNode    []mapEntry
	mapEntry   struct {
		key   *textNode
		value node
	}
	// textNode is a string. Each piece is literal text or an expression.
	textNode struct {
		path   *field.Path
		pieces []piece
	}
	piece struct {
		literal    string
		expression *expression
	}
)

func (s scope) compileNode(value any, path *field.Path, errs *field.ErrorList) node {
	switch v := value.(type) {
	case string:
		return s.compileText(v, path, true, errs)
	case []any:
		list := make(listNode, len(v))
		for i, entry := range v {
			list[i] = s.compileNode(entry, path.Index(i), errs)
		}
		return list
	case map[string]any:
		var fields mapNode
		for _, key := range slices.Sorted(maps.Keys(v)) {
			fields = append(fields, s.compileEntry(key, v[key], path, errs))
		}
		return fields
	default:
		return scalarNode{v}
	}
}

func (s scope) compileEntry(key string, value any, parent *field.Path, errs *field.ErrorList) mapEntry {
	path := parent.Child(key)
	if strings.ContainsAny(key, "./$ ") {
		path = parent.Key(key)
	}
	forKey := s
	forKey.random = false // a key is shown
	return mapEntry{forKey.compileText(key, path, false, errs), s.compileNode(value, path, errs)}
}

// compileText compiles a string. With typed set, one that is a single expression may give any type.
func (s scope) compileText(text string, path *field.Path, typed bool, errs *field.ErrorList) *textNode {
	compiled := &textNode{path: path}
	segments, err := scan(text)
	if err != nil {
		*errs = append(*errs, invalidExpression(path, text, err))
	}
	for _, part := range segments {
		if !part.expression {
			compiled.pieces = append(compiled.pieces, piece{literal: part.text})
			continue
		}
		e, err := s.compile(part.text)
		inText := !typed || len(segments) > 1
		if err != nil {
			err = fmt.Errorf("%w (%s)", err, HowToEscape)
		} else if inText && !e.mayGive(types.StringKind, types.IntKind, types.UintKind, types.DoubleKind, types.BoolKind) && !e.output.IsExactType(quantityType) {
			err = fmt.Errorf("a value of type %s cannot be part of a text", e.output)
		}
		if err != nil {
			*errs = append(*errs, invalidExpression(path, "${"+part.text+"}", err))
		}
		compiled.pieces = append(compiled.pieces, piece{expression: e})
	}
	return compiled
}

func (n scalarNode) render(run *evaluation) (any, error) { return n.value, run.spend(0) }

func (n listNode) render(run *evaluation) (any, error) {
	list := make([]any, 0, len(n))
	for _, entry := range n {
		value, err := entry.render(run)
		if err != nil {
			return nil, err
		}
		if value != nil {
			list = append(list, value)
		}
	}
	return list, nil
}

func (n mapNode) render(run *evaluation) (any, error) {
	fields := make(map[string]any, len(n))
	for _, entry := range n {
		key, err := entry.key.text(run)
		if err != nil {
			return nil, err
		}
		if _, taken := fields[key]; taken {
			return nil, &FieldError{entry.key.path, fmt.Errorf("the key %q comes twice", cause.Brief(key))}
		}
		if fields[key], err = entry.value.render(run); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	return fields, nil
}

func (n *textNode) render(run *evaluation) (any, error) {
	if len(n.pieces) != 1 || n.pieces[0].expression == nil {
		return n.text(run)
	}
	value, err := n.pieces[0].expression.eval(run)
	if err != nil {
		return nil, &FieldError{n.path, err}
	}
	converted, err := run.toJSON(value)
	if err != nil {
		return nil, &FieldError{n.path, err}
	}
	return converted, nil
}

func (n *textNode) text(run *evaluation) (string, error) {
	var text strings.Builder
	for _, p := range n.pieces {
		next, err := p.text(run)
		if err == nil {
			err = run.spend(len(next))
		}
		if err != nil {
			return "", &FieldError{n.path, err}
		}
		text.WriteString(next)
	}
	return text.String(), nil
}

func (p piece) text(run *evaluation) (string, error) {
	if p.expression == nil {
		return p.literal, nil
	}
	value, err := p.expression.eval(run)
	if err != nil {
		return "", err
	}
	text, ok := value.ConvertToType(types.StringType).(types.String)
	if !ok || value == types.NullValue {
		return "", p.expression.fault("a value of type %s cannot be part of a text", value.Type().TypeName())
	}
	return string(text), nil
}
