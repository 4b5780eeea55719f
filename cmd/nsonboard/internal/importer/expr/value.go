// Package expr writes a Component's expressions, and translates Kyverno's JMESPath and CEL into them.
// What it does not know is an error.
package expr

import (
	"cmp"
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
	// kindOptional is CEL's own optional, whose entry is the kind of its value.
	kindOptional kind = "optional"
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
	// template is a list or a map that is written out, as a manifest has it.
	template any
	// difference is told to the Scope when this field of a Record is read.
	difference string
	// refusal is the error for reading it.
	refusal error
	// pieces are those of a text with variables in it, and terms those of a conjunction.
	pieces, terms []Value
	// opposite is a condition's negation, where there is a neater one than a "!".
	opposite *Value
	// when and then are the two sides of a &&.
	when, then *Value
	// lenient is a neater form of what Lenient would work out, and certain the value of an optional that always has one.
	lenient, certain *Value

	// optional is the CEL optional of a key that may be missing, which || forgives. present says that it is not.
	optional, present string
	// nullable means that JMESPath has a null where it is missing, and no error.
	nullable bool
	// needs are the conditions without which Kyverno fails, whatever follows. The CEL then fails too.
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

// Refused returns a field for a Record that cannot be read.
func Refused(why error) Value { return Value{refusal: why} }

// Absent returns a field for a Record that is never there.
func Absent() Value {
	return Value{cel: "optional.none().value()", kind: kindText, optional: "optional.none()", present: never}
}

const never = "false"

// Object returns a CEL variable that holds a Kubernetes object.
func Object(cel string) Value { return Value{cel: cel, kind: kindMap, entry: kindUnknown} }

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
		keys := slices.Sorted(maps.Keys(typed))
		return mapOf(each(keys, constantText), each(keys, func(key string) Value { return Constant(typed[key]) }))
	case float64:
		v = Value{cel: strconv.FormatFloat(typed, 'f', -1, 64), kind: kindNumber}
	default:
		v = Value{cel: fmt.Sprint(typed), kind: kindNumber}
	}
	v.isConstant, v.constant = true, value
	return v
}

func constantText(text string) Value { return Constant(text) }

func quote(text string) string {
	quoted := strconv.Quote(text)
	return "'" + strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted[1:len(quoted)-1]) + "'"
}

func listOf(entries []Value) Value {
	list := derive(kindList, atom, "["+strings.Join(each(entries, Value.CEL), ", ")+"]", entries...)
	list.entry, list.template = commonKind(entries...), each(entries, Value.Template)
	list.isConstant = !slices.ContainsFunc(entries, func(v Value) bool { return !v.isConstant })
	list.constant = each(entries, func(v Value) any { return v.constant })
	return list
}

func mapOf(keys, values []Value) Value {
	var pairs []string
	fields, constants, template := map[string]Value{}, map[string]any{}, map[string]any{}
	for i, key := range keys {
		pairs = append(pairs, key.cel+": "+values[i].cel)
		template[key.Interpolated()] = values[i].Template()
		if name, ok := key.ConstantText(); ok {
			fields[name], constants[name] = values[i], values[i].constant
		}
	}
	v := derive(kindMap, atom, "{"+strings.Join(pairs, ", ")+"}", slices.Concat(keys, values)...)
	v.entry, v.fields, v.template = commonKind(values...), fields, template
	v.isConstant, v.constant = len(fields) == len(keys) && listOf(values).isConstant, constants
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
	switch v.present {
	case "":
		return nil
	case never:
		return []Value{Constant(false)}
	default:
		return []Value{condition(v.present)}
	}
}

// Required returns the value with a missing key no longer forgiven.
func (v Value) Required() Value {
	v.needs, v.optional, v.present, v.nullable = v.Needs(), "", "", false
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

// Field returns the value at a path in a map that is written out.
func (v Value) Field(path ...string) (found Value, ok bool) {
	for _, name := range path {
		if v, ok = v.fields[name]; !ok {
			return Constant(""), false
		}
	}
	return v, true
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
	if name, ok := key.ConstantText(); ok && (v.optional != "" || v.entry == kindUnknown) && IsIdentifier(name) {
		strict, lenient = "."+name, ".?"+name
	}
	entry := Value{cel: v.within(atom) + strict, kind: cmp.Or(v.entry, kindUnknown), entry: kindUnknown, nullable: v.nullable}
	entry.needs = slices.Concat(v.needs, key.Needs())
	if v.optional == "" {
		entry.optional, entry.present = v.within(atom)+lenient, key.within(sum)+" in "+v.within(sum)
	} else {
		entry.optional, entry.present = v.optional+lenient, v.optional+lenient+".hasValue()"
	}
	return entry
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
