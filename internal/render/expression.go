package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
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
	// reads holds, by the ID of each of its nodes, each path that leads into a variable.
	reads map[int64]*read
	// used is its scope's.
	used map[string]bool
	// constant is set if it reads no variable, and readsLookups if it reads an object that is not the tenant's own.
	constant, readsLookups bool
}

// read is a path such as hooks.vault['role'], with the hooks whose outputs it may lead to.
type read struct {
	path  string
	hooks []string
}

// MissingOutputError is the failure of an expression that looks for an output of one of these hooks.
type MissingOutputError struct {
	Hooks []string
	error
}

// usedLookups is in a scope's used once one of its expressions readsLookups.
const usedLookups = "@lookedUp"

// scope says what an expression may refer to, and notes what it did.
type scope struct {
	params, lookups, vars, hooks []string
	// lookedUp holds lookups.name and vars.name for each that follows an object which is not the tenant's own, and lookups or vars if any does.
	lookedUp map[string]bool
	// paths gathers each path into lookups, as far as it is written out.
	paths              *[][]string
	item, self, random bool
	// onlyNamespace is for match, which decides before there is a part.
	onlyNamespace bool
	// strict checks every way of naming a parameter or a hook. See Load.
	strict bool
	// used holds each variable that is read, and variable.name, with * for a name that is not written out.
	used map[string]bool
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
				"; the variables are ns.name, ns.uid, ns.labels, ns.annotations, params, lookups, vars, item and hooks"
		}
		return nil, celError{errors.New(message)}
	}
	e := &expression{source: strings.TrimSpace(source), output: checked.OutputType(), reads: map[int64]*read{}, used: s.used}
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
	if !s.random && len(ast.MatchDescendants(tree, ast.FunctionMatcher(functionRandom))) > 0 {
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
		path := e.notePath(node)
		field, plain := selected(node)
		entry := strings.TrimSuffix(name+"."+field, ".")
		s.used[name], s.used[name+"."+cmp.Or(field, "*")], e.constant, e.readsLookups = true, true, false, e.readsLookups || s.lookedUp[entry]
		s.used[usedLookups] = s.used[usedLookups] || e.readsLookups
		if name == varLookups && s.paths != nil {
			s.noteLookedUp(node)
		}
		if !plain && !s.strict {
			field = ""
		}
		switch {
		case s.onlyNamespace && slices.Contains([]string{varParams, varLookups, varVars, varHooks, varClock}, name):
			return errors.New("match sees only ns")
		case name == varClock && s.self:
			return errors.New("readyWhen cannot call expired")
		case name == varVars && field != "" && !slices.Contains(s.vars, field):
			return fmt.Errorf("spec.variables has no %q before this", field)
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
			path.hooks = []string{field}
		case name == varHooks:
			path.hooks = s.hooks
		}
	}
	return nil
}

// selected returns the field that is read from a node, if its name is written out. Plain means as in node.field.
func selected(node ast.NavigableExpr) (field string, plain bool) {
	switch parent, ok := node.Parent(); {
	case !ok:
	case parent.Kind() == ast.SelectKind:
		return parent.AsSelect().FieldName(), true
	case isStep(parent, node) && parent.AsCall().Args()[1].Kind() == ast.LiteralKind:
		field, _ = parent.AsCall().Args()[1].AsLiteral().Value().(string)
	}
	return field, false
}

// isStep reports whether parent reads a field or an entry of node.
func isStep(parent, node ast.NavigableExpr) bool {
	steps := []string{operators.Index, operators.OptIndex, operators.OptSelect}
	return parent.Kind() == ast.SelectKind ||
		(parent.Kind() == ast.CallKind && slices.Contains(steps, parent.AsCall().FunctionName()) && parent.AsCall().Args()[0].ID() == node.ID())
}

// notePath notes each step of the path that starts at a variable.
func (e *expression) notePath(node ast.NavigableExpr) *read {
	for found := (&read{path: node.AsIdent()}); ; {
		e.reads[node.ID()] = found
		parent, ok := node.Parent()
		if !ok || !isStep(parent, node) {
			return found
		}
		field, plain := selected(node)
		if !plain { // a text in quotes may be a Secret's value
			field = "*"
		}
		found.path, node = found.path+"."+field, parent
	}
}

func boundByMacro(ident ast.NavigableExpr) bool {
	for node, ok := ident.Parent(); ok; node, ok = node.Parent() {
		if node.Kind() == ast.ComprehensionKind && slices.Contains([]string{node.AsComprehension().IterVar(), node.AsComprehension().IterVar2(), node.AsComprehension().AccuVar()}, ident.AsIdent()) {
			return true
		}
	}
	return false
}
