package render

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// parsers turn a text into a value, and merge what they give.
func parsers() []cel.EnvOption {
	parser := func(name string, parse func(string) (any, error)) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, []*cel.Type{cel.StringType}, cel.DynType, cel.UnaryBinding(func(value ref.Val) ref.Val {
			text, _ := value.(types.String)
			parsed, err := parse(string(text))
			if err != nil {
				return types.WrapErr(fmt.Errorf("%s: %w", name, err))
			}
			return types.DefaultTypeAdapter.NativeToValue(parsed)
		})))
	}
	anyMap := cel.MapType(cel.DynType, cel.DynType)
	return []cel.EnvOption{
		parser("fromYAML", fromYAML),
		parser("fromJSON", func(text string) (value any, err error) {
			err = kjson.Unmarshal([]byte(text), &value)
			return value, err
		}),
		cel.Function("merge", cel.MemberOverload("merge", []*cel.Type{cel.DynType, cel.DynType}, anyMap, cel.BinaryBinding(merge))),
	}
}

// merge takes null, which is what an empty text parses to, for an empty map.
func merge(first, second ref.Val) ref.Val {
	merged := map[ref.Val]ref.Val{}
	for _, value := range []ref.Val{first, second} {
		if mapper, ok := value.(traits.Mapper); ok {
			for _, key := range entries(mapper) {
				merged[key] = mapper.Get(key)
			}
		} else if value != types.NullValue {
			return types.NewErr("merge takes maps, not a %s", value.Type().TypeName())
		}
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, merged)
}

func fromYAML(text string) (any, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return types.NullValue, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&yaml.Node{}); !errors.Is(err, io.EOF) {
		return nil, errors.New("the text has more than one document")
	}
	return plainValue(document.Content[0])
}

// plainValue stands in for the library's, which follows aliases, and compares each key with every other.
func plainValue(n *yaml.Node) (value any, err error) {
	switch {
	case n.Kind == yaml.AliasNode:
		return nil, fmt.Errorf("line %d: aliases are not allowed", n.Line)
	case n.Kind == yaml.SequenceNode:
		list := make([]any, len(n.Content))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = plainValue(n.Content[i])
		}
		return list, err
	case n.Kind == yaml.MappingNode:
		fields := map[string]any{}
		for i := 0; i < len(n.Content) && err == nil; i += 2 {
			key := n.Content[i]
			if _, twice := fields[key.Value]; twice || key.Kind != yaml.ScalarNode {
				return nil, fmt.Errorf("line %d: the key %.40q comes twice, or is no text", key.Line, key.Value)
			}
			fields[key.Value], err = plainValue(n.Content[i+1])
		}
		return fields, err
	case n.ShortTag() == "!!timestamp":
		return n.Value, nil
	default:
		err = n.Decode(&value)
		return value, err
	}
}
