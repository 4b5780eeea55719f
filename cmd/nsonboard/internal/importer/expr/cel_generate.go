package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/nsonboard/nsonboard/internal/render"
)

// Generated is an object that a GeneratingPolicy makes: one that is written out, or the clones of a Source.
type Generated struct {
	Object    Value
	Source    *Source
	Namespace Value
	// When says where it is made, and List what it is made for each entry of.
	When Value
	List *Value
	// Needs is what Kyverno needs for it, and for the others that one call makes with it.
	Needs []Value
}

// Source is what resource.get or resource.list reads. A list has no Name.
type Source struct {
	APIVersion, Resource, Namespace string
	Name                            *Value
	Labels                          map[string]string
}

func (p *Program) source(function string, operands []term) (*Source, error) {
	values, err := p.values(operands...)
	if err != nil {
		return nil, err
	}
	fixed := func(i int) (text string) {
		ok := i < len(values)
		if ok {
			text, ok = values[i].ConstantText()
		}
		if !ok {
			err = fmt.Errorf("%s is translated only with a constant apiVersion, resource and namespace", function)
		}
		return text
	}
	source := &Source{APIVersion: fixed(0), Resource: fixed(1), Namespace: fixed(2), Labels: map[string]string{}}
	switch {
	case err != nil, len(values) == 3 && function == "resource.list":
	case len(values) == 4 && function == "resource.get":
		source.Name = &values[3]
	case len(values) == 4 && values[3].isConstant:
		for key, value := range values[3].fields {
			source.Labels[key] = fmt.Sprint(value.constant)
		}
	default:
		err = fmt.Errorf("%s is not translated with these arguments; labels must be constant", function)
	}
	return source, err
}

// Generate translates an expression that calls generator.apply.
func (p *Program) Generate(source string) ([]Generated, error) {
	t, err := p.parse(source)
	if err != nil {
		return nil, err
	}
	return p.calls(t, Generated{When: Constant(true)})
}

// visitor finds what a node makes, given what the nodes above it say.
type visitor func(t term, above Generated) ([]Generated, error)

func (p *Program) calls(t term, above Generated) ([]Generated, error) {
	t = t.plain()
	switch function, operands := t.call(); {
	case function == "generator.apply" && len(operands) == 2:
		var err error
		if above.Namespace, err = p.value(operands[0]); err != nil {
			return nil, err
		}
		made, err := p.objects(operands[1], above)
		if above.List != nil { // a call for each entry, and all(…) goes on after a failure
			return together(made, Generated.needed), err
		}
		return together(made, Generated.Blocking), err
	case function == ".all" && len(operands) == 3 && !mayBeFalse(operands[2]): // or the loop would end there
		return p.loop(operands, above, p.calls)
	case function == operators.Conditional:
		return p.branch(operands[0], above, p.calls, operands[1:2], operands[2:])
	case function == operators.LogicalAnd:
		return p.chain(conjuncts(t), above)
	case function == operators.LogicalOr && p.isCondition(operands[0]):
		return p.branch(operands[0], above, p.calls, nil, operands[1:])
	case t.value == nil && t.Kind() == ast.LiteralKind:
		return nil, nil
	default:
		return nil, errCalls
	}
}

var errCalls = errors.New("only generator.apply is translated: alone, after a condition, or within an all(…) that always holds")

func conjuncts(t term) []term {
	if function, operands := t.call(); function == operators.LogicalAnd {
		return append(conjuncts(operands[0]), conjuncts(operands[1])...)
	}
	return []term{t}
}

// chain translates a && b && c, in which a condition guards the calls after it.
func (p *Program) chain(terms []term, above Generated) (made []Generated, err error) {
	for i, t := range terms {
		if holds, err := p.value(t); err == nil {
			above.When = AndThen(above.When, holds)
			continue
		}
		more, err := p.visit([]term{t}, above, p.calls)
		if err == nil && i < len(terms)-1 && mayBeFalse(t) {
			err = errCalls
		}
		if err != nil {
			return nil, err
		}
		made = append(made, more...)
	}
	return made, nil
}

func (p *Program) isCondition(t term) bool {
	_, err := p.value(t)
	return err == nil
}

// mayBeFalse is false only for what is sure to give true, or to fail.
func mayBeFalse(t term) bool {
	switch function, operands := t.call(); function {
	case "generator.apply":
		return false
	case ".all", operators.LogicalOr:
		return mayBeFalse(operands[len(operands)-1])
	case operators.Conditional, operators.LogicalAnd:
		return slices.ContainsFunc(operands[len(operands)-2:], mayBeFalse)
	default:
		return t.AsLiteral() != types.True
	}
}

// together gives each object the needs of all, since Kyverno works them all out before it makes any.
func together(made []Generated, needs func(Generated) []Value) []Generated {
	var all []Value
	for _, one := range made {
		all = append(all, needs(one)...)
	}
	all = distinct(all)
	for i, one := range made {
		made[i].Needs = distinct(slices.Concat(all, one.Object.Needs(), one.Namespace.Needs()))
	}
	return made
}

// Blocking returns what the objects after this one need, since Kyverno stops at a failure.
func (g Generated) Blocking() []Value {
	if g.List == nil {
		return g.needed()
	}
	needs := g.List.Needs()
	if each := All(g.needed()...); !each.Is(true) {
		needs = append(needs, operate(".all", []Value{g.List.sure(), Text("item"), each.sure()}))
	}
	return needs
}

// needed is for one entry of the List.
func (g Generated) needed() []Value {
	return Choose(g.When, listOf([]Value{g.Object, g.Namespace}), Constant(nil)).Needs()
}

func (p *Program) objects(t term, above Generated) (made []Generated, err error) {
	t = t.plain()
	if above.Source, err = p.clones(t); above.Source != nil || err != nil {
		return []Generated{above}, err
	}
	switch function, operands := t.call(); {
	case function == operators.Add:
		return p.visit(operands, above, p.objects)
	case function == operators.Conditional:
		return p.branch(operands[0], above, p.objects, operands[1:2], operands[2:])
	case function == ".map" && len(operands) == 3:
		return p.loop(operands, above, p.objects)
	case t.value == nil && t.Kind() == ast.ListKind:
		return p.visit(each(t.AsList().Elements(), t.child), above, p.objects)
	}
	if above.Object, err = p.value(t); err == nil && above.Object.fields == nil {
		err = errors.New("an object is translated only if it is written out, or is what resource.get or resource.list gives")
	}
	return []Generated{above}, err
}

// clones returns nil for a node that is no resource.get, resource.list or the items of that.
func (p *Program) clones(t term) (*Source, error) {
	if t = t.plain(); t.value == nil && t.Kind() == ast.SelectKind && t.AsSelect().FieldName() == "items" {
		t = t.child(t.AsSelect().Operand()).plain()
	}
	if function, operands := t.call(); function == "resource.get" || function == "resource.list" {
		return p.source(function, operands)
	}
	return nil, nil
}

func (p *Program) visit(terms []term, above Generated, visit visitor) (made []Generated, err error) {
	for _, t := range terms {
		if err := p.step(); err != nil {
			return nil, err
		}
		more, err := visit(t, above)
		if err != nil {
			return nil, err
		}
		if made = append(made, more...); len(made) > render.MaxObjects {
			return nil, fmt.Errorf("it makes more than the limit of %d objects", render.MaxObjects)
		}
	}
	return made, nil
}

func (p *Program) branch(test term, above Generated, visit visitor, yes, no []term) ([]Generated, error) {
	holds, err := p.value(test)
	if err != nil {
		return nil, err
	}
	where, elsewhere := above, above
	where.When, elsewhere.When = AndThen(above.When, holds), AndThen(above.When, Not(holds))
	first, firstErr := p.visit(yes, where, visit)
	second, err := p.visit(no, elsewhere, visit)
	return append(first, second...), errors.Join(firstErr, err)
}

// loop writes a list of literals out, since its entries may be objects or name sources. Any other becomes a forEach.
func (p *Program) loop(operands []term, above Generated, visit visitor) ([]Generated, error) {
	over, body := operands[0].plain(), operands[2]
	bodyFor := func(entry term) term {
		return term{Expr: body.Expr, names: body.names.with(operands[1].AsIdent(), entry)}
	}
	if over.value == nil && over.Kind() == ast.ListKind {
		return p.visit(each(each(over.AsList().Elements(), over.child), bodyFor), above, visit)
	}
	if source, err := p.clones(over); source != nil && err == nil { // each clone as it is, or else its use is refused
		return visit(bodyFor(over), above)
	}
	given, err := p.value(over)
	if err != nil {
		return nil, err
	}
	if above.List != nil {
		return nil, errors.New("a loop within a loop is translated only if one of the lists is written out")
	}
	if given.kind == kindMap {
		given = operate(".map", []Value{given, Text("key"), Text("key")})
	}
	list, item := given.Loop()
	above.List, above.When = new(Choose(above.When, list, Constant([]any{}))), Constant(true)
	return visit(bodyFor(term{value: &item}), above)
}

// Template translates the documents of a template. With interpolate, ((…)) in a value is CEL.
func (p *Program) Template(documents []any, interpolate bool) (made []Generated, err error) {
	for _, document := range documents {
		object := Constant(document)
		if interpolate {
			if object, err = p.interpolated(document); err != nil {
				return nil, err
			}
		}
		if object.fields == nil {
			return nil, errors.New("a document is translated only if its object is written out")
		}
		namespace, _ := object.Field("metadata", "namespace")
		made = append(made, Generated{Object: object, Namespace: namespace, When: Constant(true)})
	}
	return together(made, Generated.Blocking), nil
}

func (p *Program) interpolated(document any) (_ Value, err error) {
	convert := func(child any) (v Value) {
		if err == nil {
			v, err = p.interpolated(child)
		}
		return v
	}
	switch typed := document.(type) {
	case string:
		return p.placeholders(typed)
	case []any:
		entries := each(typed, convert)
		return listOf(entries), err
	case map[string]any:
		keys := slices.Sorted(maps.Keys(typed))
		values := each(keys, func(key string) Value { return convert(typed[key]) })
		return mapOf(each(keys, constantText), values), err
	default:
		return Constant(document), nil
	}
}

// placeholders translates a text. A placeholder that is all of it keeps its type.
func (p *Program) placeholders(text string) (Value, error) {
	var pieces []Value
	for rest := text; ; {
		before, after, found := strings.Cut(rest, "((")
		switch escaped, isEscaped := strings.CutSuffix(before, `\`); {
		case !found:
			return Concatenate(append(pieces, Constant(rest))...), nil
		case isEscaped:
			pieces, rest = append(pieces, Constant(escaped+"((")), after
			continue
		}
		v, end, err := p.placeholder(after)
		if rest = after[end:]; err != nil || len(pieces) == 0 && before+rest == "" {
			return v, err
		}
		pieces = append(pieces, Constant(before), v)
	}
}

// placeholder ends at the first )) that has a whole expression ahead of it.
func (p *Program) placeholder(text string) (v Value, end int, err error) {
	for end = 2; end <= min(len(text), maxSource); end++ {
		if source, closed := strings.CutSuffix(text[:end], "))"); closed {
			if t, err := p.parse(source); err == nil {
				v, err = p.value(t)
				return v, end, err
			}
		}
	}
	return v, 0, errors.New("a (( has no CEL and )) after it")
}
