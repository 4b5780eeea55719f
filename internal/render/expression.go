package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// Limits, far above real use, past which a part fails at once.
const (
	MaxExpressionLength = 10_000
	MaxExpressionCost   = 200_000
	MaxPartCost         = 1_000_000
	// maxMatchCost is lower, since the core waits for a match.
	maxMatchCost   = 20_000
	MaxObjects     = 500
	MaxObjectBytes = 1 << 20
	MaxPartBytes   = 16 << 20
)

// expression is compiled CEL.
type expression struct {
	source  string
	program cel.Program
	output  *cel.Type
	maxCost uint64
	// hooks holds, by the ID of each node that looks into hooks, those whose outputs it may read.
	hooks map[int64][]string
	// constant is set if it reads no variable, and random if it calls that function.
	constant, random bool
}

// MissingOutputError is the failure of an expression that looks for an output of one of these hooks.
type MissingOutputError struct {
	Hooks []string
	error
}

// scope says what an expression may refer to, and notes what it did.
type scope struct {
	params, lookups, hooks []string
	item, self, random     bool
	// onlyNamespace is for match, which decides before there is a part.
	onlyNamespace bool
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
				"; the variables are ns.name, ns.uid, ns.labels, ns.annotations, params, lookups, item and hooks"
		}
		return nil, errors.New(message)
	}
	e := &expression{source: strings.TrimSpace(source), output: checked.OutputType(), hooks: map[int64][]string{}}
	if err := s.checkReferences(e, ast.NavigateAST(checked.NativeRep())); err != nil {
		return nil, err
	}
	options, err := boundedCalls()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	if e.maxCost = MaxExpressionCost; s.onlyNamespace {
		e.maxCost = maxMatchCost
	}
	e.program, err = env.Program(checked, append(slices.Clone(options), cel.CostLimit(e.maxCost))...)
	return e, err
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

// checkReferences also notes on the expression what it reads.
func (s scope) checkReferences(e *expression, tree ast.NavigableExpr) error {
	if e.random = len(ast.MatchDescendants(tree, ast.FunctionMatcher(functionRandom))) > 0; e.random && !s.random {
		return errors.New(RandomRule)
	}
	// Whoever calls a function means an expression.
	e.constant = !slices.ContainsFunc(ast.MatchDescendants(tree, ast.KindMatcher(ast.CallKind)), func(call ast.NavigableExpr) bool {
		_, isOperator := operators.FindReverse(call.AsCall().FunctionName())
		return !isOperator
	})
	for _, node := range ast.MatchDescendants(tree, ast.KindMatcher(ast.IdentKind)) {
		name := node.AsIdent()
		if boundByMacro(node) {
			continue
		}
		s.used[name], e.constant = true, false
		switch field := selected(node); {
		case s.onlyNamespace && slices.Contains([]string{varParams, varLookups, varHooks}, name):
			return errors.New("match sees only ns")
		case name == varItem && !s.item:
			return errors.New("item exists only under forEach")
		case name == varSelf && !s.self:
			return errors.New("self exists only in readyWhen")
		case name == varParams && field != "" && !slices.Contains(s.params, field):
			return fmt.Errorf("spec.parameters has no %q", field)
		case name == varLookups && field != "" && !slices.Contains(s.lookups, field):
			return fmt.Errorf("spec.lookups has no %q before this", field)
		case name == varHooks && field != "" && !slices.Contains(s.hooks, field):
			return fmt.Errorf("spec.hooks has no %q", field)
		case name == varHooks && field != "":
			noteHooks(e.hooks, node, []string{field})
		case name == varHooks:
			noteHooks(e.hooks, node, s.hooks)
		}
	}
	return nil
}

// selected returns the field in variable.field, or in lookups.?field. Released Components may have any name in params.?field.
func selected(variable ast.NavigableExpr) (field string) {
	switch parent, ok := variable.Parent(); {
	case !ok:
	case parent.Kind() == ast.SelectKind:
		field = parent.AsSelect().FieldName()
	case variable.AsIdent() == varLookups && parent.Kind() == ast.CallKind && parent.AsCall().FunctionName() == operators.OptSelect:
		field, _ = parent.AsCall().Args()[1].AsLiteral().Value().(string)
	}
	return field
}

// noteHooks notes each step of a path such as hooks.vault['role'], given its first.
func noteHooks(into map[int64][]string, node ast.NavigableExpr, hooks []string) {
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
		if node.Kind() == ast.ComprehensionKind && slices.Contains([]string{node.AsComprehension().IterVar(), node.AsComprehension().AccuVar()}, ident.AsIdent()) {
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

// maxQuoted cuts CEL's errors, which may quote the whole of a tenant's value.
const maxQuoted = 500

func (e *expression) eval(run *evaluation) (ref.Val, error) {
	value, details, err := e.program.Eval(run.vars)
	if ended, ok := errors.AsType[interpreter.EvalCancelledError](err); ok && ended.Cause == interpreter.CostLimitExceeded {
		return nil, fmt.Errorf("%s: it costs more than the limit of %d for an expression", e.source, e.maxCost)
	}
	failure, failed := errors.AsType[*types.Err](err)
	if failed && len(err.Error()) > maxQuoted {
		err = fmt.Errorf("%.*s…", maxQuoted, err.Error())
	}
	if failed && e.hooks[failure.NodeID()] != nil {
		err = &MissingOutputError{e.hooks[failure.NodeID()], fmt.Errorf(`%w; a hook gives outputs by answering {"outputs": {…}}`, err)}
	}
	if err != nil && e.random && !errors.Is(err, errRandomLength) {
		err = errors.New("it cannot be evaluated") // CEL's errors may quote the value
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
