package render

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// Limits, far above real use, past which a part fails at once.
const (
	MaxExpressionLength = 10_000
	MaxExpressionCost   = 200_000
	MaxPartCost         = 1_000_000
	MaxObjects          = 500
	MaxObjectBytes      = 1 << 20
	MaxPartBytes        = 16 << 20
)

// expression is compiled CEL.
type expression struct {
	source  string
	program cel.Program
	output  *cel.Type
	// hooks holds, by the ID of each node that looks into hooks, those whose outputs it may read.
	hooks map[int64][]string
}

// MissingOutputError is the failure of an expression that looks for an output of one of these hooks.
type MissingOutputError struct {
	Hooks []string
	error
}

// scope says what an expression may refer to, and notes what it did.
type scope struct {
	params, hooks []string
	item, self    bool
	used          map[string]bool
}

func (s scope) compile(source string) (*expression, error) {
	env, err := environment()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		message := issues.Errors()[0].Message
		if strings.HasPrefix(message, "undeclared reference") {
			message = strings.TrimSuffix(message, " (in container '')") +
				"; the variables are ns.name, ns.uid, ns.labels, ns.annotations, params, item and hooks"
		}
		return nil, errors.New(message)
	}
	hooks, err := s.checkReferences(checked.NativeRep())
	if err != nil {
		return nil, err
	}
	program, err := env.Program(checked, cel.CostLimit(MaxExpressionCost))
	if err != nil {
		return nil, err
	}
	return &expression{source: strings.TrimSpace(source), program: program, output: checked.OutputType(), hooks: hooks}, nil
}

// compileAs compiles an expression that must give one kind of value.
func (s scope) compileAs(source string, kind types.Kind, description string) (*expression, error) {
	if strings.HasPrefix(strings.TrimSpace(source), "${") {
		return nil, errors.New("this field is CEL already: leave out the ${ and }")
	}
	e, err := s.compile(source)
	if err == nil && !e.mayGive(kind) {
		return nil, fmt.Errorf("must give %s, not %s", description, e.output)
	}
	return e, err
}

func (e *expression) mayGive(kinds ...types.Kind) bool {
	return e.output.Kind() == types.DynKind || slices.Contains(kinds, e.output.Kind())
}

// checkReferences also returns where hooks are read.
func (s scope) checkReferences(tree *ast.AST) (hooks map[int64][]string, err error) {
	hooks = map[int64][]string{}
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		name := node.AsIdent()
		if boundByMacro(node) {
			continue
		}
		s.used[name] = true
		field := ""
		if parent, ok := node.Parent(); ok && parent.Kind() == ast.SelectKind {
			field = parent.AsSelect().FieldName()
		}
		switch {
		case name == varItem && !s.item:
			return nil, errors.New("item exists only under forEach")
		case name == varSelf && !s.self:
			return nil, errors.New("self exists only in readyWhen")
		case name == varParams && field != "" && !slices.Contains(s.params, field):
			return nil, fmt.Errorf("spec.parameters has no %q", field)
		case name == varHooks && field != "" && !slices.Contains(s.hooks, field):
			return nil, fmt.Errorf("spec.hooks has no %q", field)
		case name == varHooks && field != "":
			noteLookups(hooks, node, []string{field})
		case name == varHooks:
			noteLookups(hooks, node, s.hooks)
		}
	}
	return hooks, nil
}

// noteLookups notes each step of a path such as hooks.vault['role'], given its first.
func noteLookups(into map[int64][]string, node ast.NavigableExpr, hooks []string) {
	for {
		into[node.ID()] = hooks
		parent, ok := node.Parent()
		if !ok {
			return
		}
		indexed := parent.Kind() == ast.CallKind && parent.AsCall().FunctionName() == operators.Index && parent.AsCall().Args()[0].ID() == node.ID()
		if parent.Kind() != ast.SelectKind && !indexed {
			return
		}
		node = parent
	}
}

func boundByMacro(ident ast.NavigableExpr) bool {
	for node, ok := ident.Parent(); ok; node, ok = node.Parent() {
		if node.Kind() == ast.ComprehensionKind && node.AsComprehension().IterVar() == ident.AsIdent() {
			return true
		}
	}
	return false
}

// evaluation holds the variables of one part's rendering, and what it has spent.
type evaluation struct {
	vars  map[string]any
	cost  uint64
	bytes int
}

func (e *expression) eval(run *evaluation) (ref.Val, error) {
	value, details, err := e.program.Eval(run.vars)
	if _, over := errors.AsType[interpreter.EvalCancelledError](err); over {
		return nil, fmt.Errorf("%s: it costs more than the limit of %d for an expression", e.source, MaxExpressionCost)
	}
	if failure, ok := errors.AsType[*types.Err](err); ok && e.hooks[failure.NodeID()] != nil {
		err = &MissingOutputError{e.hooks[failure.NodeID()], fmt.Errorf(`%w; a hook gives outputs by answering {"outputs": {…}}`, err)}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.source, err)
	}
	if cost := details.ActualCost(); cost != nil {
		run.cost += *cost
	}
	if run.cost > MaxPartCost {
		return nil, fmt.Errorf("%s: the expressions cost more than the limit of %d for a part", e.source, MaxPartCost)
	}
	return value, nil
}

func (e *expression) holds(run *evaluation) (bool, error) {
	value, err := e.eval(run)
	if err != nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("%s: must give true or false, not %s", e.source, value.Type().TypeName())
	}
	return bool(result), nil
}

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
			list = append(list, converted)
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
		converted, err := run.toJSON(mapper.Get(key))
		if err != nil {
			return nil, err
		}
		out[string(name)] = converted
	}
	return out, nil
}
