package expr

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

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
	case core == "" && !v.CanFail():
		return Constant(true)
	case core == "":
		return method("startsWith", "")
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
	return derive(kindBool, atom, fmt.Sprintf("%s.exists(%s, %s)", v.within(atom), name, inner.cel), v, inner)
}

// Has returns the condition that a map has a key that matches a pattern, with a value that matches one of some more.
func (v Value) Has(key string, values ...string) Value {
	if HasWildcard(key) {
		return v.exists("key", func(found Value) Value { return All(found.Like(key), v.at(found).sure().Like(values...)) })
	}
	return All(condition(v.Key(key).present), v.Key(key).sure().Like(values...))
}
