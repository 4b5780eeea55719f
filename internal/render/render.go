package render

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Input is what a revision is rendered for.
type Input struct {
	Namespace nsmeta.Inputs
	// Hooks holds each hook's outputs.
	Hooks map[string]map[string]string
	// Lookups is what LookUp has returned.
	Lookups map[string]any
	// Namespaced tells whether a kind lives in a namespace.
	Namespaced func(schema.GroupVersionKind) (bool, error)
}

// Render returns the namespace's objects in order, or none and an error that
// starts with the field at fault.
func (r *Revision) Render(in Input) ([]Object, error) {
	run, err := r.newEvaluation(in)
	if err != nil {
		return nil, err
	}
	part := &rendering{Input: in, evaluation: run, seen: map[Ref]*resource{}}
	for _, res := range r.resources {
		if err := part.addResource(res); err != nil {
			if _, classified := errors.AsType[*cause.Error](err); !classified {
				err = cause.New(v1alpha1.ReasonRenderFailed, err)
			}
			return nil, err
		}
	}
	return part.objects, nil
}

func (r *Revision) newEvaluation(in Input) (evaluation, error) {
	params, err := r.Params(in.Namespace)
	vars := map[string]any{varName: in.Namespace.Name, varUID: in.Namespace.UID, varParams: params, varHooks: in.Hooks, varLookups: in.Lookups}
	if r.ReadsLabels {
		vars[varLabels] = nsmeta.OnlyInputs(in.Namespace.Labels)
	}
	if r.ReadsAnnotations {
		vars[varAnnotations] = nsmeta.OnlyInputs(in.Namespace.Annotations)
	}
	return evaluation{vars: vars}, err
}

// Prune returns the prune setting of a resource that names the object, whatever its when says. Of several, false wins.
// It calls rendered only for a name that an expression or a selector gives, which names nothing if that fails.
func (r *Revision) Prune(ref Ref, rendered func() ([]Object, error)) (prune *bool) {
	names := func(res *resource) bool {
		if res.name != "" && isConstant(res.name) {
			return res.name == ref.Name
		}
		objects, err := rendered()
		return err == nil && slices.ContainsFunc(objects, func(o Object) bool { return o.Ref == ref && o.Spec == res.spec })
	}
	for _, res := range r.resources {
		if res.kind.GroupKind() == ref.Kind && res.spec.Prune != nil && (prune == nil || *prune) && names(res) {
			prune = res.spec.Prune
		}
	}
	return prune
}

// RendersNothing reports whether when and forEach leave a namespace no object. It is
// false where that cannot be told, and costs nothing if some resource has neither.
func (r *Revision) RendersNothing(ns nsmeta.Inputs) bool {
	if len(r.Lookups) > 0 || slices.ContainsFunc(r.resources, func(res *resource) bool { return res.when == nil && res.forEach == nil }) {
		return false
	}
	// The first object asks for its kind's scope, and so ends the rendering.
	_, err := r.Render(Input{Namespace: ns, Namespaced: func(schema.GroupVersionKind) (bool, error) { return false, errors.ErrUnsupported }})
	return err == nil
}

// rendering is one call of Render.
type rendering struct {
	Input
	evaluation
	objects    []Object
	seen       map[Ref]*resource
	totalBytes int
}

func (p *rendering) addResource(res *resource) error {
	items, err := p.items(res)
	if err != nil {
		return fmt.Errorf("%s: %w", res.path.Child("forEach"), err)
	}
	for _, item := range items {
		p.vars[varItem] = item
		if res.when != nil {
			wanted, err := res.when.holds(&p.evaluation)
			if err != nil {
				return fmt.Errorf("%s: %w", res.path.Child("when"), err)
			}
			if !wanted {
				continue
			}
		}
		if err := p.addObject(res); err != nil {
			return err
		}
	}
	return nil
}

// items gives each entry of forEach once, so that a tenant's "a,a" means "a".
func (p *rendering) items(res *resource) ([]ref.Val, error) {
	if res.forEach == nil {
		return []ref.Val{nil}, nil
	}
	value, err := res.forEach.eval(&p.evaluation)
	if err != nil {
		return nil, err
	}
	list, ok := value.(traits.Lister)
	if !ok {
		return nil, fmt.Errorf("must give a list, not %s", value.Type().TypeName())
	}
	if length(list) > MaxPartCost {
		return nil, fmt.Errorf("it gives more than the limit of %d entries", MaxPartCost)
	}
	var items []ref.Val
	seen := map[string]bool{}
	for _, item := range entries(list) {
		if text, isText := item.Value().(string); isText {
			if seen[text] {
				continue
			}
			seen[text] = true
		}
		items = append(items, item)
	}
	return items, nil
}

func (p *rendering) addObject(res *resource) error {
	p.bytes = 0
	body, err := res.body.render(&p.evaluation)
	if err != nil {
		return err
	}
	content, _ := body.(map[string]any)
	object := Object{Content: &unstructured.Unstructured{Object: content}, Spec: res.spec, Selector: res.selector, readyWhen: res.readyWhen}
	if res.readyWhen != nil {
		object.vars = maps.Clone(p.vars)
	}
	if object.Ref, err = p.place(res, object.Content); err == nil {
		err = normalize(object)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", res.path, err)
	}
	if source := res.spec.Copy; source != nil && source.Name != "" && object.Copies() == object.Ref {
		return nil // the source's own namespace has it already
	}

	p.totalBytes += p.bytes
	switch earlier := p.seen[object.Ref]; {
	case earlier != nil && object.Ref.Name != "":
		return fmt.Errorf("%s: %s is a duplicate of one from %s", res.path, object.Ref, earlier.path)
	case len(p.objects) == MaxObjects:
		return fmt.Errorf("%s: the part has more than the limit of %d objects", res.path, MaxObjects)
	case p.totalBytes > MaxPartBytes:
		return fmt.Errorf("%s: the part's objects are larger than the limit of %d bytes in all", res.path, MaxPartBytes)
	}
	p.seen[object.Ref] = res
	p.objects = append(p.objects, object)
	return nil
}

// place checks the rendered name, and gives the object its namespace.
func (p *rendering) place(res *resource, content *unstructured.Unstructured) (Ref, error) {
	at := Ref{Kind: res.kind.GroupKind(), Name: content.GetName()}
	if res.selector == nil {
		if at.Name == "" {
			return at, fmt.Errorf("metadata.name: %s gives no text", res.name)
		}
		if problems := nameRule(at.Kind)(at.Name); len(problems) > 0 {
			return at, fmt.Errorf("metadata.name: %q: %s", cause.Brief(at.Name), problems[0])
		}
	}
	namespaced, err := p.Namespaced(res.kind)
	switch {
	case err != nil:
		return at, cause.New(cause.Reason(err), err)
	case !namespaced && res.selector != nil:
		return at, fmt.Errorf("a selector chooses within the namespace, and %s is cluster-scoped", at.Kind.Kind)
	case namespaced && res.namespace == "":
		at.Namespace = p.Namespace.Name
	case namespaced:
		at.Namespace = content.GetNamespace()
		if problems := validation.IsDNS1123Label(at.Namespace); len(problems) > 0 {
			return at, fmt.Errorf("metadata.namespace: %q: %s", cause.Brief(at.Namespace), problems[0])
		}
	}
	content.SetNamespace(at.Namespace)
	return at, nil
}

func normalize(o Object) error {
	content := o.Content.Object
	metadata, _ := content["metadata"].(map[string]any)
	for _, name := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedStringMap(metadata, name); err != nil {
			return fmt.Errorf("metadata.%s must map texts to texts: %w", name, err)
		}
	}
	if err := checkMarks(metadata); err != nil {
		return fmt.Errorf("metadata: %w", err)
	}
	if o.Ref.Kind != secretKind {
		return nil
	}
	if _, _, err := unstructured.NestedStringMap(content, "data"); err != nil && content["data"] != nil {
		return errors.New("data must map texts to texts") // err, and the API server's, would quote the value
	}
	// The API server does not store stringData, so an edit of data would not show as drift.
	texts, _, err := unstructured.NestedStringMap(content, "stringData")
	if err != nil {
		return errors.New("stringData must map texts to texts") // err would quote the value
	}
	delete(content, "stringData")
	for key, text := range texts {
		if unstructured.SetNestedField(content, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) != nil {
			return errors.New("data must be a map")
		}
	}
	return nil
}
