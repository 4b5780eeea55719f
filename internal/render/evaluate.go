package render

import (
	"errors"
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// evaluation holds the variables of one part's rendering, and what it has spent.
type evaluation struct {
	vars  map[string]any
	cost  uint64
	bytes int
	// exhausted is set once an expression has run into a limit.
	exhausted bool
}

// maxQuoted cuts CEL's errors, which may quote the whole of a tenant's value.
const maxQuoted = 500

// fault is for a cause in our own words.
func (e *expression) fault(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &expressionError{e.source, err, err}
}

func (e *expression) eval(run *evaluation) (ref.Val, error) {
	value, details, err := e.program.Eval(run.vars)
	if err != nil {
		_, run.exhausted = errors.AsType[interpreter.EvalCancelledError](err)
		return nil, e.explain(err)
	}
	if cost := details.ActualCost(); cost != nil {
		run.cost += *cost
	}
	if run.exhausted = run.cost > MaxPartCost; run.exhausted {
		return nil, e.fault("the expressions cost more than the limit of %d for a part", MaxPartCost)
	}
	return value, nil
}

func (e *expression) explain(err error) error {
	ended, cancelled := errors.AsType[interpreter.EvalCancelledError](err)
	if cancelled && ended.Cause == interpreter.CostLimitExceeded {
		return e.fault("it costs more than the limit of %d for an expression", e.maxCost)
	}
	if cancelled || errors.Is(err, errRandomLength) {
		return e.fault("%w", err)
	}
	explained := &expressionError{e.source, err, errHidden}
	if _, ofVariable := errors.AsType[*FieldError](err); ofVariable {
		return explained
	}
	if len(err.Error()) > maxQuoted {
		explained.err = fmt.Errorf("%.*s…", maxQuoted, err.Error())
	}
	if failure, ok := errors.AsType[*types.Err](err); ok && e.reads[failure.NodeID()] != nil {
		at := e.reads[failure.NodeID()]
		if explained.unquoted = errors.New(at.path + " is missing"); at.hooks != nil {
			const advice = `%w; a hook gives outputs by answering {"outputs": {…}}`
			explained.err = &MissingOutputError{at.hooks, fmt.Errorf(advice, explained.err)}
			explained.unquoted = &MissingOutputError{at.hooks, fmt.Errorf(advice, explained.unquoted)}
		}
	}
	return explained
}

func (e *expression) holds(run *evaluation) (bool, error) {
	value, err := e.eval(run)
	if err != nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, e.fault("must give true or false, not %s", value.Type().TypeName())
	}
	return bool(result), nil
}
