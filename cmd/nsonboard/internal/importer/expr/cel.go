package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/parser"
)

// maxSteps stops variables that each use the one before twice.
const maxSteps = 200_000

// Program translates the CEL of a GeneratingPolicy. Its Scope resolves object and request.
type Program struct {
	Scope
	// Lookup returns an object that an expression reads with resource.get.
	Lookup func(Source) (Value, error)
	// Tables holds the variables that the results may read as vars.NAME.
	Tables map[string]any

	names bindings
	steps int
}

// term is a node of the syntax tree, with what the names in it stand for.
type term struct {
	ast.Expr
	names bindings
	// value stands in place of a node, for the variable of a loop.
	value *Value
}

// bindings has a policy's variables as variables.NAME.
type bindings map[string]term

func (b bindings) with(name string, t term) bindings {
	extended := bindings{}
	maps.Copy(extended, b)
	extended[name] = t
	return extended
}

func (t term) child(e ast.Expr) term { return term{Expr: e, names: t.names} }

// parse takes no macros, so that has(…) and all(…) stay the calls that were written.
func (p *Program) parse(source string) (term, error) {
	reader, err := parser.NewParser(parser.EnableOptionalSyntax(true), parser.ExpressionSizeCodePointLimit(maxResult))
	if err != nil {
		return term{}, fmt.Errorf("set up CEL: %w", err)
	}
	tree, faults := reader.Parse(common.NewTextSource(source))
	for _, fault := range faults.GetErrors() {
		return term{}, fmt.Errorf("this is no CEL: %s", fault.Message)
	}
	return term{Expr: tree.Expr(), names: p.names}, nil
}

// Define adds a variable. As in Kyverno, it is read only if it is used.
func (p *Program) Define(name, source string) error {
	t, err := p.parse(source)
	p.names = p.names.with("variables."+name, t)
	return err
}

// Condition translates match conditions, which must all hold.
func (p *Program) Condition(sources ...string) (Value, error) {
	result := Constant(true)
	for _, source := range sources {
		t, err := p.parse(source)
		if err != nil {
			return result, err
		}
		next, err := p.value(t)
		if err != nil {
			return result, err
		}
		result = both(result, next)
	}
	return result, nil
}

// call returns a call's function and its operands, with a method's target first.
func (t term) call() (function string, operands []term) {
	if t.value != nil || t.Kind() != ast.CallKind {
		return "", nil
	}
	call := t.AsCall()
	function, operands = call.FunctionName(), each(call.Args(), t.child)
	if !call.IsMemberFunction() {
		return function, operands
	}
	library := call.Target().AsIdent()
	if _, bound := t.names[library]; !bound && slices.Contains([]string{"generator", "resource", "cel", "base64", "optional"}, library) {
		return library + "." + strings.ToLower(function[:1]) + function[1:], operands
	}
	return "." + function, append([]term{t.child(call.Target())}, operands...)
}

// variable returns the name of the variable that a node reads, if it does.
func (t term) variable() string {
	if t.value != nil {
		return ""
	}
	if t.Kind() == ast.SelectKind && t.AsSelect().Operand().AsIdent() == "variables" {
		return "variables." + t.AsSelect().FieldName()
	}
	return t.AsIdent()
}

// plain looks through variables, dyn(…) and cel.bind(…).
func (t term) plain() term {
	if bound, ok := t.names[t.variable()]; ok {
		return bound.plain()
	}
	switch function, operands := t.call(); {
	case function == "dyn" && len(operands) == 1:
		return operands[0].plain()
	case function == "cel.bind" && len(operands) == 3:
		return term{Expr: operands[2].Expr, names: t.names.with(operands[0].AsIdent(), operands[1])}.plain()
	default:
		return t
	}
}

func (p *Program) step() error {
	if p.steps++; p.steps > maxSteps {
		return errTooLong
	}
	return nil
}

// value translates a node. A key that is missing is a failure.
func (p *Program) value(t term) (Value, error) {
	v, err := p.node(t)
	if err == nil && v.cel == "" {
		err = errWhole
	}
	return v.Required(), err
}

func (p *Program) values(terms ...term) (values []Value, err error) {
	values = make([]Value, len(terms))
	for i := 0; i < len(terms) && err == nil; i++ {
		values[i], err = p.value(terms[i])
	}
	return values, err
}

func (p *Program) node(t term) (Value, error) {
	if err := p.step(); err != nil {
		return Value{}, err
	}
	v, err := p.translate(t.plain())
	if len(v.cel) > maxResult {
		return v, errTooLong
	}
	// A table keeps its name, and is not written out at each use.
	if name, ok := strings.CutPrefix(t.variable(), "variables."); ok && IsIdentifier(name) && v.isConstant && v.kind == kindMap {
		p.Tables[name], v.cel = v.template, "vars."+name
	}
	return v, err
}

func (p *Program) translate(t term) (Value, error) {
	switch {
	case t.value != nil:
		return *t.value, nil
	case t.variable() != "":
		return p.Resolve(t.variable())
	case t.Kind() == ast.LiteralKind:
		return literal(t)
	case t.Kind() == ast.SelectKind:
		return p.selection(t.child(t.AsSelect().Operand()), Constant(t.AsSelect().FieldName()), false)
	case t.Kind() == ast.ListKind && len(t.AsList().OptionalIndices()) == 0:
		entries, err := p.values(each(t.AsList().Elements(), t.child)...)
		return listOf(entries), err
	case t.Kind() == ast.MapKind:
		entries := each(t.AsMap().Entries(), ast.EntryExpr.AsMapEntry)
		if slices.ContainsFunc(entries, ast.MapEntry.IsOptional) {
			break
		}
		keys, keyErr := p.values(each(each(entries, ast.MapEntry.Key), t.child)...)
		values, err := p.values(each(each(entries, ast.MapEntry.Value), t.child)...)
		return mapOf(keys, values), errors.Join(keyErr, err)
	case t.Kind() == ast.CallKind:
		return p.function(t)
	}
	return Value{}, errors.New("a typed object, or an entry that starts with ?, is not translated")
}

func literal(t term) (Value, error) {
	switch typed := t.AsLiteral().(type) {
	case types.Null:
		return Constant(nil), nil
	case types.String, types.Bool, types.Int:
		return Constant(typed.Value()), nil
	case types.Double:
		v := Constant(float64(typed))
		if _, err := strconv.Atoi(v.cel); err == nil {
			v.cel += ".0"
		}
		return v, nil
	default:
		return Value{}, fmt.Errorf("a literal of type %s is not translated", typed.Type().TypeName())
	}
}

// selection reads a field or an entry. After the first optional step, all are optional.
func (p *Program) selection(from term, key Value, optional bool) (Value, error) {
	of, err := p.node(from)
	switch {
	case err != nil:
		return of, err
	case of.certain != nil:
		of, optional = *of.certain, true
	case of.kind == kindOptional:
		return derive(kindOptional, atom, of.cel+"[?"+key.cel+"]", of, key), nil
	}
	var found Value
	if position, ok := key.constant.(int64); ok && position >= 0 {
		found, err = of.Required().index(int(position))
	} else if of.kind == kindList {
		return derive(of.entry, atom, of.within(atom)+"["+key.cel+"]", of, key), nil
	} else {
		found, err = p.entry(of.Required(), key)
	}
	if !optional {
		return found, err
	}
	v := Value{cel: found.asOptional().cel, kind: kindOptional, entry: found.kind, needs: found.needs}
	if found.optional == "" {
		v.certain = &found
	}
	return v, err
}

func (p *Program) function(t term) (Value, error) {
	function, operands := t.call()
	switch {
	case function == "has" && len(operands) == 1:
		field, err := p.node(operands[0])
		has := All(field.presence()...)
		has.needs = field.needs
		return has, err
	case function == operators.Index || function == operators.OptIndex || function == operators.OptSelect:
		key, err := p.value(operands[1])
		if err != nil {
			return key, err
		}
		return p.selection(operands[0], key, function != operators.Index)
	case function == "resource.get":
		source, err := p.source(function, operands)
		if err != nil {
			return Value{}, err
		}
		return p.Lookup(*source)
	case strings.HasPrefix(function, "resource."), strings.HasPrefix(function, "generator."):
		return Value{}, fmt.Errorf("%s is not translated within a value", function)
	case slices.Contains(macros, function) && len(operands) > 2:
		return p.macro(function, operands)
	}
	values, err := p.values(operands...)
	if err != nil {
		return Value{}, err
	}
	return operate(function, values), nil
}

var macros = strings.Fields(".all .exists .exists_one .existsOne .map .filter .transformList .transformMap")

// macro renames the variables of a loop that would hide a Component's own. A failure within is left to fail the part.
func (p *Program) macro(function string, operands []term) (Value, error) {
	bound, names := 1, operands[0].names
	if len(operands) > 3 && function != ".map" {
		bound = 2
	}
	for _, variable := range operands[1 : 1+bound] {
		name := variable.AsIdent()
		if slices.Contains([]string{"ns", "item", "vars", "lookups"}, name) {
			name += "_"
		}
		names = names.with(variable.AsIdent(), term{value: &Value{cel: name, kind: kindUnknown, entry: kindUnknown}})
	}
	for i := range operands[1:] {
		operands[1+i].names = names
	}
	values, err := p.values(operands...)
	if err != nil {
		return Value{}, err
	}
	return operate(function, append(values[:1], each(values[1:], Value.sure)...)), nil
}
