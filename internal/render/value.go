package render

import (
	"fmt"
	"math"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// spend counts rendered text as it is made, so that an oversized object is never built.
func (run *evaluation) spend(bytes int) error {
	run.bytes += bytes + 1
	if run.bytes > MaxObjectBytes {
		return fmt.Errorf("the object is larger than the limit of %d bytes", MaxObjectBytes)
	}
	return nil
}

// toJSON converts a CEL value to what an unstructured object holds.
func (run *evaluation) toJSON(value ref.Val) (any, error) {
	if err := run.spend(0); err != nil {
		return nil, err
	}
	switch v := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool:
		return bool(v), nil
	case types.Int:
		return int64(v), nil
	case types.Uint:
		return run.toJSON(v.ConvertToType(types.IntType))
	case types.Double:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return nil, fmt.Errorf("%v is not a finite number", v)
		}
		return float64(v), nil
	case types.String:
		return string(v), run.spend(len(v))
	case quantity:
		return run.toJSON(v.ConvertToType(types.StringType))
	case *types.Optional:
		if !v.HasValue() {
			return nil, nil
		}
		return run.toJSON(v.GetValue())
	case traits.Mapper:
		return run.mapToJSON(v)
	case traits.Lister:
		list := []any{}
		for _, entry := range entries(v) {
			converted, err := run.toJSON(entry)
			if err != nil {
				return nil, err
			}
			if entry != omitted {
				list = append(list, converted)
			}
		}
		return list, nil
	default:
		return nil, fmt.Errorf("a manifest cannot hold a value of type %s; convert it with string()", value.Type().TypeName())
	}
}

func (run *evaluation) mapToJSON(mapper traits.Mapper) (map[string]any, error) {
	out := map[string]any{}
	for _, key := range entries(mapper) {
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("a map's keys must be strings, not %s", key.Type().TypeName())
		}
		value := mapper.Get(key)
		converted, err := run.toJSON(value)
		if err != nil {
			return nil, err
		}
		if value != omitted {
			out[string(name)] = converted
		}
	}
	return out, nil
}
