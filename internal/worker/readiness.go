package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/render"
)

// inForce has a test for each built-in kind that takes effect only once a controller has seen it.
var inForce = map[string]func(object map[string]any) bool{
	"ResourceQuota": func(quota map[string]any) bool {
		return equality.Semantic.DeepEqual(fieldOf(quota, "spec", "hard"), fieldOf(quota, "status", "hard"))
	},
	"CustomResourceDefinition.apiextensions.k8s.io": func(crd map[string]any) bool {
		conditions, _ := fieldOf(crd, "status", "conditions").([]any)
		return slices.ContainsFunc(conditions, func(entry any) bool {
			condition, _ := entry.(map[string]any)
			return condition["type"] == "Established" && condition["status"] == "True"
		})
	},
	"Secret": func(secret map[string]any) bool {
		return !render.IsToken(secret) || fieldOf(secret, "data", "token") != nil
	},
}

func fieldOf(object map[string]any, parent, name string) any {
	inner, _ := object[parent].(map[string]any)
	return inner[name]
}

// admissionLag is how long the API server's own admission may take to go by the objects, which
// nothing shows. It reloads its policies once a second, and has the rest from a watch.
func admissionLag(objects []render.Object) time.Duration {
	if slices.ContainsFunc(objects, func(o render.Object) bool { return o.Ref.Kind.Group == admissionregistrationv1.GroupName }) {
		return 1500 * time.Millisecond
	}
	return 50 * time.Millisecond
}

// await reads an object of ours, if the part could be waiting for it.
func (r *Run) await(ctx context.Context, o render.Object) (waiting string, err error) {
	kind := o.Ref.Kind.String()
	lags := r.job.HoldsPods && inForce[kind] != nil && (kind != "Secret" || render.IsToken(o.Content.Object))
	if o.Spec.ReadyWhen == "" && !lags {
		return "", nil
	}
	look := func() (string, error) {
		stored, err := r.Inventory.Client.Handle(o.Ref, o.Content.GroupVersionKind().Version, kube.OwnVerbs).Get(ctx)
		if err != nil {
			return "", err
		}
		return r.readiness(o, o.Ref, stored)
	}
	if waiting, err = look(); waiting == "" || o.Spec.ReadyWhen != "" {
		return waiting, err
	}
	// It is followed only now, since a quota's status changes with every pod.
	r.Inventory.Follow(r.job.Key.Namespace, o.Ref)
	return look()
}

// readiness says what a stored object still lacks, if anything.
func (r *Run) readiness(o render.Object, ref render.Ref, stored *unstructured.Unstructured) (waiting string, err error) {
	if condition, err := o.Unmet(stored); err != nil {
		return "", err
	} else if condition != "" {
		return fmt.Sprintf("Waiting until %s meets %s", ref, condition), nil
	}
	if test := inForce[ref.Kind.String()]; r.job.HoldsPods && test != nil && !test(stored.Object) {
		return fmt.Sprintf("Waiting until Kubernetes has put %s in force", ref), nil
	}
	return "", nil
}
