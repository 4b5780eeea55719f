package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	secretKind    = schema.GroupKind{Kind: "Secret"}

	// serverFields come with a manifest pasted from `kubectl get -o yaml`.
	serverFields = []string{"uid", "resourceVersion", "creationTimestamp", "generation", "managedFields", "selfLink"}
)

// resource is a compiled entry of spec.resources.
type resource struct {
	spec *v1alpha1.Resource
	path *field.Path
	kind schema.GroupVersionKind
	// name and namespace are as written, expressions and all.
	name, namespace string

	body                     node
	selector                 labels.Selector
	when, forEach, readyWhen *expression
}

func compileResource(spec *v1alpha1.Resource, names scope, path *field.Path) (*resource, field.ErrorList) {
	r := &resource{spec: spec, path: path}
	manifest, bodyPath, errs := r.readManifest()
	if len(errs) > 0 {
		return nil, errs
	}
	errs = slices.Concat(r.readIdentity(manifest, bodyPath), r.checkOptions(manifest))

	compile := func(name, source string, kind types.Kind, description string) *expression {
		if source == "" {
			return nil
		}
		e, err := names.compileAs(source, kind, description)
		if err != nil {
			errs = append(errs, field.Invalid(path.Child(name), cause.Brief(source), err.Error()))
		}
		return e
	}
	r.forEach = compile("forEach", spec.ForEach, types.ListKind, "a list")
	names.item = spec.ForEach != ""
	r.when = compile("when", spec.When, types.BoolKind, "true or false")
	r.body = names.compileNode(manifest, bodyPath, &errs)
	names.self = true
	r.readyWhen = compile("readyWhen", spec.ReadyWhen, types.BoolKind, "true or false")
	return r, errs
}

// readManifest returns the manifest, or for a copy one that lacks only the data.
func (r *resource) readManifest() (map[string]any, *field.Path, field.ErrorList) {
	if (r.spec.Manifest == nil) == (r.spec.Copy == nil) {
		return nil, nil, field.ErrorList{field.Required(r.path, "give exactly one of manifest and copy")}
	}
	if r.spec.Copy != nil {
		return copyManifest(r.spec.Copy, r.path.Child("copy"))
	}
	path := r.path.Child("manifest")
	var manifest map[string]any
	err := kjson.Unmarshal(r.spec.Manifest.Raw, &manifest)
	if err == nil {
		// One spelling of the JSON, so that a file and the stored Component have the same revision.
		r.spec.Manifest.Raw, err = json.Marshal(manifest)
	}
	if err != nil {
		return nil, nil, field.ErrorList{field.Invalid(path, cause.Brief(string(r.spec.Manifest.Raw)), "must be an object: "+err.Error())}
	}
	return manifest, path, nil
}

func copyManifest(source *v1alpha1.Copy, path *field.Path) (map[string]any, *field.Path, field.ErrorList) {
	var errs field.ErrorList
	if kinds := []string{"Secret", "ConfigMap"}; !slices.Contains(kinds, source.Kind) {
		errs = append(errs, field.NotSupported(path.Child("kind"), source.Kind, kinds))
	}
	literal := func(check func(string) []string, value string, path *field.Path) {
		if strings.Contains(value, "${") {
			errs = append(errs, field.Invalid(path, value, "takes no expressions: a tenant's value must never choose the source"))
		} else {
			errs = append(errs, checkWith(check, value, path)...)
		}
	}
	literal(validation.IsDNS1123Label, source.Namespace, path.Child("namespace"))
	literal(validation.IsDNS1123Subdomain, source.Name, path.Child("name"))
	for i, key := range source.Keys {
		literal(validation.IsConfigMapKey, key, path.Child("keys").Index(i))
	}

	metadata := map[string]any{"name": source.Name}
	if source.As != "" {
		metadata["name"] = source.As
	}
	if len(source.Labels) > 0 {
		set := map[string]any{}
		for key, value := range source.Labels {
			set[key] = value
		}
		metadata["labels"] = set
	}
	return map[string]any{"apiVersion": "v1", "kind": source.Kind, "metadata": metadata}, path, errs
}

// readIdentity reads the kind and the name, and tidies the metadata.
func (r *resource) readIdentity(manifest map[string]any, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	literal := func(key string) string {
		value, _ := manifest[key].(string)
		if value == "" {
			errs = append(errs, field.Required(path.Child(key), ""))
		} else if strings.Contains(value, "${") {
			errs = append(errs, field.Invalid(path.Child(key), value, "takes no expressions"))
		}
		return value
	}
	apiVersion := literal("apiVersion")
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		errs = append(errs, field.Invalid(path.Child("apiVersion"), apiVersion, err.Error()))
	}
	r.kind = version.WithKind(literal("kind"))

	if manifest["metadata"] == nil {
		manifest["metadata"] = map[string]any{}
	}
	metadata, ok := manifest["metadata"].(map[string]any)
	if !ok {
		return append(errs, field.Invalid(path.Child("metadata"), manifest["metadata"], "must be a map"))
	}
	delete(manifest, "status")
	maps.DeleteFunc(metadata, func(key string, _ any) bool { return slices.Contains(serverFields, key) })
	for _, key := range slices.Sorted(maps.Keys(manifest)) {
		if strings.Contains(key, "${") {
			errs = append(errs, field.Forbidden(path.Key(key), "an expression cannot name one of the object's own fields"))
		}
	}
	return append(errs, r.readMetadata(metadata, path.Child("metadata"))...)
}

func (r *resource) readMetadata(metadata map[string]any, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		if !slices.Contains([]string{"name", "namespace", "labels", "annotations", "finalizers", "ownerReferences"}, key) {
			errs = append(errs, field.Forbidden(path.Child(key), "metadata takes name, namespace, labels, annotations, finalizers and ownerReferences"))
		}
	}
	if err := checkMarks(metadata); err != nil {
		errs = append(errs, field.Forbidden(path, err.Error()))
	}
	if r.spec.Mode == v1alpha1.ModePatch && r.kind.GroupKind() == namespaceKind && metadata["name"] == nil {
		metadata["name"] = "${ns.name}"
	}
	r.name, _ = metadata["name"].(string)
	r.namespace, _ = metadata["namespace"].(string)
	switch {
	case r.spec.Selector != nil && (r.name != "" || r.namespace != ""):
		errs = append(errs, field.Forbidden(path, "with a selector, give no name or namespace"))
	case r.spec.Selector == nil && r.name == "":
		errs = append(errs, field.Required(path.Child("name"), "must be a text"))
	case r.name != "" && !strings.Contains(r.name, "${"):
		errs = append(errs, checkWith(nameRule(r.kind.GroupKind()), r.name, path.Child("name"))...)
	}
	if r.namespace != "" && !strings.Contains(r.namespace, "${") {
		errs = append(errs, checkWith(validation.IsDNS1123Label, r.namespace, path.Child("namespace"))...)
	}
	return errs
}

// nameRule returns the rule for a kind's names. Only RBAC and certificates go beyond DNS names.
func nameRule(kind schema.GroupKind) func(string) []string {
	if kind.Group == "rbac.authorization.k8s.io" || kind.Group == "certificates.k8s.io" {
		return content.IsPathSegmentName
	}
	return validation.IsDNS1123Subdomain
}

// checkMarks refuses labels and annotations that would pass for nsonboard's own.
func checkMarks(metadata map[string]any) error {
	for _, name := range []string{"labels", "annotations"} {
		set, _ := metadata[name].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(set)) {
			if strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") {
				return fmt.Errorf("the key %s in %s is nsonboard's own", key, name)
			}
		}
	}
	return nil
}

func (r *resource) checkOptions(manifest map[string]any) field.ErrorList {
	var errs field.ErrorList
	forbid := func(when bool, name, why string) {
		if when {
			errs = append(errs, field.Forbidden(r.path.Child(name), why))
		}
	}
	spec, patch := r.spec, r.spec.Mode == v1alpha1.ModePatch
	if modes := []v1alpha1.Mode{v1alpha1.ModeEnforce, v1alpha1.ModeCreateOnce, v1alpha1.ModePatch}; spec.Mode != "" && !slices.Contains(modes, spec.Mode) {
		errs = append(errs, field.NotSupported(r.path.Child("mode"), spec.Mode, modes))
	}
	const notOurs = "a Patch never owns, creates or deletes its target"
	forbid(patch && spec.Adopt, "adopt", notOurs)
	forbid(patch && spec.Recreate, "recreate", notOurs)
	forbid(patch && spec.Prune != nil, "prune", notOurs)
	forbid(patch && spec.Copy != nil, "copy", "a Patch takes a manifest")
	forbid(patch && r.kind.GroupKind() == secretKind && (manifest["data"] != nil || manifest["stringData"] != nil),
		"manifest", "a Patch cannot set a Secret's data, since what it replaces is kept in a ConfigMap")
	forbid(!patch && spec.Selector != nil, "selector", "only a Patch chooses its targets by selector")
	forbid(!patch && r.kind.GroupKind() == namespaceKind && r.name == "${ns.name}", "mode", "the onboarded Namespace is the tenant's: use Patch")
	forbid(spec.Recreate && spec.Mode == v1alpha1.ModeCreateOnce, "recreate", "a CreateOnce object is never changed")
	forbid(spec.Recreate && spec.Prune != nil && !*spec.Prune, "recreate", "with prune: false the object is never deleted")

	if spec.Selector != nil {
		var err error
		if r.selector, err = metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
			errs = append(errs, field.Invalid(r.path.Child("selector"), field.OmitValueType{}, err.Error()))
		}
	}
	return errs
}

// checkDistinct finds the duplicates that show without a namespace. Render finds the rest.
func (r *resource) checkDistinct(earlier []*resource) field.ErrorList {
	place := func(r *resource) string { return strings.TrimPrefix(r.namespace, "${ns.name}") }
	for _, other := range earlier {
		if r.name != "" && other.kind.GroupKind() == r.kind.GroupKind() && other.name == r.name && place(other) == place(r) &&
			other.spec.When == r.spec.When && other.spec.ForEach == r.spec.ForEach {
			return field.ErrorList{field.Invalid(r.path, r.kind.Kind+" "+r.name, "duplicate of "+other.path.String())}
		}
	}
	return nil
}
