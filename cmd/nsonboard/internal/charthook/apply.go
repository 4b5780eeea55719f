package charthook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const fieldOwner = client.FieldOwner("nsonboard-chart")

// Apply applies a YAML map from Components' names to their specs. It waits for the CRD, the
// webhook and its own rights, which on a first install are as new as the job is.
// One Component that is refused does not keep the others out.
func (h Hook) Apply(ctx context.Context, specsYAML []byte) error {
	var specs map[string]json.RawMessage
	if err := yaml.UnmarshalStrict(specsYAML, &specs); err != nil {
		return fmt.Errorf("read the Components: %w", err)
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		if err := h.retry(ctx, func() error { return h.apply(ctx, name, specs[name]) }); err != nil {
			errs = append(errs, fmt.Errorf("apply Component %s: %w", name, err))
			continue
		}
		fmt.Fprintf(h.out, "Component %s is applied.\n", name)
	}
	return errors.Join(errs...)
}

// apply passes the spec on as it was written, so that the API server sees an unknown field.
func (h Hook) apply(ctx context.Context, name string, spec json.RawMessage) error {
	component := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	component.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Component"))
	component.SetName(name)
	patch, err := component.MarshalJSON()
	if err != nil {
		return err
	}
	return h.client.Patch(ctx, component, client.RawPatch(types.ApplyPatchType, patch), fieldOwner, client.ForceOwnership)
}
