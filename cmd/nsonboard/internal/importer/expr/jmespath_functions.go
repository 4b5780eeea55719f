package expr

import (
	"fmt"
	"slices"
	"strings"
)

// function is one form of a JMESPath function. Its CEL has a verb for each argument.
type function struct {
	name  string
	takes []kind
	gives kind
	cel   string
}

// Each list that these give is one of texts.
var functions = []function{
	{"base64_decode", []kind{kindText}, kindText, "string(base64.decode(%s))"},
	{"base64_encode", []kind{kindText}, kindText, "base64.encode(bytes(%s))"},
	{"contains", []kind{kindText, kindText}, kindBool, "%s.contains(%s)"},
	{"contains", []kind{kindList, kindText}, kindBool, "(%[2]s in %[1]s)"},
	{"ends_with", []kind{kindText, kindText}, kindBool, "%s.endsWith(%s)"},
	{"join", []kind{kindText, kindList}, kindText, "%[2]s.join(%[1]s)"},
	{"keys", []kind{kindMap}, kindList, "%s.map(key, key)"},
	{"length", []kind{kindText}, kindNumber, "size(%s)"},
	{"length", []kind{kindList}, kindNumber, "size(%s)"},
	{"length", []kind{kindMap}, kindNumber, "size(%s)"},
	{"regex_match", []kind{kindText, kindText}, kindBool, "%[2]s.matches(%[1]s)"},
	{"replace", []kind{kindText, kindText, kindText, kindNumber}, kindText, "%s.replace(%s, %s, int(%s))"},
	{"replace_all", []kind{kindText, kindText, kindText}, kindText, "%s.replace(%s, %s)"},
	{"split", []kind{kindText, kindText}, kindList, "%s.split(%s)"},
	{"starts_with", []kind{kindText, kindText}, kindBool, "%s.startsWith(%s)"},
	{"to_lower", []kind{kindText}, kindText, "%s.lowerAscii()"},
	{"to_upper", []kind{kindText}, kindText, "%s.upperAscii()"},
	{"trim_prefix", []kind{kindText, kindText}, kindText, "(%[1]s.startsWith(%[2]s) ? %[1]s.substring(size(%[2]s)) : %[1]s)"},
	{"truncate", []kind{kindText, kindNumber}, kindText, "(size(%[1]s) > %[2]s ? %[1]s.substring(0, int(%[2]s)) : %[1]s)"},
}

func (s Scope) call(name string, arguments []Value) (Value, error) {
	switch {
	case name == "contains" && len(arguments) == 2 && arguments[1].optional != "": // nothing contains null
		found := arguments[1].sure()
		found.needs = arguments[1].needs
		contained, err := s.call(name, []Value{arguments[0], found})
		if arguments[0].CanFail() {
			s.told(arguments[1].orNull())
			contained.needs = slices.Concat(contained.needs, arguments[1].presence())
			return contained, err
		}
		return AndThen(All(arguments[1].presence()...), contained), err
	case name == "to_string" && len(arguments) == 1:
		return s.told(arguments[0].orNull()).asText(), nil
	case name == "not_null" && len(arguments) > 0:
		result := arguments[len(arguments)-1].orNull()
		for _, earlier := range slices.Backward(arguments[:len(arguments)-1]) {
			if earlier.kind == kindUnknown || earlier.kind == kindNull {
				result = Choose(equal(earlier.orValue(Constant(nil)), Constant(nil)), result, earlier.sure())
			} else {
				result = earlier.orValue(result)
			}
		}
		return result, nil
	case name == "pattern_match" && len(arguments) == 2 && arguments[1].kind == kindText:
		if pattern, ok := arguments[0].ConstantText(); ok {
			return arguments[1].Like(pattern), nil
		}
	}
	for _, f := range functions {
		if f.name == name && slices.EqualFunc(f.takes, arguments, func(k kind, v Value) bool { return v.kind == k || v.kind == kindUnknown }) {
			if strings.Contains(f.cel, "Ascii") && arguments[0].isFreeText() {
				s.Differs(name + " changes only ASCII letters here")
			}
			v := derive(f.gives, atom, fmt.Sprintf(f.cel, each(arguments, func(v Value) any { return v.within(atom) })...), arguments...)
			v.entry, v.neverEmpty = kindText, name == "split" && !arguments[1].Is("")
			return v, nil
		}
	}
	return Value{}, fmt.Errorf("the function %s is not translated for the arguments %v", name, each(arguments, func(v Value) kind { return v.kind }))
}

// isFreeText is false for what comes only from the namespace's name and labels, which hold no wildcard and only ASCII.
func (v Value) isFreeText() bool {
	return strings.Contains(v.cel, "ns.annotations") || strings.Contains(v.cel, "lookups.") || strings.Contains(v.cel, "item")
}
