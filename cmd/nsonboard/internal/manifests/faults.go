package manifests

import (
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// maxFaults is how many of an object's faults are looked for. The validator compares each with all the others.
const maxFaults = 100

// firstFaults has the validators of all fields and entries share a count, and check nothing once it is at maxFaults.
func firstFaults(found *int) validate.Option {
	below := func(schema *spec.Schema, path string) validate.ValueValidator {
		return counting{validate.NewSchemaValidator(schema, nil, path, strfmt.Default, firstFaults(found)), found}
	}
	return func(o *validate.SchemaValidatorOptions) {
		o.NewValidatorForField = func(_ string, schema *spec.Schema, _ any, path string, _ strfmt.Registry,
			_ ...validate.Option) validate.ValueValidator {
			return below(schema, path)
		}
		o.NewValidatorForIndex = func(_ int, schema *spec.Schema, _ any, path string, _ strfmt.Registry,
			_ ...validate.Option) validate.ValueValidator {
			return below(schema, path)
		}
	}
}

type counting struct {
	*validate.SchemaValidator
	found *int
}

func (c counting) Validate(value any) *validate.Result {
	before := *c.found
	if before >= maxFaults {
		return &validate.Result{}
	}
	result := c.SchemaValidator.Validate(value)
	*c.found = before + len(result.Errors)
	return result
}
