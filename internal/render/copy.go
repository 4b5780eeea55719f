package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Source is what a copy reads: one object or, with no Name, those of its kind and namespace that match Selector.
type Source struct {
	Ref
	Selector string
}

// SourceOf returns the Source of a copy that has passed its checks.
func SourceOf(c *v1alpha1.Copy) Source {
	var source Source
	source.Kind.Kind, source.Namespace, source.Name = c.Kind, c.Namespace, c.Name
	if selector, err := metav1.LabelSelectorAsSelector(c.Selector); err == nil {
		source.Selector = selector.String()
	}
	return source
}

// Copies returns the one object that a copy is made from.
func (o Object) Copies() Ref {
	ref := SourceOf(o.Spec.Copy).Ref
	ref.Name = cmp.Or(ref.Name, o.Ref.Name)
	return ref
}

// Sources returns what the revision copies.
func (r *Revision) Sources() (sources []Source) {
	for _, res := range r.resources {
		if res.spec.Copy != nil {
			sources = append(sources, SourceOf(res.spec.Copy))
		}
	}
	return sources
}

// Matches reports whether an object with these labels is one that the Source reads.
func (s Source) Matches(ref Ref, set labels.Set) bool {
	if s.Name != "" {
		return s.Ref == ref
	}
	selector, err := labels.Parse(s.Selector)
	return err == nil && s.Kind == ref.Kind && s.Namespace == ref.Namespace && selector.Matches(set)
}

// withCopies gives each copy its data, and puts one for each source in the place of a copy with a selector.
// It leaves out a source whose name is taken, as in its own namespace.
func withCopies(objects []Object, sources map[Source]Found) ([]Object, error) {
	if len(sources) == 0 {
		return objects, nil
	}
	taken := map[Ref]bool{}
	for _, o := range objects {
		taken[o.Ref] = true
	}
	var all []Object
	for _, o := range objects {
		if o.Spec.Copy == nil || o.Err != nil {
			all = append(all, o)
			continue
		}
		found := sources[SourceOf(o.Spec.Copy)]
		if o.Ref.Name != "" || found.Err != nil {
			all = append(all, o.filledFrom(found))
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(found.Objects)) {
			o.Ref.Name = name
			if !taken[o.Ref] && o.Ref != o.Copies() && !o.cannotCopy(found.Objects[name]) {
				taken[o.Ref], o.Selector = true, nil
				all = append(all, o.filledFrom(found))
			}
		}
	}
	if len(all) > MaxObjects {
		return nil, &FieldError{specPath.Child("resources"), fmt.Errorf("with its copies the part has more than the limit of %d objects", MaxObjects)}
	}
	return all, nil
}

// cannotCopy is for what Kubernetes makes. A token's copy is deleted or refused, unless it has another type.
func (o Object) cannotCopy(source map[string]any) bool {
	return InEveryNamespace(o.Ref) || (IsToken(source) && o.Spec.Copy.Type == "")
}

// IsToken reports whether a Secret is a ServiceAccount's token, which Kubernetes fills in.
func IsToken(secret map[string]any) bool {
	return secret["type"] == string(corev1.SecretTypeServiceAccountToken)
}

// NoNamespace is the error for a selector in a namespace that does not exist. It would otherwise pass for one that matches nothing.
func (s Source) NoNamespace() error {
	return cause.New(v1alpha1.ReasonSourceMissing, fmt.Errorf("the sources' namespace %s does not exist", s.Namespace))
}

func (o Object) filledFrom(found Found) Object {
	o.Content = o.Content.DeepCopy()
	o.Content.SetName(o.Ref.Name)
	var fields map[string]any
	fields, o.Err = Copied(o.Spec.Copy, o.Copies(), found)
	maps.Copy(o.Content.Object, fields)
	return o
}

// Copied returns what a copy takes from its source: the chosen keys, and the type unless it has its own.
func Copied(c *v1alpha1.Copy, ref Ref, found Found) (map[string]any, error) {
	source := found.Objects[ref.Name]
	if source == nil {
		return nil, cmp.Or(found.Err, cause.New(v1alpha1.ReasonSourceMissing, fmt.Errorf("source %s does not exist", ref)))
	}
	fields, missing := map[string]any{}, slices.Clone(c.Keys)
	if kind, ok := source["type"]; ok && c.Type == "" {
		fields["type"] = kind
	}
	for _, field := range []string{"data", "binaryData"} {
		all, _ := source[field].(map[string]any)
		data := maps.Clone(all)
		maps.DeleteFunc(data, func(key string, _ any) bool { return len(c.Keys) > 0 && !slices.Contains(c.Keys, key) })
		missing = slices.DeleteFunc(missing, func(key string) bool { return data[key] != nil })
		if len(data) > 0 {
			fields[field] = data
		}
	}
	if len(missing) > 0 {
		return nil, cause.New(v1alpha1.ReasonSourceMissing, fmt.Errorf("source %s has no key %q", ref, missing[0]))
	}
	return fields, nil
}

// copyManifest returns a manifest that lacks only the data.
func (r *resource) copyManifest(path *field.Path) (map[string]any, field.ErrorList) {
	source := r.spec.Copy
	errs := checkConstant(validation.IsDNS1123Label, source.Namespace, path.Child("namespace"))
	if kinds := []string{"Secret", "ConfigMap"}; !slices.Contains(kinds, source.Kind) {
		errs = append(errs, field.NotSupported(path.Child("kind"), source.Kind, kinds))
	}
	for i, key := range source.Keys {
		errs = append(errs, checkConstant(validation.IsConfigMapKey, key, path.Child("keys").Index(i))...)
	}
	switch {
	case (source.Name == "") == (source.Selector == nil):
		errs = append(errs, field.Required(path.Child("name"), "give exactly one of name and selector"))
	case source.Name != "":
		errs = append(errs, checkConstant(validation.IsDNS1123Subdomain, source.Name, path.Child("name"))...)
	case source.As != "":
		errs = append(errs, field.Forbidden(path.Child("as"), "with a selector, each copy has its source's name"))
	case r.spec.ForEach != "":
		errs = append(errs, field.Forbidden(r.path.Child("forEach"), "with a selector, there is one copy for each source"))
	default:
		errs = append(errs, r.readSelector(source.Selector, path.Child("selector"))...)
	}

	metadata := map[string]any{"name": cmp.Or(source.As, source.Name)}
	for name, given := range map[string]map[string]string{"labels": source.Labels, "annotations": source.Annotations} {
		set := map[string]any{}
		for key, value := range given {
			set[key], metadata[name] = value, set
		}
	}
	manifest := map[string]any{"apiVersion": "v1", "kind": source.Kind, "metadata": metadata}
	if source.Type != "" {
		manifest["type"] = source.Type
		if source.Kind != "Secret" || strings.Contains(source.Type, "${") {
			errs = append(errs, field.Invalid(path.Child("type"), source.Type, "is for a Secret, and takes no expressions"))
		}
	}
	return manifest, errs
}

// checkConstant is for the fields that say where something is read from.
func checkConstant(check func(string) []string, value string, path *field.Path) field.ErrorList {
	if strings.Contains(value, "${") {
		return field.ErrorList{field.Invalid(path, value, "takes no expressions: a tenant's value must never choose the source")}
	}
	return checkWith(check, value, path)
}
