package render

import (
	"errors"
	"fmt"
	"strings"
)

// HowToEscape goes with each complaint about a ${.
const HowToEscape = "if it is meant as text, write $${ or set literal: true"

// segment is a run of literal text, or the source of one expression.
type segment struct {
	text       string
	expression bool
}

// scan splits text at its ${…} expressions. $${ stands for a literal ${.
func scan(text string) ([]segment, error) {
	var segments []segment
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			segments = append(segments, segment{text: literal.String()})
			literal.Reset()
		}
	}
	for i := 0; i < len(text); {
		switch {
		case strings.HasPrefix(text[i:], "$${"):
			literal.WriteString("${")
			i += len("$${")
		case strings.HasPrefix(text[i:], "${"):
			start := i + len("${")
			length, err := expressionLength(text[start:])
			if err != nil {
				return nil, fmt.Errorf("the ${ at character %d %w (%s)", i+1, err, HowToEscape)
			}
			flush()
			segments = append(segments, segment{text: text[start : start+length], expression: true})
			i = start + length + len("}")
		default:
			literal.WriteByte(text[i])
			i++
		}
	}
	flush()
	return segments, nil
}

// expressionLength finds the brace that ends an expression, past those in CEL's maps and strings.
func expressionLength(text string) (int, error) {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth > 0 {
				depth--
				continue
			}
			if strings.TrimSpace(text[:i]) == "" {
				return 0, errors.New("is empty")
			}
			return i, nil
		case '\'', '"':
			raw := i > 0 && (text[i-1] == 'r' || text[i-1] == 'R')
			length := stringLength(text[i:], raw)
			if length < 0 {
				return 0, errors.New("holds a string that never ends")
			}
			i += length - 1
		}
	}
	return 0, errors.New("is never closed")
}

// stringLength measures the CEL string at the start of text, quotes included. It is -1 if that never ends.
func stringLength(text string, raw bool) int {
	quote := text[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(text, triple) {
		quote = triple
	}
	for i := len(quote); i < len(text); i++ {
		if text[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(text[i:], quote) {
			return i + len(quote)
		}
	}
	return -1
}

// isConstant reports whether a text holds no expression.
func isConstant(text string) bool {
	return !strings.Contains(strings.ReplaceAll(text, "$${", ""), "${")
}

// escaped returns a value in which no text is taken for an expression.
func escaped(value any) any {
	escape := func(text string) string { return strings.ReplaceAll(text, "${", "$${") }
	switch v := value.(type) {
	case string:
		return escape(v)
	case []any:
		for i, entry := range v {
			v[i] = escaped(entry)
		}
	case map[string]any:
		fields := make(map[string]any, len(v))
		for key, entry := range v {
			fields[escape(key)] = escaped(entry)
		}
		return fields
	}
	return value
}
