package worker

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestAFailedRenderIsRepeatedOnlyForNewInputs(t *testing.T) {
	// The first object counts the renders, by asking for its kind's scope. The second always fails.
	revision, errs := render.Compile(&v1alpha1.ComponentSpec{Resources: []v1alpha1.Resource{
		{Manifest: &runtime.RawExtension{Raw: []byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`)}},
		{When: "int(ns.labels.size) > 0", Manifest: &runtime.RawExtension{Raw: []byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`)}},
	}})
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	w, rendered := New(nil, nil, nil, nil), false
	in := render.Input{
		Namespace:  nsmeta.Inputs{Name: "shop", UID: "1", Labels: map[string]string{"size": "big"}},
		Namespaced: func(schema.GroupVersionKind) (bool, error) { rendered = true; return true, nil },
	}
	for _, step := range []struct {
		name   string
		change func()
		want   bool
	}{
		{"the first try", func() {}, true},
		{"a retry", func() {}, false},
		{"a new label", func() { in.Namespace.Labels["size"] = "huge" }, true},
		{"a new output of a hook", func() { in.Hooks = map[string]map[string]string{"vault": {"token": "a"}} }, true},
		{"a new lookup", func() { in.Lookups = map[string]any{"team": map[string]any{"pods": "3"}} }, true},
		{"another namespace", func() { in.Namespace.Name = "blog" }, true},
		{"a retry of the one before", func() { in.Namespace.Name = "shop" }, false},
	} {
		step.change()
		job := Job{Revision: revision}
		job.Namespace, rendered = in.Namespace, false
		if _, err := w.render(t.Context(), job, in); err == nil || rendered != step.want {
			t.Errorf("%s: rendered is %t, with the error %v; want %t, with an error", step.name, rendered, err, step.want)
		}
	}
}
