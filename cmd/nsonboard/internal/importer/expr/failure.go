package expr

import "slices"

// CanFail reports whether Kyverno fails to work the value out in some namespace.
func (v Value) CanFail() bool { return len(v.Needs()) > 0 }

// Lenient returns a condition that is false wherever this one fails.
func (v Value) Lenient() Value {
	if v.lenient != nil {
		return *v.lenient
	}
	return All(v.known(), v.sure())
}

func (v Value) known() Value { return All(v.Needs()...).sure() }

// AndThen is the && of Kyverno's conditions, which stops at the first that fails. CEL's own would go on.
func AndThen(first, second Value) Value {
	v := inTurn(All, Choose(first, second, Constant(false)), first, second)
	if v.CanFail() {
		v.lenient = new(All(first.Lenient(), second.Lenient()))
	}
	return v
}

// OrElse is the like for ||.
func OrElse(first, second Value) Value {
	v := inTurn(Any, Choose(first, Constant(true), second), first, second)
	if v.CanFail() {
		v.lenient = new(All(first.known(), Any(first.sure(), second.Lenient())))
	}
	return v
}

// inTurn takes the operator in place of the choice that says the same, unless it could hide a failure.
func inTurn(operator func(...Value) Value, choice, first, second Value) Value {
	v := operator(first, second)
	if first.CanFail() && v.cel != first.cel {
		return choice
	}
	if !v.isConstant {
		v.needs = choice.needs
	}
	return v
}

// both is CEL's &&, which fails only if neither side is false.
func both(a, b Value) Value {
	return absorbing(All, Not, a, b)
}

// either is CEL's ||, which fails only if neither side is true.
func either(a, b Value) Value {
	return absorbing(Any, func(v Value) Value { return v }, a, b)
}

func absorbing(operator func(...Value) Value, decides func(Value) Value, a, b Value) Value {
	v := operator(a, b)
	if !a.CanFail() {
		a, b = b, a
	}
	switch {
	case !v.CanFail():
		return v
	case b.CanFail():
		decided := func(side Value) Value { return All(side.known(), decides(side.sure())) }
		v.needs = Any(All(slices.Concat(a.Needs(), b.Needs())...), decided(a), decided(b)).sure().Terms()
	default:
		v.needs = Choose(decides(b), Constant(true), a).needs
	}
	if !v.CanFail() {
		return v.sure()
	}
	v.lenient = new(operator(a.Lenient(), b.Lenient()))
	return v
}
