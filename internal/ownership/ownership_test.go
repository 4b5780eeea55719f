package ownership

import (
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/internal/render"
)

// Users' objects bear these marks, so every later release must read them, and write them unchanged.
func TestStoredMarksStayTheSame(t *testing.T) {
	const text = `
name: project
namespace: hub
labels: {nsonboard.dev/component: gitops}
annotations:
  nsonboard.dev/owner: gitops/hub/AppProject.argoproj.io/project
  nsonboard.dev/applied: 0123456789abcdef,keep,adopted,shared,for=shop
ownerReferences: [{apiVersion: v1, kind: Namespace, name: shop, uid: u1}]`
	ref := render.Ref{Kind: schema.GroupKind{Group: "argoproj.io", Kind: "AppProject"}, Namespace: "hub", Name: "project"}
	marks := Marks{Component: "gitops", Hash: "0123456789abcdef", For: "shop", Owner: "u1", Keep: true, Adopted: true, Shared: true}
	stored := &metav1.ObjectMeta{}
	if err := yaml.UnmarshalStrict([]byte(text), stored); err != nil {
		t.Fatal(err)
	}

	if got := Read(ref.Kind, stored); got != (Object{Marks: marks, Labelled: true}) {
		t.Errorf("read %+v, want %+v", got, marks)
	}
	written := &metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}
	if marks.Put(ref, written); !reflect.DeepEqual(written, stored) {
		t.Errorf("wrote %+v, want %+v", written, stored)
	}
}
