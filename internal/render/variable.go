package render

import (
	"encoding/json"
	"fmt"

	"cel.dev/cel-go/common/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// variable is a compiled entry of spec.variables.
type variable struct {
	name  string
	path  *field.Path
	value node
}

func compileVariable(spec *v1alpha1.Variable, names scope, path *field.Path) (v variable, errs field.ErrorList) {
	var value any
	v = variable{name: spec.Name, path: path.Child("value")}
	err := kjson.Unmarshal(spec.Value.Raw, &value)
	if err == nil {
		spec.Value.Raw, err = json.Marshal(value) // one spelling, as for a manifest
	}
	if err != nil {
		return v, field.ErrorList{field.Required(v.path, "")}
	}
	v.value = names.compileNode(value, v.path, &errs)
	return v, errs
}

// setVariables works them out in order. One that fails does so only where it is read, so that a condition can guard it.
func (p *rendering) setVariables(variables []variable) error {
	values := make(map[string]any, len(variables))
	p.vars[varVars] = values
	for _, v := range variables {
		p.bytes = 0
		value, err := v.value.render(&p.evaluation)
		switch p.totalBytes += p.bytes; {
		case p.totalBytes > MaxPartBytes:
			return &FieldError{v.path, fmt.Errorf("the variables are larger than the limit of %d bytes in all", MaxPartBytes)}
		case err != nil && p.exhausted:
			return err
		case err != nil:
			value = types.WrapErr(err)
		}
		values[v.name] = value
	}
	return nil
}
