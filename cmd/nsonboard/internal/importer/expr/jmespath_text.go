package expr

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
)

// The limits stop variables that double at each step.
const maxSource, maxResult = render.MaxExpressionLength, render.MaxObjectBytes

var (
	// variable is Kyverno's own pattern, which finds the innermost of nested ones, with the \ that escapes it.
	variable  = regexp.MustCompile(`\\?\{\{(?:\{[^{}]*\}|[^{}])*\}\}`)
	reference = regexp.MustCompile(`(?:^|[^\\])(\$\([<>=!]*\.{0,2}/[^ ]*\))`)
	unescape  = strings.NewReplacer(`\{{`, "{{", `\$(`, "$(")
)

// Scope is what the variables of a rule refer to.
type Scope struct {
	// Resolve returns a variable, such as request.
	Resolve func(name string) (Value, error)
	// Differs is told where the translation does not behave as Kyverno does.
	Differs func(how string)
}

// placeholders stand in a text for its variables. Each is a JMESPath identifier, so an outer variable still parses.
type placeholders struct {
	Scope
	mark   string
	values []Value
}

func (p *placeholders) add(v Value) string {
	p.values = append(p.values, v)
	return p.mark + strconv.Itoa(len(p.values)-1) + p.mark
}

func (p *placeholders) occursIn(text string) bool { return strings.Contains(text, p.mark) }

// fill returns a text with its variables. One that is the whole text keeps its type.
func (p *placeholders) fill(text string) Value {
	var pieces []Value
	parts := strings.Split(text, p.mark)
	for i, part := range parts {
		if index, err := strconv.Atoi(part); i%2 == 1 && err == nil && index >= 0 && index < len(p.values) {
			pieces = append(pieces, p.values[index])
		} else {
			pieces = append(pieces, Constant(part))
		}
	}
	if len(parts) == 3 && parts[0] == "" && parts[2] == "" {
		return pieces[1]
	}
	return Concatenate(each(pieces, p.told)...)
}

// substitute translates a text's variables from the inside out, and puts placeholders in their stead.
func (s Scope) substitute(text string) (query, string, error) {
	q := query{&placeholders{Scope: s, mark: "Variable_"}}
	for n := 0; q.occursIn(text); n++ {
		q.mark = fmt.Sprintf("Variable%d_", n)
	}
	if found := reference.FindStringSubmatch(text); found != nil {
		return q, "", fmt.Errorf("the reference %s is not translated", cause.Brief(found[1]))
	}
	var failure error
	for before := ""; before != text && failure == nil; {
		before, text = text, variable.ReplaceAllStringFunc(text, func(found string) string {
			if found[0] == '\\' || failure != nil {
				return found
			}
			// A leading "-" keeps Kyverno from looking for variables in the result, which a Component never does.
			v, err := q.whole(strings.TrimPrefix(strings.TrimSpace(found[2:len(found)-2]), "-"), nil)
			if err != nil {
				failure = fmt.Errorf("%s: %w", q.show(found), err)
			}
			return q.add(v)
		})
	}
	return q, unescape.Replace(text), failure
}

// show words an expression for an error.
func (p *placeholders) show(source string) string {
	return cause.Brief(regexp.MustCompile(p.mark+`\d+`+p.mark).ReplaceAllString(source, "{{…}}"))
}

func (q query) whole(source string, of *Value) (Value, error) {
	v, err := q.parse(source, of)
	if err == nil && v.cel == "" {
		err = errWhole
	}
	return v, err
}

// Query translates JMESPath that has no braces around it. It is about a value, or with nil about the variables.
func (s Scope) Query(source string, of *Value) (Value, error) {
	q, source, err := s.substitute(source)
	if err != nil {
		return Value{}, err
	}
	v, err := q.whole(source, of)
	if err != nil {
		return v, fmt.Errorf("%s: %w", q.show(source), err)
	}
	return v, nil
}

// Value translates JSON whose texts may hold variables.
func (s Scope) Value(document any) (Value, error) {
	v, err := s.nullableValue(document)
	return s.told(v), err
}

func (s Scope) nullableValue(document any) (v Value, err error) {
	switch typed := document.(type) {
	case string:
		q, text, err := s.substitute(typed)
		if err == nil {
			v = q.fill(text)
		}
		if err == nil && len(v.cel) > maxResult {
			err = errTooLong
		}
		return v, err
	case []any:
		entries := make([]Value, len(typed))
		for i, entry := range typed {
			if entries[i], err = s.Value(entry); err != nil {
				return v, err
			}
		}
		return listOf(entries), nil
	case map[string]any:
		keys := slices.Sorted(maps.Keys(typed))
		fields := make([]Value, len(keys))
		for i, key := range keys {
			if variable.MatchString(key) {
				return v, fmt.Errorf("%s: a variable in a key is translated only in generate.data", cause.Brief(key))
			}
			if fields[i], err = s.Value(typed[key]); err != nil {
				return v, err
			}
		}
		return mapOf(each(keys, constantText), fields), nil
	default:
		return Constant(document), nil
	}
}
