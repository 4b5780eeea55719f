package render

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
)

// The variables. The fields of ns are declared one by one, so that a misspelt
// one does not compile, and so that we learn which a Component reads.
const (
	varName        = "ns.name"
	varUID         = "ns.uid"
	varLabels      = "ns.labels"
	varAnnotations = "ns.annotations"
	varParams      = "params"
	varHooks       = "hooks"
	varLookups     = "lookups"
	varVars        = "vars"
	varClock       = "@clock"
	varItem        = "item"
	varSelf        = "self"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	texts := cel.MapType(cel.StringType, cel.StringType)
	env, err := cel.NewEnv(slices.Concat([]cel.EnvOption{
		cel.Variable(varName, cel.StringType),
		cel.Variable(varUID, cel.StringType),
		cel.Variable(varLabels, texts),
		cel.Variable(varAnnotations, texts),
		cel.Variable(varParams, texts),
		cel.Variable(varHooks, cel.MapType(cel.StringType, texts)),
		cel.Variable(varLookups, cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable(varVars, cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable(varItem, cel.DynType),
		cel.Variable(varSelf, cel.DynType),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(MaxExpressionLength),
		ext.Bindings(),
		ext.Strings(),
		ext.Lists(ext.ListsMaxRangeSize(MaxExpressionCost)),
		ext.TwoVarComprehensions(),
		// Later versions parse YAML and JSON, without our bounds.
		ext.Encoders(ext.EncodersVersion(0)),
	}, functions(), quantities(), parsers(), expiry())...)
	if err != nil {
		return nil, err
	}
	return env.Extend(orderedIteration(env.Macros())...)
})

const functionInOrder = "@inOrder"

// orderedIteration makes the macros that give a list visit a map's keys in order. In Go's
// random order, the same inputs would render another object each time.
func orderedIteration(macros []cel.Macro) []cel.EnvOption {
	same := cel.TypeParamType("T")
	options := []cel.EnvOption{cel.Function(functionInOrder, cel.Overload(functionInOrder, []*cel.Type{same}, same, cel.UnaryBinding(inOrder)))}
	for _, macro := range macros {
		if slices.Contains([]string{"map", "filter", "transformList"}, macro.Function()) {
			options = append(options, cel.Macros(cel.ReceiverMacro(macro.Function(), macro.ArgCount(),
				func(h cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
					return macro.Expander()(h, h.NewCall(functionInOrder, target), args)
				})))
		}
	}
	return options
}

type orderedMap struct{ traits.Mapper }

func inOrder(value ref.Val) ref.Val {
	if mapper, ok := value.(traits.Mapper); ok {
		return orderedMap{mapper}
	}
	return value
}

func (m orderedMap) Iterator() traits.Iterator {
	keys := entries(m.Mapper)
	slices.SortFunc(keys, func(a, b ref.Val) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return types.NewRefValList(types.DefaultTypeAdapter, keys).Iterator()
}

func entries(iterable traits.Iterable) []ref.Val {
	var all []ref.Val
	for it := iterable.Iterator(); it.HasNext() == types.True; {
		all = append(all, it.Next())
	}
	return all
}
