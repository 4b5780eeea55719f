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
	"cel.dev/cel-go/parser"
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
	varItem        = "item"
	varSelf        = "self"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	texts := cel.MapType(cel.StringType, cel.StringType)
	return cel.NewEnv(slices.Concat([]cel.EnvOption{
		cel.Variable(varName, cel.StringType),
		cel.Variable(varUID, cel.StringType),
		cel.Variable(varLabels, texts),
		cel.Variable(varAnnotations, texts),
		cel.Variable(varParams, texts),
		cel.Variable(varHooks, cel.MapType(cel.StringType, texts)),
		cel.Variable(varLookups, cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable(varItem, cel.DynType),
		cel.Variable(varSelf, cel.DynType),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(MaxExpressionLength),
		ext.Bindings(),
		ext.Strings(),
		ext.Lists(ext.ListsMaxRangeSize(MaxExpressionCost)),
		// Later versions parse YAML and JSON, which would let a tenant's text become structure.
		ext.Encoders(ext.EncodersVersion(0)),
	}, orderedIteration(), functions(), quantities())...)
})

const functionInOrder = "@inOrder"

// orderedIteration makes map and filter visit a map's keys in order. In Go's
// random order, the same inputs would render another object each time.
func orderedIteration() []cel.EnvOption {
	ordered := func(expand cel.MacroFactory) cel.MacroFactory {
		return func(h cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
			return expand(h, h.NewCall(functionInOrder, target), args)
		}
	}
	k, v := cel.TypeParamType("K"), cel.TypeParamType("V")
	return []cel.EnvOption{
		cel.Function(functionInOrder,
			cel.Overload("in_order_list", []*cel.Type{cel.ListType(k)}, cel.ListType(k)),
			cel.Overload("in_order_map", []*cel.Type{cel.MapType(k, v)}, cel.ListType(k)),
			cel.SingletonUnaryBinding(sortedKeys)),
		cel.Macros(
			cel.ReceiverMacro("map", 2, ordered(parser.MakeMap)),
			cel.ReceiverMacro("map", 3, ordered(parser.MakeMap)),
			cel.ReceiverMacro("filter", 2, ordered(parser.MakeFilter))),
	}
}

func sortedKeys(value ref.Val) ref.Val {
	mapper, ok := value.(traits.Mapper)
	if !ok {
		return value
	}
	keys := entries(mapper)
	slices.SortFunc(keys, func(a, b ref.Val) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	return types.NewRefValList(types.DefaultTypeAdapter, keys)
}

func entries(iterable traits.Iterable) []ref.Val {
	var all []ref.Val
	for it := iterable.Iterator(); it.HasNext() == types.True; {
		all = append(all, it.Next())
	}
	return all
}
