package render

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"sigs.k8s.io/yaml"
)

// RandomRule is the error for a call of random where the value would change, or show.
const RandomRule = "random is only for the values in the data or stringData of a Secret whose mode is CreateOnce or Initial"

const (
	functionRandom  = "random"
	maxRandomLength = 1024
)

var (
	errRandomLength = errors.New("random takes a length from 1 to 1024")
	// omitted is what omit gives. Unlike a null, it also leaves a key out of a map that an expression builds.
	omitted ref.Val = &types.Optional{}
)

func functions() []cel.EnvOption {
	encoder := func(name string, encode func(any) ([]byte, error)) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(func(value ref.Val) ref.Val {
			plain, err := (&evaluation{}).toJSON(value)
			if err != nil {
				return types.WrapErr(err)
			}
			text, err := encode(plain)
			if err != nil {
				return types.WrapErr(err)
			}
			return types.String(text)
		})))
	}
	return []cel.EnvOption{
		encoder("toJSON", json.Marshal), encoder("toYAML", yaml.Marshal),
		cel.Function("omit", cel.Overload("omit", nil, cel.DynType, cel.FunctionBinding(func(...ref.Val) ref.Val { return omitted }))),
		cel.Function(functionRandom, cel.Overload(functionRandom, []*cel.Type{cel.IntType}, cel.StringType, cel.UnaryBinding(random))),
	}
}

func random(value ref.Val) ref.Val {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	length, _ := value.(types.Int)
	if length < 1 || length > maxRandomLength {
		return types.WrapErr(errRandomLength)
	}
	var text strings.Builder
	for next := make([]byte, 1); text.Len() < int(length); {
		_, _ = rand.Read(next) // it never fails
		// Drawing again, in place of a remainder, keeps each character equally likely.
		if i := int(next[0] % 64); i < len(alphabet) {
			text.WriteByte(alphabet[i])
		}
	}
	return types.String(text.String())
}
