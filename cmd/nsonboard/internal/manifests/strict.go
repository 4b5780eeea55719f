package manifests

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	schemaerrors "k8s.io/kube-openapi/pkg/validation/errors"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Decode fills a typed object, and refuses unknown fields. The content stands at a path of its origin, "" for the top.
func Decode(origin Origin, path string, content map[string]any, into any) error {
	below := func(field string) string { return strings.Trim(path+"."+field, ".") }
	encoded, err := json.Marshal(content)
	var unknown []error
	if err == nil {
		unknown, err = strictjson.UnmarshalStrict(encoded, into, strictjson.DisallowUnknownFields)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		given, _, _ := strings.Cut(mismatch.Value, " ") // the rest may be a Secret's
		return origin.Errorf(below(mismatch.Field), "%s: takes %s, not %s", below(mismatch.Field), mismatch.Type, given)
	}
	if err != nil {
		if at, named := fields.Undecodable(&unstructured.Unstructured{Object: content}); named != nil {
			return origin.Errorf(below(at), "%s", strings.TrimPrefix(path+"."+named.Error(), "."))
		}
		return origin.Errorf(path, "%s", strings.TrimPrefix(path+": "+err.Error(), ": "))
	}
	for i, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			unknown[i] = origin.Errorf(below(field.FieldPath()), "%s: unknown field", below(field.FieldPath()))
		}
	}
	return errors.Join(unknown...)
}

// checkMetadata names the cause of the commonest mistake: enabled: true, without quotes.
func checkMetadata(origin Origin, content map[string]any) error {
	var errs []error
	check := func(path string, value any) {
		if _, isText := value.(string); !isText && value != nil && len(errs) < maxFaults {
			errs = append(errs, origin.Errorf(path, "%s: must be a text; put the value in quotes", path))
		}
	}
	metadata, _ := content["metadata"].(map[string]any)
	check("metadata.name", metadata["name"])
	for _, name := range []string{"labels", "annotations"} {
		set, _ := metadata[name].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(set)) {
			check("metadata."+name+"["+key+"]", set[key])
		}
	}
	return errors.Join(errs...)
}

var componentSchema = sync.OnceValues(func() (*spec.Schema, error) {
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema *spec.Schema }
			}
		}
	}
	if err := yaml.Unmarshal([]byte(v1alpha1.CRD()), &crd); err != nil {
		return nil, fmt.Errorf("read the CRD: %w", err)
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema, nil
})

// checkSchema applies the CRD's types and limits, as the API server would.
func checkSchema(origin Origin, content map[string]any) error {
	schema, err := componentSchema()
	if err != nil {
		return err
	}
	pruned, err := withoutNulls(content)
	if err != nil {
		return origin.Errorf("", "%v", err)
	}
	faults := validate.NewSchemaValidator(schema, nil, "", strfmt.Default, firstFaults(new(0))).Validate(pruned).Errors
	slices.SortFunc(faults, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	for i, fault := range faults {
		path := ""
		if invalid, ok := errors.AsType[*schemaerrors.Validation](fault); ok {
			path = invalid.Name
		}
		faults[i] = origin.Errorf(path, "%s", strings.TrimPrefix(strings.Replace(fault.Error(), " in body ", ": ", 1), "."))
	}
	return errors.Join(faults...)
}

// withoutNulls leaves out the keys with no value, as a merge patch does, and the API server before it validates.
func withoutNulls(content map[string]any) (pruned any, err error) {
	encoded, err := json.Marshal(content)
	if err == nil {
		encoded, err = jsonpatch.MergePatch([]byte("{}"), encoded)
	}
	if err == nil {
		err = strictjson.UnmarshalCaseSensitivePreserveInts(encoded, &pruned)
	}
	return pruned, err
}
