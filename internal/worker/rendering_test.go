package worker

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestAFailedRenderIsRepeatedOnlyForNewInputs(t *testing.T) {
	revision, errs := render.Compile(&v1alpha1.ComponentSpec{Resources: []v1alpha1.Resource{
		{When: "int(ns.labels.size) > 0", Manifest: &runtime.RawExtension{Raw: []byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`)}},
	}})
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	w, seen := New(nil, nil, nil, nil), map[error]bool{} // each render gives a new error
	in := render.Input{Clock: &render.Clock{}, Namespace: nsmeta.Inputs{Name: "shop", UID: "1", Labels: map[string]string{"size": "big"}}}
	for _, step := range []struct {
		name   string
		change func()
		want   bool
	}{
		{"the first try", func() {}, true},
		{"a retry", func() {}, false},
		{"a new phase", func() { in.Namespace.Labels[v1alpha1.LabelPhase] = "Failed" }, false},
		{"a new label", func() { in.Namespace.Labels["size"] = "huge" }, true},
		{"a new output of a hook", func() { in.Hooks = map[string]map[string]string{"vault": {"token": "a"}} }, true},
		{"a new lookup", func() { in.Lookups = map[string]any{"team": map[string]any{"pods": "3"}} }, true},
		{"a new match", func() { in.Audience.Match = "true" }, true},
		{"another namespace", func() { in.Namespace.Name = "blog" }, true},
		{"a retry of the one before", func() { in.Namespace.Name = "shop" }, false},
	} {
		step.change()
		_, err := w.renderOnce(revision, in)
		if rendered := !seen[err]; err == nil || rendered != step.want {
			t.Errorf("%s: rendered is %t, with the error %v; want %t, with an error", step.name, rendered, err, step.want)
		}
		seen[err] = true
	}
}
