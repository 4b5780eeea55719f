package expr

import (
	"cmp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"
)

// resultKinds has the functions whose results are put to further use. Any other is written as it stands, and checked with its Component.
var resultKinds = map[string]kind{
	"string": kindText, ".lowerAscii": kindText, ".upperAscii": kindText, ".replace": kindText, ".trim": kindText,
	".substring": kindText, ".join": kindText, ".split": kindList, ".map": kindList, ".filter": kindList,
	"size": kindNumber, ".size": kindNumber, "int": kindNumber,
}

// operate applies one of CEL's operators or functions. A method's name starts with a dot.
func operate(function string, operands []Value) Value {
	var first Value
	if len(operands) > 0 {
		first = operands[0]
	}
	switch {
	case function == operators.LogicalAnd:
		return both(first, operands[1])
	case function == operators.LogicalOr:
		return either(first, operands[1])
	case function == operators.LogicalNot:
		return Not(first)
	case function == operators.Negate:
		return derive(kindNumber, sum, "-"+first.within(atom), first)
	case function == operators.Conditional:
		return Choose(first, operands[1], operands[2])
	case function == operators.Equals:
		return equal(first, operands[1])
	case function == operators.NotEquals:
		return Not(equal(first, operands[1]))
	case function == operators.In:
		return first.in(operands[1])
	case function == operators.Add && (first.kind == kindText || operands[1].kind == kindText):
		return Concatenate(operands...)
	case function == "string" && first.kind == kindText:
		return first
	case function == ".orValue" && first.certain != nil:
		return *first.certain
	case function == ".hasValue" && first.certain != nil:
		return Constant(true)
	case function == ".hasValue" && first.cel == Absent().optional:
		return Constant(false)
	case function == ".orValue" && first.cel == Absent().optional && len(operands) == 2:
		return operands[1]
	}
	if symbol, ok := operators.FindReverseBinaryOperator(function); ok {
		return derive(kindUnknown, comparison, first.within(atom)+" "+symbol+" "+operands[1].within(atom), operands...)
	}
	target, arguments := "", operands
	if strings.HasPrefix(function, ".") {
		target, arguments = first.within(atom), operands[1:]
	}
	gives := cmp.Or(resultKinds[function], kindUnknown)
	if function == ".orValue" && slices.ContainsFunc(arguments, func(v Value) bool { return v.kind == kindText }) {
		gives = kindText
	}
	v := derive(gives, atom, target+function+"("+strings.Join(each(arguments, Value.CEL), ", ")+")", operands...)
	if function == ".split" {
		v.entry = kindText
	}
	return v
}
