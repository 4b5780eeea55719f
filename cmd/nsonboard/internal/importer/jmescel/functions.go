package jmescel

import (
	"fmt"
	"slices"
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
	{"to_number", []kind{kindText}, kindNumber, "double(%s)"},
	{"to_upper", []kind{kindText}, kindText, "%s.upperAscii()"},
	{"trim_prefix", []kind{kindText, kindText}, kindText, "(%[1]s.startsWith(%[2]s) ? %[1]s.substring(size(%[2]s)) : %[1]s)"},
	{"truncate", []kind{kindText, kindNumber}, kindText, "(size(%[1]s) > %[2]s ? %[1]s.substring(0, int(%[2]s)) : %[1]s)"},
}

func call(name string, arguments []Value) (Value, error) {
	switch {
	case name == "to_string" && len(arguments) == 1:
		text, err := arguments[0].asText()
		return text.Required(), err
	case name == "not_null" && len(arguments) > 0:
		result := arguments[len(arguments)-1]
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
			v := derive(f.gives, atom, fmt.Sprintf(f.cel, each(arguments, func(v Value) any { return v.within(atom) })...), arguments...)
			v.entry, v.neverEmpty = kindText, name == "split" && !arguments[1].Is("")
			return v, nil
		}
	}
	return Value{}, fmt.Errorf("the function %s is not translated for the arguments %v", name, each(arguments, func(v Value) kind { return v.kind }))
}
