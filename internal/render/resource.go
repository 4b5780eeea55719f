package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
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
	// names matches all that name can give.
	names       *regexp.Regexp
	followsData bool

	body                     mapNode
	selector                 labels.Selector
	when, forEach, readyWhen *expression
}

func compileResource(spec *v1alpha1.Resource, names scope, path *field.Path) (*resource, field.ErrorList) {
	r := &resource{spec: spec, path: path}
	manifest, bodyPath, errs := r.readManifest()
	if len(errs) > 0 {
		return nil, errs
	}
	if spec.Literal {
		manifest, _ = escaped(manifest).(map[string]any)
	}
	errs = slices.Concat(r.readIdentity(manifest, bodyPath), r.checkOptions(manifest))

	compile := func(name, source string, kind types.Kind, description string) *expression {
		if source == "" {
			return nil
		}
		e, err := names.compileAs(source, kind, description)
		if err != nil {
			errs = append(errs, invalidExpression(path.Child(name), source, err))
		}
		return e
	}
	r.forEach = compile("forEach", spec.ForEach, types.ListKind, "a list")
	names.item = spec.ForEach != ""
	r.when = compile("when", spec.When, types.BoolKind, "true or false")
	r.body = r.compileBody(manifest, names, bodyPath, &errs)
	r.readNames()
	names.self = true
	r.readyWhen = compile("readyWhen", spec.ReadyWhen, types.BoolKind, "true or false")
	return r, redactFaults(r.kind.GroupKind(), errs)
}

func (r *resource) compileBody(manifest map[string]any, names scope, path *field.Path, errs *field.ErrorList) (body mapNode) {
	keepsValues := r.kind.GroupKind() == secretKind && (r.spec.Mode == v1alpha1.ModeCreateOnce || r.spec.Mode == v1alpha1.ModeInitial)
	for _, key := range slices.Sorted(maps.Keys(manifest)) {
		names.random = keepsValues && (key == "data" || key == "stringData")
		body = append(body, names.compileEntry(key, manifest[key], path, errs))
	}
	return body
}

// readManifest returns the manifest, or for a copy one that lacks only the data.
func (r *resource) readManifest() (map[string]any, *field.Path, field.ErrorList) {
	if (r.spec.Manifest == nil) == (r.spec.Copy == nil) {
		return nil, nil, field.ErrorList{field.Required(r.path, "give exactly one of manifest and copy")}
	}
	if r.spec.Copy != nil {
		manifest, errs := r.copyManifest(r.path.Child("copy"))
		return manifest, r.path.Child("copy"), errs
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

func (r *resource) readSelector(given *metav1.LabelSelector, path *field.Path) field.ErrorList {
	var err error
	if r.selector, err = metav1.LabelSelectorAsSelector(given); err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	return nil
}

func readKind(apiVersion, kind string, path *field.Path, errs *field.ErrorList) schema.GroupVersionKind {
	for _, given := range [][2]string{{"apiVersion", apiVersion}, {"kind", kind}} {
		if given[1] == "" {
			*errs = append(*errs, field.Required(path.Child(given[0]), ""))
		} else if strings.Contains(given[1], "${") {
			*errs = append(*errs, field.Invalid(path.Child(given[0]), given[1], "takes no expressions"))
		}
	}
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		*errs = append(*errs, field.Invalid(path.Child("apiVersion"), apiVersion, err.Error()))
	}
	return version.WithKind(kind)
}

// readIdentity reads the kind and the name, and tidies the metadata.
func (r *resource) readIdentity(manifest map[string]any, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	apiVersion, _ := manifest["apiVersion"].(string)
	kind, _ := manifest["kind"].(string)
	r.kind = readKind(apiVersion, kind, path, &errs)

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
	case r.spec.Selector == nil && r.selector == nil && r.name == "":
		errs = append(errs, field.Required(path.Child("name"), "must be a text"))
	case r.name != "" && isConstant(r.name):
		errs = append(errs, checkWith(nameRule(r.kind.GroupKind()), r.name, path.Child("name"))...)
	}
	if r.namespace != "" && isConstant(r.namespace) {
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
	errs = checkEnum(spec.Mode, r.path.Child("mode"), v1alpha1.ModeEnforce, v1alpha1.ModeCreateOnce, v1alpha1.ModeInitial, v1alpha1.ModePatch)
	const notOurs = "a Patch never owns, creates or deletes its target"
	forbid(patch && spec.Adopt, "adopt", notOurs)
	forbid(patch && spec.Recreate, "recreate", notOurs)
	forbid(patch && spec.Prune != nil, "prune", notOurs)
	forbid(patch && spec.Protect, "protect", notOurs)
	forbid(patch && spec.Copy != nil, "copy", "a Patch takes a manifest")
	forbid(patch && r.kind.GroupKind() == secretKind && (manifest["data"] != nil || manifest["stringData"] != nil),
		"manifest", "a Patch cannot set a Secret's data, since what it replaces is kept in a ConfigMap")
	forbid(!patch && spec.Selector != nil, "selector", "only a Patch chooses its targets by selector")
	forbid(!patch && r.kind.GroupKind() == namespaceKind && r.name == "${ns.name}", "mode", "the onboarded Namespace is the tenant's: use Patch")
	forbid(spec.Recreate && spec.Mode == v1alpha1.ModeCreateOnce, "recreate", "a CreateOnce object is never changed")
	const theirs = "an Initial object is the tenant's once it is made"
	initial := spec.Mode == v1alpha1.ModeInitial
	forbid(initial && spec.Protect, "protect", theirs)
	forbid(initial && spec.Recreate, "recreate", theirs)
	forbid(initial && spec.Prune != nil && *spec.Prune, "prune", theirs)
	forbid(spec.Recreate && spec.Prune != nil && !*spec.Prune, "recreate", "with prune: false the object is never deleted")

	if spec.Selector != nil {
		errs = append(errs, r.readSelector(spec.Selector, r.path.Child("selector"))...)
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
