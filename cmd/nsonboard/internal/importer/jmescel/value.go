// Package jmescel translates Kyverno's {{ JMESPath }} variables and conditions into CEL. What it does not know is an error.
package jmescel

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// kind is what is known of a value's type before any namespace is seen.
type kind string

const (
	kindUnknown kind = "value"
	kindNull    kind = "null"
	kindText    kind = "text"
	kindNumber  kind = "number"
	kindBool    kind = "boolean"
	kindList    kind = "list"
	kindMap     kind = "map"
)

// precedence says where an expression needs parentheses. The higher it is, the looser the operator binds.
type precedence int

const (
	atom precedence = iota
	sum
	comparison
	conjunction
	disjunction
	choice
)

// Value is a CEL expression, and what is known about its result.
type Value struct {
	// cel is empty for a Record, which only has fields.
	cel        string
	precedence precedence
	kind       kind
	// entry is the kind of a list's or a map's entries.
	entry kind
	// neverEmpty is set on a list that has a first and a last entry.
	neverEmpty bool

	isConstant bool
	constant   any
	fields     map[string]Value
	// difference is told to the Scope when this field of a Record is read.
	difference string
	// pieces are those of a text with variables in it, and terms those of a conjunction.
	pieces, terms []Value
	// opposite is a condition's negation, where there is a neater one than a "!".
	opposite *Value
	// when and then are the two sides of a &&.
	when, then *Value

	// optional is the CEL optional of a key that may be missing, which || forgives. present says that it is not.
	optional, present string
	// needs are the conditions without which Kyverno fails, whatever follows.
	needs []Value
}

// Text returns a CEL variable that holds a text.
func Text(cel string) Value { return Value{cel: cel, kind: kindText} }

// TextMap returns a CEL variable that maps texts to texts.
func TextMap(cel string) Value { return Value{cel: cel, kind: kindMap, entry: kindText} }

// Record returns an object of which only these fields can be read.
func Record(fields map[string]Value) Value { return Value{kind: kindMap, fields: fields} }

// Differing returns a field for a Record, with how it differs from Kyverno's.
func (v Value) Differing(how string) Value {
	v.difference = how
	return v
}

// Unless returns the value, which counts as missing where it is that text.
func (v Value) Unless(text string) Value {
	v.needs = append(slices.Clone(v.needs), Not(equal(v, Constant(text))))
	return v
}

// ConfigMap returns a lookup in the shape that Kyverno gives it.
func ConfigMap(lookup string) Value {
	at := func(path string, k kind) Value {
		optional := "lookups.?" + lookup + strings.ReplaceAll(path, ".", ".?")
		return Value{cel: "lookups." + lookup + path, kind: k, entry: kindText, optional: optional, present: optional + ".hasValue()"}
	}
	return Record(map[string]Value{"data": at(".data", kindMap), "metadata": Record(map[string]Value{
		"name": at(".metadata.name", kindText), "namespace": at(".metadata.namespace", kindText),
		"labels": at(".metadata.labels", kindMap), "annotations": at(".metadata.annotations", kindMap),
	})})
}

// Constant returns a value that JSON can hold.
func Constant(value any) Value {
	var v Value
	switch typed := value.(type) {
	case nil:
		v = Value{cel: "null", kind: kindNull}
	case string:
		v = Text(quote(typed))
	case bool:
		v = Value{cel: strconv.FormatBool(typed), kind: kindBool}
	case []any:
		return listOf(each(typed, Constant))
	case map[string]any:
		fields := map[string]Value{}
		for key, field := range typed {
			fields[key] = Constant(field)
		}
		return mapOf(fields)
	case float64:
		v = Value{cel: strconv.FormatFloat(typed, 'f', -1, 64), kind: kindNumber}
	default:
		v = Value{cel: fmt.Sprint(typed), kind: kindNumber}
	}
	v.isConstant, v.constant = true, value
	return v
}

func quote(text string) string {
	quoted := strconv.Quote(text)
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}

func listOf(entries []Value) Value {
	list := derive(kindList, atom, "["+strings.Join(each(entries, Value.CEL), ", ")+"]", entries...)
	list.entry = commonKind(entries...)
	list.isConstant = !slices.ContainsFunc(entries, func(v Value) bool { return !v.isConstant })
	list.constant = each(entries, func(v Value) any { return v.constant })
	return list
}

func mapOf(fields map[string]Value) Value {
	var pairs []string
	var values []Value
	constants := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		pairs, values = append(pairs, quote(key)+": "+fields[key].cel), append(values, fields[key])
		constants[key] = fields[key].constant
	}
	v := derive(kindMap, atom, "{"+strings.Join(pairs, ", ")+"}", values...)
	v.entry, v.fields = commonKind(values...), fields
	v.isConstant, v.constant = listOf(values).isConstant, constants
	return v
}

func commonKind(values ...Value) kind {
	if len(values) == 0 || slices.ContainsFunc(values, func(v Value) bool { return v.kind != values[0].kind }) {
		return kindUnknown
	}
	return values[0].kind
}

// derive returns an expression that fails wherever one of its operands does.
func derive(k kind, l precedence, cel string, operands ...Value) Value {
	v := Value{cel: cel, precedence: l, kind: k, entry: kindUnknown}
	for _, operand := range operands {
		v.needs = append(v.needs, operand.Needs()...)
	}
	v.needs = distinct(v.needs)
	return v
}

// CEL returns the expression's source.
func (v Value) CEL() string { return v.cel }

// within returns the source for a place that takes nothing looser than the limit.
func (v Value) within(limit precedence) string {
	if v.precedence > limit {
		return "(" + v.cel + ")"
	}
	return v.cel
}

// Needs returns the conditions without which Kyverno could not work the value out.
func (v Value) Needs() []Value { return slices.Concat(v.needs, v.presence()) }

func (v Value) presence() []Value {
	if v.optional == "" {
		return nil
	}
	return []Value{condition(v.present)}
}

// Required returns the value with a missing key no longer forgiven.
func (v Value) Required() Value {
	v.needs, v.optional, v.present = v.Needs(), "", ""
	return v
}

// Is reports whether the value is the same in every namespace, and is this one.
func (v Value) Is(constant any) bool { return v.isConstant && v.cel == Constant(constant).cel }

// ConstantText returns a text that is the same in every namespace.
func (v Value) ConstantText() (string, bool) {
	text, ok := v.constant.(string)
	return text, ok && v.isConstant
}

// ConstantEntries returns the entries of a list that is the same in every namespace.
func (v Value) ConstantEntries() ([]Value, bool) {
	entries, ok := v.constant.([]any)
	return each(entries, Constant), ok && v.isConstant
}

// Loop returns the list that a foreach over the value visits, and its element.
func (v Value) Loop() (list, element Value) {
	if v.kind != kindList && v.kind != kindUnknown {
		v = listOf([]Value{v})
	}
	return v, Value{cel: "item", kind: v.entry, entry: kindUnknown}
}

// Key returns one entry of a map.
func (v Value) Key(key string) Value { return v.at(Constant(key)) }

var identifier = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9]*$`)

// reserved are the words that CEL does not take after a dot.
var reserved = strings.Fields("as break const continue else false for function if import in let loop namespace null package return true var void while")

// IsIdentifier reports whether CEL takes the name after a dot.
func IsIdentifier(name string) bool {
	return identifier.MatchString(name) && !slices.Contains(reserved, name)
}

func (v Value) at(key Value) Value {
	strict, lenient := "["+key.cel+"]", "[?"+key.cel+"]"
	if name, ok := key.ConstantText(); ok && v.optional != "" && IsIdentifier(name) {
		strict, lenient = "."+name, ".?"+name
	}
	entry := Value{cel: v.within(atom) + strict, kind: v.entry, entry: kindUnknown, needs: slices.Concat(v.needs, key.Needs())}
	if v.optional == "" {
		entry.optional, entry.present = v.within(atom)+lenient, key.within(sum)+" in "+v.within(sum)
	} else {
		entry.optional, entry.present = v.optional+lenient, v.optional+lenient+".hasValue()"
	}
	return entry
}

// concatenate joins the pieces of a text. As in Kyverno, one that is no text goes in as JSON.
func concatenate(given []Value) (Value, error) {
	var pieces []Value
	for _, piece := range given {
		text, err := piece.asText()
		if err != nil {
			return text, err
		}
		last := len(pieces) - 1
		switch {
		case text.Is(""):
		case text.pieces != nil:
			pieces = append(pieces, text.pieces...)
		case text.isConstant && last >= 0 && pieces[last].isConstant:
			pieces[last] = Constant(fmt.Sprint(pieces[last].constant) + fmt.Sprint(text.constant))
		default:
			pieces = append(pieces, text)
		}
	}
	switch len(pieces) {
	case 0:
		return Constant(""), nil
	case 1:
		return pieces[0], nil
	}
	joined := derive(kindText, sum, strings.Join(each(pieces, func(v Value) string { return v.within(sum) }), " + "), given...)
	joined.pieces = pieces
	return joined, nil
}

func (v Value) asText() (Value, error) {
	switch {
	case v.kind == kindText:
		return v, nil
	case v.isConstant:
		encoded, err := json.Marshal(v.constant)
		return Constant(string(encoded)), err
	case v.kind == kindList || v.kind == kindMap:
		return derive(kindText, atom, "toJSON("+v.cel+")", v), nil
	default:
		return derive(kindText, atom, "string("+v.cel+")", v), nil
	}
}

func each[From, To any](all []From, convert func(From) To) []To {
	converted := make([]To, len(all))
	for i, one := range all {
		converted[i] = convert(one)
	}
	return converted
}

func distinct(values []Value) []Value {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(values), func(v Value) bool {
		known := seen[v.cel]
		seen[v.cel] = true
		return known
	})
}
