package core_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// A part has a ConfigMap that is named after its Component, and any of the common objects. Those with "admin" in their name are bindings.
const settings, admin, teamAdmin, exception = "settings", "admin", "admin-of-team", "admin-of-team-for-now"

func refOf(namespace, name string) render.Ref {
	kind := schema.GroupKind{Kind: "ConfigMap"}
	if strings.HasPrefix(name, admin) {
		kind = schema.GroupKind{Group: rbacv1.GroupName, Kind: "RoleBinding"}
	}
	return render.Ref{Kind: kind, Namespace: namespace, Name: name}
}

// render fails where a parameter is missing.
func (r *revision) render(component string, ns nsmeta.Inputs, t team) (map[render.Ref]*decide.Desired, error) {
	if _, err := r.Params(ns); err != nil || r.External || r.content == nothing {
		return nil, err
	}
	if !r.looksUp {
		t = team{lapsed: true}
	}
	excepted := r.variable != "" && !t.lapsed
	objects := map[render.Ref]*decide.Desired{refOf(ns.Name, component): {Spec: &v1alpha1.Resource{Adopt: true}, Hash: fmt.Sprint(r.Hash(ns), "+", t.edits, excepted)}}
	if ask := askOf(ns); r.Budgeted && ask == nil {
		return nil, cause.New(v1alpha1.ReasonInvalidParameter, errors.New("it names no team"))
	} else if r.Budgeted {
		objects[quotaRef(ns.Name)] = desiredQuota(ask.Group, ask.Hard)
	}
	if excepted {
		objects[refOf(ns.Name, exception+"-"+component)] = &decide.Desired{Spec: &v1alpha1.Resource{Adopt: true}, Hash: r.variable}
	}
	for i, resource := range r.common {
		name := resource.ReadyWhen
		if name == teamAdmin {
			name += fmt.Sprint(t.edits)
		}
		objects[refOf(ns.Name, name)] = &decide.Desired{Spec: &r.common[i], Hash: resource.When}
	}
	return objects, nil
}

func (r *revision) mayMake(component string, ref render.Ref) bool {
	return r != nil && !r.External && (ref.Name == component || (r.Budgeted && ref.Kind == budget.QuotaKind) || (r.variable != "" && ref.Name == exception+"-"+component) || slices.ContainsFunc(r.common, func(resource v1alpha1.Resource) bool {
		return resource.ReadyWhen == strings.TrimRight(ref.Name, "0123456789")
	}))
}

// holder names the Component that looks after an object, which may be nil.
func holder(object *ownership.Object) string {
	if object == nil || !object.Watched() {
		return ""
	}
	return object.Component
}

func objectsOf(objects map[render.Ref]*ownership.Object, key queue.Key) (refs []render.Ref) {
	for ref, object := range objects {
		if ref.Namespace == key.Namespace && holder(object) == key.Component {
			refs = append(refs, ref)
		}
	}
	return slices.SortedFunc(slices.Values(refs), compareRefs)
}

func sortedRefs[T any](objects map[render.Ref]T) []render.Ref {
	return slices.SortedFunc(maps.Keys(objects), compareRefs)
}

func compareRefs(a, b render.Ref) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
