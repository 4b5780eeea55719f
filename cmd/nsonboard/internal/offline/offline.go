// Package offline renders Components for Namespace manifests, with no cluster.
package offline

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// noUID stands in for what only a cluster gives. It is fixed, so that the output is too.
const noUID = "00000000-0000-0000-0000-000000000000"

// Options stands in for the cluster.
type Options struct {
	Selector nsmeta.Selector
	// Hooks holds each hook's outputs.
	Hooks         map[string]map[string]string
	ClusterScoped []schema.GroupKind
	// At is the time that expired sees.
	At time.Time
}

// Object is one object that a Component gives a namespace.
type Object struct {
	render.Object
	Component, Namespace string
	origin               manifests.Origin
}

// Result is what the files give.
type Result struct {
	Objects []Object
	// NotEnabled names the namespaces that have not opted in.
	NotEnabled []string
	// NotSelected names those that have, but that no Component selects.
	NotSelected []string
}

// Render renders each Component for each namespace that it selects. A fault that many namespaces share is told once.
func Render(set *manifests.Set, o Options) (Result, error) {
	var result Result
	var faults faults
	inputs, err := set.Inputs()
	if err != nil {
		return result, err
	}
	files := o.files(set, inputs, nil)
	for _, ns := range set.Namespaces {
		inputs := asStored(ns.Namespace)
		if !o.Selector.Enabled(ns.Name, inputs.Labels) {
			result.NotEnabled = append(result.NotEnabled, ns.Name)
			continue
		}
		selecting := slices.DeleteFunc(slices.Clone(set.Components), func(c manifests.Component) bool { return !c.Selects(inputs) })
		if len(selecting) == 0 {
			result.NotSelected = append(result.NotSelected, ns.Name)
		}
		for _, c := range selecting {
			objects, err := o.render(c, inputs, files)
			if err != nil {
				faults.addRenderError(c, ns, err)
			}
			for _, object := range objects {
				if _, badName := errors.AsType[*render.FieldError](object.Err); badName {
					faults.addRenderError(c, ns, object.Err)
					continue
				}
				faults.add(ns.Name, checkFields(c, object))
				result.Objects = append(result.Objects, Object{object, c.Name, ns.Name, c.Origin})
			}
		}
	}
	foresee(result.Objects, nil, func(o Object, err error) {
		faults.add(o.Namespace, o.origin.Errorf("spec.budget", "%s: %s: %v", cause.Reason(err), o.Ref, err))
	})
	findConflicts(result.Objects, faults.addConflict)
	for _, object := range result.Objects {
		preview.HideSecrets(nil, object.Content.Object, false)
	}
	return result, faults.err()
}

func (o Options) files(set *manifests.Set, inputs, other manifests.Inputs) files {
	return files{inputs, slices.Concat(o.ClusterScoped, set.ClusterScoped), other, map[render.Source]render.Found{}, render.Lists{}}
}

func (o Options) render(c manifests.Component, ns nsmeta.Inputs, files files) ([]render.Object, error) {
	in, err := c.Revision.Read(ns, c.Audience, o.At, files)
	if err = cmp.Or(render.Match(c.Spec.Match, ns).Err, err); err != nil {
		return nil, err
	}
	in.Hooks = o.Hooks
	return c.Revision.Render(in)
}

// asStored adds what the API server and the webhook would.
func asStored(ns *corev1.Namespace) nsmeta.Inputs {
	inputs := nsmeta.Inputs{
		Name: ns.Name, UID: cmp.Or(string(ns.UID), noUID),
		Labels: labels.Merge(ns.Labels, labels.Set{corev1.LabelMetadataName: ns.Name}),
		Annotations: map[string]string{
			v1alpha1.AnnotationRequestedBy: nsmeta.UnknownRequester, v1alpha1.AnnotationRequestedAt: "1970-01-01T00:00:00Z", v1alpha1.AnnotationOnboardingID: noUID,
		},
	}
	maps.Copy(inputs.Annotations, ns.Annotations)
	return inputs
}

// checkFields finds the unknown and mistyped fields of a built-in kind, which the API server would refuse.
func checkFields(c manifests.Component, object render.Object) error {
	kind := object.Content.GroupVersionKind()
	if !scheme.Scheme.IsGroupRegistered(kind.Group) {
		return nil
	}
	path := object.Path().Child("manifest").String()
	typed, err := scheme.Scheme.New(kind)
	if err != nil {
		return c.Origin.Errorf(path+".kind", "%s.kind: %s has no kind %s", path, kind.GroupVersion(), kind.Kind)
	}
	return manifests.Decode(c.Origin, path, object.Content.Object, typed)
}
