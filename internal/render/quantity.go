package render

import (
	"fmt"
	"reflect"
	"regexp"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"gopkg.in/inf.v0"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
)

var (
	quantityType = cel.OpaqueType("quantity")
	// Working with 1e999999999 would take minutes.
	modestQuantity = regexp.MustCompile(`^[-+]?[0-9.]{1,40}([a-zA-Z]{0,2}|[eE][-+]?[0-9]{1,2})$`)
)

// quantity is an amount such as 500m or 2Gi. It renders as its text.
type quantity struct{ *apiresource.Quantity }

// quantities has the names of Kubernetes' own CEL library, and mul and div.
func quantities() []cel.EnvOption {
	method := func(name string, result *cel.Type, do func(a, b quantity) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.MemberOverload("quantity_"+name, []*cel.Type{quantityType, cel.DynType}, result,
			cel.BinaryBinding(func(left, right ref.Val) ref.Val {
				a, _ := left.(quantity)
				if b, ok := toQuantity(right).(quantity); ok {
					return do(a, b)
				}
				return toQuantity(right)
			})))
	}
	arithmetic := func(name string, do func(result, a, b *inf.Dec) *inf.Dec) cel.EnvOption {
		return method(name, quantityType, func(a, b quantity) ref.Val {
			if name == "div" && b.IsZero() {
				return types.NewErr("division by zero")
			}
			first, second := a.DeepCopy(), b.DeepCopy() // AsDec changes its receiver
			result := do(new(inf.Dec), first.AsDec(), second.AsDec())
			if result.UnscaledBig().BitLen() > 256 {
				return types.NewErr("the quantity is too large")
			}
			// Kubernetes rounds up to a thousandth too.
			return quantity{apiresource.NewDecimalQuantity(*result.Round(result, 3, inf.RoundUp), a.Format)}
		})
	}
	return []cel.EnvOption{
		cel.Function("quantity", cel.Overload("quantity", []*cel.Type{cel.DynType}, quantityType, cel.UnaryBinding(toQuantity))),
		cel.Function("string", cel.Overload("quantity_to_string", []*cel.Type{quantityType}, cel.StringType,
			cel.UnaryBinding(func(q ref.Val) ref.Val { return q.ConvertToType(types.StringType) }))),
		cel.Function("asInteger", cel.MemberOverload("quantity_asInteger", []*cel.Type{quantityType}, cel.IntType,
			cel.UnaryBinding(func(q ref.Val) ref.Val { return q.ConvertToType(types.IntType) }))),
		arithmetic("add", (*inf.Dec).Add), arithmetic("sub", (*inf.Dec).Sub), arithmetic("mul", (*inf.Dec).Mul),
		arithmetic("div", func(result, a, b *inf.Dec) *inf.Dec { return result.QuoRound(a, b, 3, inf.RoundUp) }),
		method("compareTo", cel.IntType, func(a, b quantity) ref.Val { return types.Int(a.compare(b)) }),
		method("isLessThan", cel.BoolType, func(a, b quantity) ref.Val { return types.Bool(a.compare(b) < 0) }),
		method("isGreaterThan", cel.BoolType, func(a, b quantity) ref.Val { return types.Bool(a.compare(b) > 0) }),
	}
}

// toQuantity takes a quantity, a text or a number.
func toQuantity(value ref.Val) ref.Val {
	if q, ok := value.(quantity); ok {
		return q
	}
	text, _ := value.ConvertToType(types.StringType).(types.String)
	if modestQuantity.MatchString(string(text)) {
		if parsed, err := apiresource.ParseQuantity(string(text)); err == nil {
			return quantity{&parsed}
		}
	}
	return types.NewErr("%.40q is not a quantity, such as 500m or 2Gi", string(text))
}

func (q quantity) compare(other quantity) int {
	own := q.DeepCopy()
	return own.Cmp(*other.Quantity)
}

func (q quantity) Type() ref.Type { return quantityType }
func (q quantity) Value() any     { return q.Quantity }

func (q quantity) Equal(other ref.Val) ref.Val {
	same, ok := other.(quantity)
	return types.Bool(ok && q.compare(same) == 0)
}

func (q quantity) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a quantity is no %s", to)
}

func (q quantity) ConvertToType(to ref.Type) ref.Val {
	switch whole := apiresource.NewQuantity(q.Quantity.Value(), q.Format); {
	case to == types.StringType:
		return types.String(q.String())
	case to == types.IntType && q.compare(quantity{whole}) == 0:
		return types.Int(whole.Value())
	case to == types.TypeType:
		return quantityType
	default:
		return types.NewErr("the quantity %s is no %s", q.String(), to.TypeName())
	}
}
