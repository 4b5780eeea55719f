package render

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/cause"
)

// FieldError is the fault of one field of a Component.
type FieldError struct {
	Path *field.Path
	Err  error
}

func (e *FieldError) Error() string { return e.Path.String() + ": " + e.Err.Error() }
func (e *FieldError) Unwrap() error { return e.Err }

// expressionError quotes an expression, and CEL may quote what that has worked out.
type expressionError struct {
	source string
	err    error
	// unquoted says what can be said without either.
	unquoted error
}

func (e *expressionError) Error() string { return e.source + ": " + e.err.Error() }
func (e *expressionError) Unwrap() error { return e.err }

// celError is in the words of CEL's compiler, which quote the expression.
type celError struct{ error }

// The origins of a field.Error about an expression.
const originExpression, originCEL = "expression", "CEL"

func invalidExpression(path *field.Path, text string, err error) *field.Error {
	fault := field.Invalid(path, cause.Brief(text), err.Error()).WithOrigin(originExpression)
	if _, quotes := errors.AsType[celError](err); quotes {
		fault.Origin = originCEL
	}
	return fault
}
