package importer

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// declared is an object that a person has written.
type declared struct {
	manifests.Object
	// scaled means that an autoscaler sets its replicas.
	scaled bool
}

// sift returns each declared object once, and the others by why they are left out. One that names no namespace is in the given one.
func sift(objects []manifests.Object, namespace string) (kept []declared, leftOut map[string][]manifests.Object, err error) {
	scaled := sets.New[string]()
	for _, object := range objects {
		if target, _, _ := unstructured.NestedStringMap(object.Object, "spec", "scaleTargetRef"); object.GetKind() == "HorizontalPodAutoscaler" {
			scaled.Insert(cmp.Or(object.GetNamespace(), namespace) + "/" + target["kind"] + " " + target["name"])
		}
	}
	leftOut = map[string][]manifests.Object{}
	seen := map[string]manifests.Object{}
	for _, object := range objects {
		place := cmp.Or(object.GetNamespace(), namespace) + "/" + title(object)
		key := fmt.Sprint(object.GroupVersionKind().Group, " ", place)
		if why := whyLeftOut(object.Unstructured); why != "" {
			leftOut[why] = append(leftOut[why], object)
		} else if earlier, twice := seen[key]; !twice {
			seen[key], kept = object, append(kept, declared{object, scaled.Has(place)})
		} else if !reflect.DeepEqual(earlier.Object, object.Object) {
			return nil, nil, object.Origin.Errorf("metadata.name", "it comes twice, and differs")
		}
	}
	return kept, leftOut, nil
}

// prepare returns a tidy copy of the object, and a resource for it that lacks the manifest. There is none for an object that every namespace has anyway.
func (d declared) prepare(namespace string) (object *unstructured.Unstructured, res *v1alpha1.Resource, notes []string, err error) {
	if makesOthers(d.Object) || isKyvernos(d.Object) {
		return nil, nil, nil, errors.New("it tells another tool what to do; policies and templates are imported with -f")
	}
	object, res = d.DeepCopy(), &v1alpha1.Resource{Adopt: true}
	kind := object.GroupVersionKind().GroupKind().String()
	if kind == "Job.batch" || object.GetAnnotations()[helmHook] != "" {
		res.Mode, notes = v1alpha1.ModeInitial, []string{"it is made once for each namespace, and never again"}
	}
	notes = append(notes, tidy(object, d.scaled)...)
	if object.GetNamespace() == namespace {
		object.SetNamespace("")
	}
	switch {
	case isToken(object): // Kubernetes fills it, and a copy would hand out one namespace's token
		delete(object.Object, "data")
		delete(object.Object, "stringData")
		object.SetAnnotations(map[string]string{corev1.ServiceAccountNameKey: object.GetAnnotations()[corev1.ServiceAccountNameKey]})
	case isCopied(object):
		return object, res, nil, nil
	case kind == "Namespace" && object.GetName() == namespace:
		delete(object.Object, "spec")
		fallthrough
	case isDefaultAccount(object):
		if isBare(object) {
			return object, nil, nil, nil
		}
		res, notes = &v1alpha1.Resource{Mode: v1alpha1.ModePatch}, append(notes, "every namespace has its own already, so these fields are a Patch of that")
	case res.Mode == "":
		keepClosed(object.Object)
	}
	dropped, err := dropUnknownFields(object.Object)
	return object, res, append(notes, dropped...), err
}

// isCopied reports whether the object holds values that must not be printed.
func isCopied(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().GroupKind().String() == "Secret" && !isToken(object)
}
