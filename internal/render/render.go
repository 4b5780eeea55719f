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
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Render returns all that a namespace should have, in order, or else nothing and an error.
func (r *Revision) Render(in Input) ([]Object, error) {
	objects, err := r.objects(in)
	if err == nil {
		err = r.checkSettles(in, objects)
	}
	if err == nil {
		objects, err = withCopies(objects, in.Sources)
	}
	if err != nil {
		return nil, classified(err)
	}
	return objects, nil
}

func classified(err error) error {
	if _, known := errors.AsType[*cause.Error](err); err != nil && !known {
		return cause.New(v1alpha1.ReasonRenderFailed, err)
	}
	return err
}

// objects renders the resources. A copy has no data yet.
func (r *Revision) objects(in Input) ([]Object, error) {
	part, err := r.begin(in)
	if err != nil {
		return nil, err
	}
	for _, res := range r.resources {
		if err := part.addResource(res); err != nil {
			return nil, redactExpression(res.kind.GroupKind(), err)
		}
	}
	if r.budget != nil {
		err = r.budget.bind(part)
	}
	return part.objects, err
}

func (r *Revision) begin(in Input) (*rendering, error) {
	run, err := r.newEvaluation(in)
	if err != nil {
		return nil, err
	}
	part := &rendering{Input: in, evaluation: run, seen: map[Ref]*resource{}}
	return part, part.setVariables(r.variables)
}

func (r *Revision) newEvaluation(in Input) (evaluation, error) {
	params, err := r.Params(in.Namespace)
	vars := map[string]any{varName: in.Namespace.Name, varUID: in.Namespace.UID, varParams: params, varHooks: in.Hooks, varLookups: in.Lookups}
	if r.ReadsTime {
		vars[varClock] = clockValue{clock: in.Clock}
	}
	if r.ReadsLabels {
		vars[varLabels] = nsmeta.OnlyInputs(in.Namespace.Labels)
	}
	if r.ReadsAnnotations {
		vars[varAnnotations] = nsmeta.OnlyInputs(in.Namespace.Annotations)
	}
	return evaluation{vars: vars}, err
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
		return &FieldError{res.path.Child("forEach"), err}
	}
	for _, item := range items {
		p.vars[varItem] = item
		if res.when != nil {
			wanted, err := res.when.holds(&p.evaluation)
			if err != nil {
				return &FieldError{res.path.Child("when"), err}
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
	object := Object{Content: &unstructured.Unstructured{Object: content}, Spec: res.spec, Selector: res.selector, resource: res}
	if res.readyWhen != nil {
		object.vars = maps.Clone(p.vars)
	}
	if object.Ref, err = p.place(res, object.Content); err == nil {
		err = normalize(object)
	} else if res.forEach != nil && object.Ref.Name == "" && res.selector == nil {
		// One bad entry, such as that after the comma of "staff,", must not keep the others' changes from being made.
		object.Err, err = cause.New(v1alpha1.ReasonRenderFailed, &FieldError{res.path, err}), nil
	}
	if err != nil {
		return &FieldError{res.path, err}
	}
	if source := res.spec.Copy; source != nil && source.Name != "" && object.Copies() == object.Ref {
		return nil // the source's own namespace has it already
	}

	p.totalBytes += p.bytes
	switch earlier := p.seen[object.Ref]; {
	case earlier != nil && object.Ref.Name != "":
		return &FieldError{res.path, fmt.Errorf("%s is a duplicate of one from %s", object.Ref, earlier.path)}
	case len(p.objects) == MaxObjects:
		return &FieldError{res.path, fmt.Errorf("the part has more than the limit of %d objects", MaxObjects)}
	case p.totalBytes > MaxPartBytes:
		return &FieldError{res.path, fmt.Errorf("the part's objects are larger than the limit of %d bytes in all", MaxPartBytes)}
	}
	p.seen[object.Ref] = res
	p.objects = append(p.objects, object)
	return nil
}

// place checks the rendered name, and gives the object its namespace. It returns no name that is invalid.
func (p *rendering) place(res *resource, content *unstructured.Unstructured) (Ref, error) {
	at := Ref{Kind: res.kind.GroupKind(), Name: content.GetName()}
	if res.selector == nil {
		if at.Name == "" {
			return at, errors.New("metadata.name: its expression gives no text")
		}
		if problems := nameRule(at.Kind)(at.Name); len(problems) > 0 {
			return Ref{Kind: at.Kind}, fmt.Errorf("metadata.name: %q: %s", cause.Brief(at.Name), problems[0])
		}
	}
	switch namespaced := !slices.Contains(p.ClusterScoped, at.Kind); {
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
	return FoldStringData(content)
}

// FoldStringData moves a Secret's stringData into its data, as the API server does.
func FoldStringData(content map[string]any) error {
	if _, _, err := unstructured.NestedStringMap(content, "data"); err != nil && content["data"] != nil {
		return errors.New("data must map texts to texts") // err, and the API server's, would quote the value
	}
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
