package jobs

import (
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// These do what Velero 1.18 does. test/neighbours runs the real one.

const restoredFrom = harness.Prefix + "restored-from"

// backUp keeps no status, UID or owners, and of a Namespace no managedFields either.
func backUp(s *scenario.Scenario, ref scenario.Ref) *unstructured.Unstructured {
	stored := s.Get(ref)
	saved := stored.DeepCopy()
	delete(saved.Object, "status")
	saved.Object["metadata"] = ref.Object().Object["metadata"]
	saved.SetLabels(stored.GetLabels())
	saved.SetAnnotations(stored.GetAnnotations())
	if ref.Kind != "Namespace" {
		entries := stored.GetManagedFields()
		for i := range entries {
			entries[i].Time = &metav1.Time{Time: time.Now().Add(-time.Hour)} // the age of the backup
		}
		saved.SetManagedFields(entries)
	}
	return saved
}

// backUpAll puts the namespace first.
func backUpAll(s *scenario.Scenario, name string, objects ...scenario.Ref) (saved []*unstructured.Unstructured) {
	for _, ref := range append([]scenario.Ref{scenario.Namespace(name)}, objects...) {
		saved = append(saved, backUp(s, ref))
	}
	return saved
}

// lose backs a namespace and some objects up, and then deletes it.
func lose(s *scenario.Scenario, name string, objects ...scenario.Ref) []*unstructured.Unstructured {
	saved := backUpAll(s, name, objects...)
	s.Delete(scenario.Namespace(name))
	s.WaitGone(scenario.Namespace(name))
	return saved
}

// mapped is a backup as --namespace-mappings brings it: in another namespace, with its annotations as they were.
func mapped(saved []*unstructured.Unstructured, name string) (moved []*unstructured.Unstructured) {
	for _, object := range saved {
		if object = object.DeepCopy(); object.GetKind() == "Namespace" {
			object.SetName(name)
		} else {
			object.SetNamespace(name)
		}
		moved = append(moved, object)
	}
	return moved
}

// restore tries each object once, and then puts its managedFields back. It skips one that exists, but merges a ServiceAccount.
func restore(s *scenario.Scenario, saved ...*unstructured.Unstructured) {
	s.T.Helper()
	for _, object := range saved {
		made, patch := object.DeepCopy(), map[string]any{"metadata": map[string]any{"managedFields": object.GetManagedFields()}}
		made.SetLabels(labels.Merge(made.GetLabels(), labels.Set{"velero.io/restore-name": "test"}))
		err := s.Admin.Create(s.Context(), made, client.FieldOwner("velero"))
		switch {
		case apierrors.IsAlreadyExists(err) && object.GetKind() == "ServiceAccount":
			patch = map[string]any{"metadata": map[string]any{"annotations": object.GetAnnotations()}, "imagePullSecrets": object.Object["imagePullSecrets"]}
		case apierrors.IsAlreadyExists(err), err == nil && object.GetKind() == "Namespace":
			continue
		default:
			s.Must(err)
		}
		body, err := json.Marshal(patch)
		s.Must(err)
		s.Must(client.IgnoreNotFound(s.Admin.Patch(s.Context(), made, client.RawPatch(types.MergePatchType, body), client.FieldOwner("velero"))))
	}
}

func endRestore(s *scenario.Scenario, name string) {
	s.WaitField(scenario.Namespace(name), `.status.conditions[?(@.type=="Onboarded")].type`, "Onboarded")
	s.SetAnnotation(scenario.Namespace(name), harness.RestoringAnnotation, "")
}
