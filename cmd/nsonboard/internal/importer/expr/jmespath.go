package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kyverno/go-jmespath"
)

// query is the translation of one JMESPath expression.
type query struct{ *placeholders }

// untranslated names the constructs that are outside the subset.
var untranslated = map[jmespath.ASTNodeType]string{
	jmespath.ASTFilterProjection: "a filter, [?…],", jmespath.ASTValueProjection: "a projection, .*,", jmespath.ASTProjection: "a projection or a slice",
	jmespath.ASTMultiSelectHash: "a multiselect hash, {…},", jmespath.ASTExpRef: "an expression reference, &…,",
}

var (
	errWhole   = errors.New("an object as a whole is not translated; name one of its fields")
	errTooLong = errors.New("its translation is too long")
)

// parse translates an expression about a value, or with nil about the variables.
func (q query) parse(source string, current *Value) (Value, error) {
	if len(source) > maxSource {
		return Value{}, fmt.Errorf("it is longer than %d characters", maxSource)
	}
	tree, err := jmespath.NewParser().Parse(source)
	if err != nil {
		return Value{}, fmt.Errorf("this is no JMESPath: %w", err)
	}
	return q.translate(tree, current)
}

func (q query) translate(node jmespath.ASTNode, current *Value) (v Value, err error) {
	switch node.NodeType {
	case jmespath.ASTLiteral:
		if text, ok := node.Value.(string); ok {
			return q.told(q.fill(text)), nil
		}
		if q.occursIn(fmt.Sprint(node.Value)) {
			return v, errors.New("a variable within a JSON literal is not translated")
		}
		return Constant(node.Value), nil
	case jmespath.ASTField:
		return q.field(fmt.Sprint(node.Value), current)
	case jmespath.ASTCurrentNode, jmespath.ASTIdentity:
		if current == nil {
			return v, errors.New("@ is translated only after a pipe")
		}
		return *current, nil
	case jmespath.ASTSubexpression, jmespath.ASTPipe, jmespath.ASTIndexExpression:
		if v, err = q.translate(node.Children[0], current); err != nil {
			return v, err
		}
		v, err = q.translate(node.Children[1], &v)
		v.nullable = v.nullable || node.NodeType == jmespath.ASTPipe
		return v, err
	case jmespath.ASTOrExpression:
		// a || b || c is read as a || (b || c), so that c also stands in for a missing b.
		if left := node.Children[0]; left.NodeType == jmespath.ASTOrExpression {
			rest := jmespath.ASTNode{NodeType: node.NodeType, Children: []jmespath.ASTNode{left.Children[1], node.Children[1]}}
			return q.translate(jmespath.ASTNode{NodeType: node.NodeType, Children: []jmespath.ASTNode{left.Children[0], rest}}, current)
		}
	case jmespath.ASTProjection:
		return q.project(node, current)
	case jmespath.ASTIndex:
		position, _ := node.Value.(int)
		return current.index(position)
	}
	if construct, listed := untranslated[node.NodeType]; listed {
		return v, fmt.Errorf("%s is not translated", construct)
	}
	operands := make([]Value, len(node.Children))
	for i, child := range node.Children {
		if operands[i], err = q.operand(child, current); err != nil {
			return v, err
		}
	}
	return q.apply(node, operands)
}

func (q query) operand(node jmespath.ASTNode, current *Value) (Value, error) {
	v, err := q.translate(node, current)
	if err == nil && v.cel == "" {
		err = errWhole
	}
	if err == nil && len(v.cel) > maxResult {
		err = errTooLong
	}
	return v, err
}

func (q query) apply(node jmespath.ASTNode, operands []Value) (Value, error) {
	switch node.NodeType {
	case jmespath.ASTOrExpression:
		return or(operands[0], operands[1].orNull()), nil
	case jmespath.ASTAndExpression:
		return and(operands[0], operands[1]), nil
	case jmespath.ASTNotExpression:
		return Not(operands[0].truth()), nil
	case jmespath.ASTComparator:
		return compare(fmt.Sprint(node.Value), operands[0], operands[1])
	case jmespath.ASTMultiSelectList:
		return listOf(each(each(operands, Value.orNull), q.told)), nil
	case jmespath.ASTFunctionExpression:
		return q.call(fmt.Sprint(node.Value), operands)
	default:
		return Value{}, errors.New("this is no JMESPath")
	}
}

func (q query) field(name string, of *Value) (Value, error) {
	key := q.told(q.fill(name))
	name, isConstant := key.ConstantText()
	switch {
	case of == nil && isConstant:
		return q.Resolve(name)
	case of == nil, of.cel == "" && !isConstant:
		return key, errors.New("a variable can choose only the key of a map")
	default:
		return q.entry(*of, key)
	}
}

// entry returns the value that a map has for a key.
func (s Scope) entry(of, key Value) (Value, error) {
	if of.kind != kindMap && of.kind != kindUnknown {
		return key, fmt.Errorf("a %s has no field %s", of.kind, key.cel)
	}
	name, isConstant := key.ConstantText()
	field, known := of.fields[name]
	switch {
	case known && isConstant:
		if field.difference != "" {
			s.Differs(field.difference)
		}
		return field, field.refusal
	case of.cel == "":
		return key, fmt.Errorf("the field %s is not translated, only %s", name, strings.Join(slices.Sorted(maps.Keys(of.fields)), ", "))
	default:
		return of.at(key), nil
	}
}

// project translates list[] and list[*] where they change nothing.
func (q query) project(node jmespath.ASTNode, current *Value) (Value, error) {
	source, flattens := node.Children[0], node.Children[0].NodeType == jmespath.ASTFlatten
	if flattens {
		source = source.Children[0]
	}
	sliced := source.NodeType == jmespath.ASTIndexExpression && source.Children[1].NodeType == jmespath.ASTSlice
	if node.Children[1].NodeType == jmespath.ASTIdentity && !sliced {
		if list, err := q.operand(source, current); err != nil || list.kind == kindList && (list.entry == kindText || list.entry == kindMap) {
			return list, err
		}
	}
	return Value{}, fmt.Errorf("%s is not translated", untranslated[node.NodeType])
}

func (v Value) index(position int) (Value, error) {
	if v.kind != kindList && v.kind != kindUnknown {
		return v, fmt.Errorf("a %s has no index", v.kind)
	}
	at, least := fmt.Sprint(position), position+1
	if position < 0 {
		at, least = fmt.Sprintf("size(%s) - %d", v.cel, -position), -position
	}
	entry := derive(v.entry, atom, v.within(atom)+"["+at+"]", v)
	if least > 1 || !v.neverEmpty {
		entry.optional, entry.present = v.within(atom)+"[?"+at+"]", fmt.Sprintf("size(%s) >= %d", v.cel, least)
		entry.nullable = true
	}
	return entry, nil
}

func (v Value) orNull() Value {
	v.nullable = true
	return v
}

// told returns the value with a missing key as a failure, and says so if Kyverno has a null there.
func (s Scope) told(v Value) Value {
	if v.nullable && v.optional != "" {
		s.Differs("unless " + v.present + ", Kyverno goes on with a null. Here that counts as a missing variable")
	}
	return v.Required()
}

// compare takes the library's name of the operator. A missing key counts as null.
func compare(operator string, left, right Value) (Value, error) {
	if symbol, ordered := map[string]string{"tLT": "<", "tLTE": "<=", "tGT": ">", "tGTE": ">="}[operator]; ordered {
		return order(left, symbol, right)
	}
	standIn := func(other Value) Value {
		if text, ok := other.ConstantText(); ok && text != "" {
			return Constant("")
		}
		return Constant(nil)
	}
	same := equal(left.orValue(standIn(right)), right.orValue(standIn(left)))
	if operator == "tNE" {
		return Not(same), nil
	}
	return same, nil
}

func order(left Value, symbol string, right Value) (Value, error) {
	if left.kind != kindNumber || right.kind != kindNumber {
		return left, fmt.Errorf("%s is translated only between numbers", symbol)
	}
	return derive(kindBool, comparison, left.within(sum)+" "+symbol+" "+right.within(sum), left, right), nil
}
