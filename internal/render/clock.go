package render

import (
	"fmt"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const functionExpired = "expired"

// Clock is the time of one rendering, and notes the times that expired is asked about.
type Clock struct {
	Now time.Time
	// Last is the latest of those that have passed, and Next the earliest of the others. The rendering holds until Next.
	Last, Next time.Time
}

// ParseTime reads an RFC 3339 time or date, and returns when it begins and when it has passed. A date is in UTC.
func ParseTime(text string) (begins, ends time.Time, err error) {
	text = strings.TrimSpace(text)
	if begins, err = time.Parse(time.DateOnly, text); err == nil {
		return begins, begins.AddDate(0, 0, 1), nil
	}
	if begins, err = time.Parse(time.RFC3339, strings.ToUpper(text)); err != nil {
		return begins, begins, fmt.Errorf("%.40q is no RFC 3339 time or date, such as 2030-01-31T12:00:00Z or 2030-01-31", text)
	}
	return begins, begins, nil
}

func (c *Clock) expired(value ref.Val) ref.Val {
	text, _ := value.ConvertToType(types.StringType).(types.String)
	_, at, err := ParseTime(string(text))
	switch {
	case err != nil:
		return types.WrapErr(err)
	case at.After(c.Now) && (c.Next.IsZero() || at.Before(c.Next)):
		c.Next = at
	case !at.After(c.Now) && at.After(c.Last):
		c.Last = at
	}
	return types.Bool(!at.After(c.Now))
}

// clockValue passes a Clock through CEL.
type clockValue struct {
	types.Null
	clock *Clock
}

// expiry gives each call of expired the clock as a hidden argument, since a function sees no variable.
func expiry() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Variable(varClock, cel.DynType),
		cel.Macros(cel.GlobalMacro(functionExpired, 1, func(h cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
			return h.NewCall(functionExpired, args[0], h.NewIdent(varClock)), nil
		})),
		cel.Function(functionExpired, cel.Overload(functionExpired, []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType,
			cel.BinaryBinding(func(text, hidden ref.Val) ref.Val {
				if value, ok := hidden.(clockValue); ok {
					return value.clock.expired(text)
				}
				return types.NewErr("expired takes one argument")
			}))),
	}
}
