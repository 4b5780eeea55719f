package jmescel

import (
	"cmp"
	"fmt"
	"regexp"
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

// Not negates a condition.
func Not(c Value) Value {
	if c.isConstant {
		return Constant(c.Is(false))
	}
	negation := derive(kindBool, sum, "!"+c.within(atom), c)
	if c.opposite != nil {
		negation.cel, negation.precedence = c.opposite.cel, c.opposite.precedence
	}
	negation.opposite = &c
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
	write := func(yes, no Value) string {
		if v.kind == kindUnknown { // CEL wants one type on both sides
			yes = Value{cel: "dyn(" + yes.cel + ")"}
		}
		return fmt.Sprintf("%s ? %s : %s", c.within(disjunction), yes.within(disjunction), no.cel)
	}
	either := func(yes, no []Value) Value { return All(Any(Not(c), All(yes...)), Any(c, All(no...))) }
	v.cel, v.needs = write(yes, no), slices.Concat(v.needs, either(yes.needs, no.needs).Terms())
	if yes.optional != "" || no.optional != "" {
		v.optional, v.present = "("+write(yes.asOptional(), no.asOptional())+")", either(yes.presence(), no.presence()).within(comparison)
	}
	return v
}

func (v Value) asOptional() Value { return Value{cel: cmp.Or(v.optional, "optional.of("+v.cel+")")} }

// sure returns the value for a place where its needs are known to be met.
func (v Value) sure() Value {
	v.needs, v.optional, v.present = nil, "", ""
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
	case first.kind == kindBool && second.kind == kindBool && len(second.Needs()) == 0:
		return Any(first.truth(), second)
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
	if first.kind == kindBool && second.kind == kindBool && len(second.Needs()) == 0 {
		return All(first.truth(), second)
	}
	v := Choose(first.truth(), second, first.orValue(Constant(nil)))
	v.when, v.then = new(first.truth()), &second
	return v
}

func equal(left, right Value) Value {
	switch known := left.kind != kindUnknown && right.kind != kindUnknown; {
	case left.isConstant && right.isConstant, known && left.kind != right.kind:
		return Constant(left.cel == right.cel)
	case left.kind == kindBool && right.Is(true):
		return left
	case left.kind == kindBool && right.Is(false):
		return Not(left)
	case left.kind == kindNumber && right.kind == kindNumber:
		left = derive(kindNumber, atom, "dyn("+left.cel+")", left) // one may be an int, and the other a double
	}
	v := derive(kindBool, comparison, left.within(sum)+" == "+right.within(sum), left, right)
	v.opposite = new(condition(left.within(sum) + " != " + right.within(sum)))
	return v
}

// HasWildcard reports whether Kyverno takes a text for a pattern.
func HasWildcard(text string) bool { return strings.ContainsAny(text, "*?") }

// Like returns the condition that a text matches one of some patterns, in which * is any text and ? any character.
func (v Value) Like(patterns ...string) Value {
	var exact []any
	var conditions []Value
	for _, pattern := range patterns {
		if HasWildcard(pattern) || v.isConstant {
			conditions = append(conditions, v.like(pattern))
		} else {
			exact = append(exact, pattern)
		}
	}
	if len(exact) == 1 {
		conditions = slices.Insert(conditions, 0, equal(v, Constant(exact[0])))
	} else if len(exact) > 1 {
		conditions = slices.Insert(conditions, 0, v.in(Constant(exact)))
	}
	return Any(conditions...)
}

func (v Value) like(pattern string) Value {
	expression := "(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)) + "$"
	method := func(name, argument string) Value {
		return derive(kindBool, atom, v.within(atom)+"."+name+"("+quote(argument)+")", v)
	}
	switch core := strings.Trim(pattern, "*"); {
	case v.isConstant:
		return Constant(regexp.MustCompile(expression).MatchString(fmt.Sprint(v.constant)))
	case core == "":
		return Constant(true)
	case core == "?" && pattern != "?":
		return Not(equal(v, Constant("")))
	case HasWildcard(core):
		return method("matches", expression)
	case strings.HasPrefix(pattern, core):
		return method("startsWith", core)
	case strings.HasSuffix(pattern, core):
		return method("endsWith", core)
	default:
		return method("contains", core)
	}
}

func (v Value) in(list Value) Value {
	return derive(kindBool, comparison, v.within(sum)+" in "+list.within(sum), v, list)
}

// exists returns the condition that some entry of a list, or some key of a map, passes a test.
func (v Value) exists(name string, test func(Value) Value) Value {
	inner := test(Text(name))
	return derive(kindBool, atom, fmt.Sprintf("%s.exists(%s, %s)", v.within(atom), name, inner.cel), v)
}

// Has returns the condition that a map has a key that matches a pattern, with a value that matches one of some more.
func (v Value) Has(key string, values ...string) Value {
	if HasWildcard(key) {
		return v.exists("key", func(found Value) Value { return All(found.Like(key), v.at(found).Like(values...)) })
	}
	return All(condition(v.Key(key).present), v.Key(key).sure().Like(values...))
}
