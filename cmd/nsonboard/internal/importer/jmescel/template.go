package jmescel

import (
	"fmt"
	"strings"
)

// Template returns the value as a Component's manifest writes it.
func (v Value) Template() any {
	if !v.isConstant {
		if v.pieces == nil {
			return "${" + v.cel + "}"
		}
		return Interpolate(v.pieces...)
	}
	switch typed := v.constant.(type) {
	case string:
		return Interpolate(v)
	case []any:
		return each(typed, func(entry any) any { return Constant(entry).Template() })
	case map[string]any:
		fields := map[string]any{}
		for key, field := range typed {
			fields[Interpolate(Constant(key))] = Constant(field).Template()
		}
		return fields
	default:
		return typed
	}
}

// Interpolate writes texts one after another, so that a constant stays text whatever it holds.
func Interpolate(pieces ...Value) string {
	var written strings.Builder
	literal := ""
	for _, piece := range pieces {
		if piece.isConstant {
			literal += fmt.Sprint(piece.constant)
			continue
		}
		// A $ just before an expression would escape it, so it moves inside.
		before, cel := strings.TrimRight(literal, "$"), piece.cel
		if before != literal {
			cel = quote(literal[len(before):]) + " + " + piece.within(sum)
		}
		written.WriteString(strings.ReplaceAll(before, "${", "$${") + "${" + cel + "}")
		literal = ""
	}
	return written.String() + strings.ReplaceAll(literal, "${", "$${")
}
