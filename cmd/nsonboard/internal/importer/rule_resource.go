package importer

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// resource lacks its when and forEach, which depend on the other rules of its Component.
type resource struct {
	v1alpha1.Resource
	condition expr.Value
	list      *expr.Value
	// needs is what its object needs of a namespace.
	needs []expr.Value

	kind            string
	name, namespace expr.Value
	// overwrites means that it takes the place of an earlier one of the same name.
	overwrites bool
}

// addManifest takes the manifest of a resource that has its name and namespace.
func (r *rule) addManifest(res resource, manifest map[string]any) error {
	object := unstructured.Unstructured{Object: manifest}
	kind := object.GroupVersionKind()
	given, ok := manifest["metadata"].(map[string]any)
	if !ok && manifest["metadata"] != nil {
		return errors.New("metadata is translated only if it is written out")
	}
	metadata := map[string]any{"name": res.name.Interpolated()}
	for _, key := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		metadata[key] = given[key]
	}
	manifest["metadata"], res.kind = metadata, kind.Kind
	dropFields(manifest, "", func(path string, value any) bool { return value == nil || path == "status" })
	switch namespace := res.namespace.Interpolated(); {
	case render.ClusterScoped(kind.GroupKind()):
		res.namespace = expr.Constant("")
	case namespace == "" && scheme.Scheme.Recognizes(kind):
		return errors.New("the namespace is missing")
	case namespace != "" && namespace != ownNamespace:
		metadata["namespace"] = namespace
	}
	if metadata["labels"] == nsLabels.Template() || metadata["annotations"] == nsAnnotations.Template() {
		return errors.New("a namespace's labels or annotations as a whole include nsonboard's own; name the keys")
	}
	notes, err := dropUnknownFields(manifest)
	if err != nil {
		return err
	}
	if kind.GroupKind().String() == "Secret" {
		notes = append(notes, "as in the policy, the Secret's values stand in the manifest. A copy would keep them out")
	}
	if r.synchronized {
		keepClosed(manifest)
		notes = append(notes, "Kyverno also takes away the fields that others add. Here only the manifest's own are put back")
	}
	if res.Prune = new(true); render.HoldsData(kind.GroupKind()) {
		if res.Prune = nil; r.synchronized {
			notes = append(notes, "Kyverno may delete the "+kind.Kind+". It holds data, so here it is never deleted")
		}
	}
	for _, note := range notes {
		r.differs(note)
	}
	res.Manifest = encode(manifest)
	r.add(res)
	return nil
}

// addCopy takes a source with a name, or with a selector.
func (r *rule) addCopy(res resource, source *v1alpha1.Copy) error {
	if source.Kind != "Secret" && source.Kind != "ConfigMap" {
		return fmt.Errorf("only a Secret or a ConfigMap can be copied, and no %s; write the object out", source.Kind)
	}
	if res.namespace.Interpolated() != ownNamespace {
		return errors.New("a clone is translated only into the namespace that triggers it")
	}
	r.differs("a clone carries its source's labels and annotations. A copy has only those that are given here")
	if source.Selector != nil {
		source.Labels, res.name = source.Selector.MatchLabels, expr.Text("source")
	} else {
		r.differs("without its source, a copy stays as it is, and the part fails and makes nothing")
	}
	if name := res.name.Interpolated(); source.Selector == nil && name != source.Name {
		source.As = name
	}
	res.Copy, res.kind, res.Prune = source, source.Kind, new(true)
	r.add(res)
	return nil
}

func (r *rule) add(res resource) {
	if res.Adopt = true; !r.synchronized {
		res.Mode, res.Prune = v1alpha1.ModeInitial, nil
	}
	r.resources = append(r.resources, res)
}

func (res *resource) passOver() {
	res.condition = expr.All(res.condition.Lenient(), expr.All(res.needs...))
	if res.list != nil {
		res.list = new(res.list.Default(expr.Constant([]any{})))
	}
}

func (res resource) isMany() bool {
	return res.list != nil || res.Copy != nil && res.Copy.Selector != nil
}

// varies reports whether a namespace can lose the object while the rule is still for it.
func (res resource) varies() bool {
	return res.isMany() || !res.condition.Is(true) || strings.Contains(strings.ReplaceAll(res.title(), ownNamespace, ""), "${")
}

func (res resource) title() string {
	if res.Copy != nil && res.Copy.Selector != nil {
		return fmt.Sprintf("the copies of each %s in %s with %s", res.kind, res.Copy.Namespace, metav1.FormatLabelSelector(res.Copy.Selector))
	}
	place := strings.TrimPrefix(cmp.Or(res.namespace.Interpolated(), ownNamespace)+"/", ownNamespace+"/")
	return res.kind + " " + place + res.name.Interpolated()
}
