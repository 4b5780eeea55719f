package expr

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func condition(cel string) Value { return Value{cel: cel, precedence: comparison, kind: kindBool} }

// All returns the conjunction of some conditions.
func All(conditions ...Value) Value {
	var terms []Value
	for _, c := range conditions {
		terms = append(terms, c.Terms()...)
	}
	return connect(terms, " && ", conjunction, true)
}

// Any returns the disjunction of some conditions.
func Any(conditions ...Value) Value { return connect(conditions, " || ", disjunction, false) }

func connect(given []Value, operator string, l precedence, neutral bool) Value {
	operands := slices.DeleteFunc(distinct(given), func(v Value) bool { return v.Is(neutral) })
	switch {
	case len(operands) == 0:
		return Constant(neutral)
	case slices.ContainsFunc(operands, func(v Value) bool { return v.Is(!neutral) }):
		return Constant(!neutral)
	case len(operands) == 1:
		return operands[0]
	}
	v := derive(kindBool, l, strings.Join(each(operands, func(v Value) string { return v.within(l) }), operator), operands...)
	if l == conjunction {
		v.terms = operands
	}
	return v
}

// Terms returns the conditions that all hold where this one does.
func (v Value) Terms() []Value {
	switch {
	case v.Is(true):
		return nil
	case v.terms != nil:
		return v.terms
	default:
		return []Value{v}
	}
}

// Without returns the terms that are not among some others.
func Without(terms, others []Value) []Value {
	return slices.DeleteFunc(slices.Clone(terms), func(term Value) bool {
		return slices.ContainsFunc(others, func(other Value) bool { return other.cel == term.cel })
	})
}

// Not negates a condition.
func Not(c Value) Value {
	if c.isConstant {
		return Constant(c.Is(false))
	}
	negation := derive(kindBool, sum, "!"+c.within(atom), c)
	if c.opposite != nil {
		negation.cel, negation.precedence = c.opposite.cel, c.opposite.precedence
	}
	negation.opposite = new(c.sure())
	return negation
}

// Choose returns one of two values. Only the one that is chosen can fail.
func Choose(c, yes, no Value) Value {
	switch {
	case c.Is(true):
		return yes
	case c.Is(false):
		return no
	}
	v := derive(commonKind(yes, no), choice, "", c)
	if yes.entry == no.entry || no.Is([]any{}) {
		v.entry = yes.entry
	}
	mixed := clash(yes.kind, no.kind) || (v.kind == kindList || v.kind == kindMap) && clash(yes.entry, no.entry)
	write := func(yes, no Value) string {
		if mixed { // CEL wants one type on both sides
			yes = Value{cel: "dyn(" + yes.cel + ")"}
		}
		return fmt.Sprintf("%s ? %s : %s", c.within(disjunction), yes.within(disjunction), no.cel)
	}
	holds, fails := c.sure(), Not(c.sure())
	either := func(yes, no []Value) Value {
		return All(Any(fails, All(Without(yes, holds.Terms())...)), Any(holds, All(Without(no, fails.Terms())...)))
	}
	v.nullable = yes.nullable || no.nullable
	v.cel, v.needs = write(yes, no), slices.Concat(v.needs, either(yes.needs, no.needs).Terms())
	if yes.optional != "" || no.optional != "" {
		v.optional, v.present = "("+write(yes.asOptional(), no.asOptional())+")", either(yes.presence(), no.presence()).within(comparison)
	}
	return v
}

func clash(a, b kind) bool { return a != b && a != kindUnknown && b != kindUnknown }

func (v Value) asOptional() Value { return Value{cel: cmp.Or(v.optional, "optional.of("+v.cel+")")} }

// sure returns the value for a place where its needs are known to be met.
func (v Value) sure() Value {
	v.needs, v.optional, v.present, v.nullable, v.lenient = nil, "", "", false, nil
	if v.terms != nil {
		v.terms = each(v.terms, Value.sure)
	}
	return v
}

// Default returns the value, or another wherever that cannot be worked out.
func (v Value) Default(fallback Value) Value {
	switch {
	case v.Is(nil):
		return fallback
	case len(v.needs) == 0:
		return v.orValue(fallback)
	default:
		return Choose(All(v.Needs()...).sure(), v.sure(), fallback)
	}
}

// orValue returns another value in place of a missing key.
func (v Value) orValue(fallback Value) Value {
	if v.optional == "" {
		return v
	}
	if v.present == never {
		return fallback
	}
	found := v.sure()
	found.needs = v.needs
	if len(fallback.Needs()) > 0 || fallback.kind != v.kind && v.kind != kindUnknown {
		return Choose(condition(v.present), found, fallback)
	}
	found.cel, found.precedence = v.optional+".orValue("+fallback.cel+")", atom
	return found
}

// truth is JMESPath's: null, false and whatever is empty are false.
func (v Value) truth() Value {
	switch {
	case v.isConstant:
		return Constant(!slices.Contains([]string{"null", "false", "''", "[]", "{}"}, v.cel))
	case v.kind == kindText:
		return Not(equal(v.orValue(Constant("")), Constant("")))
	case v.kind == kindBool:
		return v.orValue(Constant(false))
	default:
		v = v.orValue(Constant(nil))
		return derive(kindBool, sum, "!(dyn("+v.cel+") in [null, false, '', [], {}])", v)
	}
}

// or is JMESPath's ||, which gives the first value that is true.
func or(first, second Value) Value {
	switch {
	case first.kind == kindBool && second.kind == kindBool && second.optional == "":
		return OrElse(first.truth(), second)
	case first.then != nil && first.then.truth().Is(true): // JMESPath's way to write c ? a : b
		return Choose(*first.when, *first.then, second)
	case first.kind == kindText && second.Is(""):
		return first.orValue(second)
	default:
		return Choose(first.truth(), first.sure(), second)
	}
}

// and is JMESPath's &&, which gives the first value that is false.
func and(first, second Value) Value {
	if first.kind == kindBool && second.kind == kindBool && first.optional+second.optional == "" {
		return AndThen(first, second)
	}
	v := Choose(first.truth(), second, first.orValue(Constant(nil)))
	v.when, v.then = new(first.truth()), &second
	return v
}

func equal(left, right Value) Value {
	switch differ := clash(left.kind, right.kind); {
	case left.isConstant && right.isConstant, differ && !left.CanFail() && !right.CanFail():
		return Constant(left.cel == right.cel)
	case differ:
		left = derive(kindUnknown, atom, "dyn("+left.cel+")", left)
	case left.kind == kindBool && right.Is(true):
		return left
	case left.kind == kindBool && right.Is(false):
		return Not(left)
	}
	v := derive(kindBool, comparison, left.within(sum)+" == "+right.within(sum), left, right)
	v.opposite = new(condition(left.within(sum) + " != " + right.within(sum)))
	return v
}
