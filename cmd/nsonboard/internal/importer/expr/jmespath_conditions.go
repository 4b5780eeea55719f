package expr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Condition is one of a rule's preconditions.
type Condition struct {
	Key      any    `json:"key"`
	Operator string `json:"operator"`
	Value    any    `json:"value"`
	Message  string `json:"message"`
}

const comparedAsText = "Kyverno's preconditions read wildcards, quantities and durations in a variable's value. Here it is compared as plain text"

var (
	orderings = map[string]string{"greaterthan": ">", "greaterthanorequals": ">=", "lessthan": "<", "lessthanorequals": "<="}
	// takesNumbers is a pattern that would match a quantity, which Kyverno then compares as one.
	takesNumbers = regexp.MustCompile(`^[\d.*?]*[*?][\d.*?]*([numkMGTPE]i?)?$`)
	numberRange  = regexp.MustCompile(`^[-+]?\d[\d.]*[A-Za-z]*!?-[-+]?\d[\d.]*[A-Za-z]*$`)
)

// Conditions translates preconditions, of which one of anyOf and each of allOf must hold.
// Kyverno stops at the first one whose variable is missing, so the result fails there.
func (s Scope) Conditions(anyOf, allOf []Condition) (Value, error) {
	some, every := Constant(anyOf == nil), Constant(true)
	var errs []error
	for _, c := range slices.Backward(anyOf) {
		holds, err := s.condition(c)
		some, errs = OrElse(holds, some), append(errs, err)
	}
	for _, c := range slices.Backward(allOf) {
		holds, err := s.condition(c)
		every, errs = AndThen(holds, every), append(errs, err)
	}
	result := AndThen(some, every)
	if every.CanFail() && !some.isConstant { // Kyverno goes through allOf even if none of anyOf holds
		result = equal(listOf([]Value{some, every}), Constant([]any{true, true}))
		result.lenient = new(All(some.Lenient(), every.Lenient()))
	}
	return result, cmp.Or(errs...)
}

func (s Scope) condition(c Condition) (Value, error) {
	key, keyErr := s.nullableValue(c.Key)
	value, valueErr := s.Value(c.Value)
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return Constant(false), err
	}
	notNull := Constant(true)
	if key.nullable && !value.CanFail() && len(key.needs) == 0 { // no operator holds for a null
		notNull, key = key.known(), key.sure()
	}
	holds, err := s.operate(s.told(key), c.Operator, value)
	return AndThen(notNull, holds), err
}

func (s Scope) operate(key Value, operator string, value Value) (Value, error) {
	switch name := strings.ToLower(operator); name {
	case "equals", "equal":
		return s.equals(key, value), nil
	case "notequals", "notequal":
		return Not(s.equals(key, value)), nil
	case "anyin", "allin", "in", "anynotin", "allnotin", "notin":
		if key.isFreeText() {
			s.Differs(comparedAsText)
		}
		isMember, err := s.membership(value)
		if err != nil {
			return key, err
		}
		return quantify(key, name, isMember)
	default:
		if orderings[name] == "" {
			return key, fmt.Errorf("the operator %q is not translated", operator)
		}
		return s.order(key, orderings[name], asNumber(value))
	}
}

// asNumber reads a constant text as a number, if it is one.
func asNumber(v Value) Value {
	if text, ok := v.ConstantText(); ok {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return Constant(number)
		}
	}
	return v
}

func (s Scope) order(key Value, symbol string, value Value) (Value, error) {
	if key.kind != kindText {
		return order(key, symbol, value)
	}
	s.Differs("Kyverno's " + symbol + " also takes quantities, durations and versions. Here it holds only for a plain number")
	holds, err := order(derive(kindNumber, atom, "double("+key.cel+")", key), symbol, value)
	return All(derive(kindBool, atom, key.within(atom)+".matches('^-?[0-9]+([.][0-9]+)?$')", key), holds), err
}

func (s Scope) equals(key, value Value) Value {
	pattern, isPattern := value.ConstantText()
	switch {
	case key.kind == kindNumber:
		return equal(key, asNumber(value))
	case isPattern && (key.kind == kindText || key.kind == kindUnknown):
		_, notQuantity := resource.ParseQuantity(pattern)
		if _, notDuration := time.ParseDuration(pattern); notQuantity == nil || notDuration == nil || takesNumbers.MatchString(pattern) {
			s.Differs(comparedAsText)
		}
		return key.Like(pattern)
	case value.kind == kindText && !value.isConstant:
		s.Differs(comparedAsText)
	}
	return equal(key, value)
}

// membership returns the test that a text is among those of a condition's value.
func (s Scope) membership(value Value) (func(Value) Value, error) {
	if text, ok := value.ConstantText(); ok {
		var listed []any
		switch {
		case numberRange.MatchString(text):
			return nil, fmt.Errorf("the range %s is not translated", text)
		case !json.Valid([]byte(text)):
			listed = []any{text}
		case json.Unmarshal([]byte(text), &listed) != nil || HasWildcard(text):
			return nil, fmt.Errorf("the value %s is read as JSON; write it as a list", text)
		}
		value = Constant(listed)
	}
	if entries, ok := value.ConstantEntries(); ok {
		patterns := each(entries, func(v Value) string { return fmt.Sprint(v.constant) })
		return func(key Value) Value { return key.Like(patterns...) }, nil
	}
	switch {
	case value.kind == kindList && value.entry == kindText:
		s.Differs(comparedAsText)
		return func(key Value) Value {
			if pattern, ok := key.ConstantText(); ok && HasWildcard(pattern) {
				return value.exists("other", func(other Value) Value { return other.Like(pattern) })
			}
			return key.in(value)
		}, nil
	case value.kind == kindText:
		s.Differs("Kyverno reads a variable's text as a JSON list, or as a pattern. Here the key must be that text, or stand in it between double quotes")
		return func(key Value) Value {
			return Any(equal(key, value), derive(kindBool, atom, value.within(atom)+".contains(toJSON("+key.cel+"))", key, value))
		}, nil
	default:
		return nil, fmt.Errorf("a search in a %s is not translated, only in texts", value.kind)
	}
}

// quantify applies AnyIn and its kin to a key, which may be a list.
func quantify(key Value, operator string, isMember func(Value) Value) (Value, error) {
	someIn, someOut := key.exists("entry", isMember), key.exists("entry", func(v Value) Value { return Not(isMember(v)) })
	switch {
	case key.kind == kindList && key.entry != kindText, key.kind == kindMap:
		return key, errors.New("a key that is a map, or a list of anything but texts, is not translated")
	case key.kind != kindList:
		someIn = isMember(key.asText())
		someOut = Not(someIn)
	}
	switch operator {
	case "anyin":
		return someIn, nil
	case "allnotin":
		return Not(someIn), nil
	case "anynotin", "notin":
		return someOut, nil
	default:
		return Not(someOut), nil
	}
}
