package expr

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Template returns the value as a Component's manifest writes it.
func (v Value) Template() any {
	switch {
	case v.template != nil:
		return v.template
	case v.isConstant && v.kind != kindText:
		return v.constant
	default:
		return v.Interpolated()
	}
}

// Interpolated returns a text as a Component's manifest writes it. A constant stays text whatever it holds.
func (v Value) Interpolated() string {
	var written strings.Builder
	literal := ""
	for _, piece := range v.Pieces() {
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

// Concatenate joins the pieces of a text. As in Kyverno, one that is no text goes in as JSON.
func Concatenate(given ...Value) Value {
	var pieces []Value
	for _, piece := range given {
		text, last := piece.asText(), len(pieces)-1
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
		return Constant("")
	case 1:
		return pieces[0]
	}
	joined := derive(kindText, sum, strings.Join(each(pieces, func(v Value) string { return v.within(sum) }), " + "), given...)
	joined.pieces = pieces
	return joined
}

func (v Value) asText() Value {
	switch {
	case v.kind == kindText:
		return v
	case v.isConstant:
		return Constant(JSON(v.constant))
	case v.kind == kindList || v.kind == kindMap:
		return derive(kindText, atom, "toJSON("+v.cel+")", v)
	default:
		return derive(kindText, atom, "string("+v.cel+")", v)
	}
}

// JSON encodes a value that came from JSON, which cannot fail.
func JSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// SameText returns the condition that two texts are equal. It is a constant where their ends tell.
func SameText(a, b Value) Value {
	if a.cel == b.cel {
		return Constant(true)
	}
	startA, endA := a.ends()
	startB, endB := b.ends()
	if (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) &&
		(strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA)) {
		return equal(a.sure(), b.sure())
	}
	return Constant(false)
}

func (v Value) ends() (start, end string) {
	pieces := v.Pieces()
	start, _ = pieces[0].ConstantText()
	end, _ = pieces[len(pieces)-1].ConstantText()
	return start, end
}

// Pieces returns the constants and expressions that a text is joined from.
func (v Value) Pieces() []Value {
	if v.pieces == nil {
		return []Value{v}
	}
	return v.pieces
}
