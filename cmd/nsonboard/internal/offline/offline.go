// Package offline renders Components for Namespace manifests, with no cluster.
package offline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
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
}

// Object is one object that a Component gives a namespace.
type Object struct {
	render.Object
	Component, Namespace string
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
	o.ClusterScoped = slices.Concat(o.ClusterScoped, set.ClusterScoped)
	files, err := index(set)
	if err != nil {
		return result, err
	}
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
				faults.add(ns.Name, checkFields(c, object))
				change.HideSecrets(nil, object.Content.Object, false)
				result.Objects = append(result.Objects, Object{object, c.Name, ns.Name})
			}
		}
	}
	return result, faults.err()
}

func (o Options) render(c manifests.Component, ns nsmeta.Inputs, files files) (objects []render.Object, err error) {
	if _, err := render.Matches(c.Spec.Match, ns); err != nil {
		return nil, err
	}
	in := render.Input{Namespace: ns, Hooks: o.Hooks, Namespaced: o.namespaced}
	if in.Lookups, err = c.Revision.LookUp(ns, files.lookUp); err != nil {
		return nil, err
	}
	if objects, err = c.Revision.Render(in); err != nil {
		return nil, err
	}
	if err := c.Revision.CheckSettles(in, c.Selector, c.Spec.Match, objects); err != nil {
		return nil, err
	}
	return render.ExpandCopies(objects, files.sources)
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
	index := 0
	for &c.Revision.Spec.Resources[index] != object.Spec {
		index++
	}
	path := fmt.Sprintf("spec.resources[%d].manifest", index)
	typed, err := scheme.Scheme.New(kind)
	if err != nil {
		return c.Origin.Errorf(path+".kind", "%s.kind: %s has no kind %s", path, kind.GroupVersion(), kind.Kind)
	}
	return manifests.Decode(c.Origin, path, object.Content.Object, typed)
}

// faults gathers each distinct error, with the namespaces that have it.
type faults struct {
	messages   []string
	namespaces map[string][]string
}

func (f *faults) addRenderError(c manifests.Component, ns manifests.Namespace, err error) {
	message := manifests.WithoutSecrets(&c.Spec, err.Error())
	if cause.Reason(err) == v1alpha1.ReasonInvalidParameter {
		f.add("", ns.Origin.Errorf(parameterField(c, asStored(ns.Namespace)), "Component %s: %s", c.Name, message))
		return
	}
	if _, missing := errors.AsType[*render.MissingOutputError](err); missing {
		message += "; a hook's output is given with --hook-output HOOK.KEY=VALUE"
	}
	if cause.Reason(err) == v1alpha1.ReasonSourceMissing {
		message += " in the files"
	}
	f.add(ns.Name, c.Origin.Errorf(message, "%s", message))
}

// parameterField returns the label or annotation behind the first parameter that is missing or not allowed.
func parameterField(c manifests.Component, ns nsmeta.Inputs) string {
	for _, spec := range c.Spec.Parameters {
		p, err := nsmeta.NewParameter(spec)
		if err == nil {
			_, err = nsmeta.ReadParameters([]nsmeta.Parameter{p}, ns.Labels, ns.Annotations)
		}
		if kind, key := p.Source(); err != nil {
			return "metadata." + kind + "s[" + key + "]"
		}
	}
	return "metadata"
}

func (f *faults) add(namespace string, err error) {
	if err == nil {
		return
	}
	if f.namespaces == nil {
		f.namespaces = map[string][]string{}
	}
	for message := range strings.SplitSeq(err.Error(), "\n") {
		names, known := f.namespaces[message]
		if !known {
			f.messages = append(f.messages, message)
		}
		if namespace != "" && (len(names) == 0 || names[len(names)-1] != namespace) {
			names = append(names, namespace)
		}
		f.namespaces[message] = names
	}
}

func (f *faults) err() error {
	var errs []error
	for _, message := range f.messages {
		if names := f.namespaces[message]; len(names) > 0 {
			message += " (for " + screen.Names(names, false) + ")"
		}
		errs = append(errs, errors.New(message))
	}
	return errors.Join(errs...)
}

func (o Options) namespaced(kind schema.GroupVersionKind) (bool, error) {
	return !render.ClusterScoped(kind.GroupKind()) && !slices.Contains(o.ClusterScoped, kind.GroupKind()), nil
}
