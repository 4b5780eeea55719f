package render

import (
	"fmt"
	"regexp/syntax"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	celfunctions "cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// maxCallWork bounds the bytes and entries that one call may visit or make. CEL charges for
// a call only after it, which is too late for one that takes more than linear time.
const maxCallWork = 8 << 20

// stepsToParse is what a byte of YAML or JSON counts as, which makes 256 KiB the most.
const stepsToParse = 32

// workOf estimates a call from its arguments. The functions that are not here take one pass over theirs.
var workOf = map[string]func(args []ref.Val) int{
	"distinct": func(args []ref.Val) int { return length(args[0]) * weight(args[0]) / 4 },
	"hasAll":   pairwise, "hasAny": pairwise, "hasExactly": pairwise, "hasOnly": pairwise,
	"indexOf": search, "lastIndexOf": search,
	"matches": func(args []ref.Val) int {
		const compiling = 50 // a step of the pattern takes as long to make as to run over so many bytes
		return (length(args[0]) + compiling) * patternSteps(args[1])
	},
	"replace": func(args []ref.Val) int {
		text, _ := args[0].Value().(string)
		old, _ := args[1].Value().(string)
		return len(text) + strings.Count(text, old)*length(args[2])
	},
	"join": func(args []ref.Val) int {
		return weight(args[0]) + (len(args)-1)*length(args[0])*length(args[len(args)-1])
	},
	// A list can hold one large value many times, and the sum of two lists costs nothing until it is read.
	"flatten": whole, "format": whole, "sort": whole, "@sortByAssociatedKeys": whole, "toJSON": whole, "toYAML": whole,
	"fromYAML": parsing, "fromJSON": parsing,
	operators.In: func(args []ref.Val) int {
		if _, isMap := args[1].(traits.Mapper); isMap {
			return 1
		}
		return weight(args[1])
	},
	operators.Add: func(args []ref.Val) int { return length(args[0]) + length(args[1]) },
}

func whole(args []ref.Val) (sum int) {
	for _, arg := range args {
		sum += weight(arg)
	}
	return sum
}

func pairwise(args []ref.Val) int { return weight(args[0]) * length(args[1]) }
func parsing(args []ref.Val) int  { return length(args[0]) * stepsToParse }
func search(args []ref.Val) int   { return length(args[0]) * length(args[1]) }

// patternSteps is a regular expression's size with its counted repeats written out, as they are when it runs.
func patternSteps(pattern ref.Val) int {
	text, _ := pattern.Value().(string)
	if !strings.Contains(text, "{") {
		return len(text)
	}
	if len(text) > MaxExpressionLength {
		return maxCallWork // too long to parse
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return len(text) // the call will say what is wrong
	}
	var steps func(*syntax.Regexp) int
	steps = func(node *syntax.Regexp) (sum int) {
		for _, inner := range node.Sub {
			sum += steps(inner)
		}
		if node.Op == syntax.OpLiteral {
			sum = len(node.Rune)
		}
		return max(sum, 1) * max(node.Min, node.Max, 1)
	}
	return max(steps(parsed), len(text))
}

// length takes constant time.
func length(value ref.Val) int {
	switch v := value.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	case traits.Sizer:
		size, _ := v.Size().(types.Int)
		return int(size)
	default:
		return 1
	}
}

// weight is a value's size, however deep. It stops counting past maxCallWork.
func weight(value ref.Val) int {
	const entry = 8
	sum := 0
	var add func(ref.Val)
	add = func(value ref.Val) {
		switch sum += entry; v := value.(type) {
		case *types.Optional:
			if v.HasValue() {
				add(v.GetValue())
			}
		case traits.Iterable:
			mapper, isMap := value.(traits.Mapper)
			for it := v.Iterator(); sum <= maxCallWork && it.HasNext() == types.True; {
				next := it.Next()
				if add(next); isMap {
					add(mapper.Get(next))
				}
			}
		default:
			sum += length(value)
		}
	}
	add(value)
	return sum
}

// refuse ends the evaluation as CEL's own limits do, so that no || can pass over it.
func refuse(function string) ref.Val {
	message := strings.Trim(function, "@_") + " is given more than it may work on in one call, which is 8 million steps; give it a shorter text or list"
	panic(interpreter.EvalCancelledError{Cause: interpreter.MemoryLimitExceeded, Message: message})
}

// boundedCalls are the options of every program.
var boundedCalls = sync.OnceValues(func() ([]cel.ProgramOption, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	var overloads []*celfunctions.Overload
	for name, work := range workOf {
		bindings, err := env.Functions()[name].Bindings()
		if err != nil {
			return nil, fmt.Errorf("bound the function %s: %w", name, err)
		}
		for _, binding := range bindings {
			overloads = append(overloads, bounded(*binding, name, work))
		}
	}
	//nolint:staticcheck // nothing else replaces the binding of a library's function
	return []cel.ProgramOption{cel.Functions(overloads...), cel.CustomDecoratorV2(boundEquality), cel.CostTracking(linearCosts{})}, nil
})

func bounded(inner celfunctions.Overload, name string, work func([]ref.Val) int) *celfunctions.Overload {
	outer := inner
	outer.Function = func(args ...ref.Val) ref.Val {
		switch {
		case work(args) > maxCallWork:
			return refuse(name)
		case len(args) == 1 && inner.Unary != nil:
			return inner.Unary(args[0])
		case len(args) == 2 && inner.Binary != nil:
			return inner.Binary(args[0], args[1])
		default:
			return inner.Function(args...)
		}
	}
	outer.Unary, outer.Binary = nil, nil
	return &outer
}

// boundEquality is for == and !=, which have no binding.
func boundEquality(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || (call.Function() != operators.Equals && call.Function() != operators.NotEquals) {
		return step, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		if weight(args[1]) > maxCallWork && weight(args[0]) > maxCallWork {
			return refuse(call.Function())
		}
		return types.Bool((types.Equal(args[0], args[1]) == types.True) == (call.Function() == operators.Equals))
	}), nil
}

// linearCosts charges by size for the calls that CEL counts as one step, so that a loop of them ends in time too.
type linearCosts struct{}

func (linearCosts) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	const bytesInAStep = 100
	var size int
	switch function {
	case "size", "int", "uint", "double", "bool", "duration", "timestamp", "quantity", "base64.encode", "base64.decode", functionExpired:
		if _, isList := args[0].(traits.Iterable); !isList {
			size = length(args[0])
		}
	case "toJSON", "toYAML", functionRandom:
		size = 10 * length(result)
	case "fromYAML", "fromJSON":
		size = parsing(args)
	case "merge":
		size = bytesInAStep * length(result)
	case "matches":
		// CEL's own charge goes by the pattern's text, and is the higher up to here.
		if steps := patternSteps(args[1]); steps > 10*length(args[1]) {
			size = length(args[0]) * steps / 4
		}
	case functionInOrder:
		if _, sorted := args[0].(traits.Mapper); sorted {
			size = bytesInAStep * length(result)
		}
	case operators.Equals, operators.NotEquals:
		if _, deep := args[1].(traits.Iterable); deep {
			size = weight(args[1])
		}
	case operators.In:
		if list, ok := args[1].(traits.Lister); ok {
			size = max(weight(list), bytesInAStep*length(list))
		}
	}
	if size < 10*bytesInAStep {
		return nil
	}
	return new(uint64(size / bytesInAStep))
}
