package ownership

import (
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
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

	if got := Read(ref.Kind, stored); !reflect.DeepEqual(got, Object{Marks: marks}) {
		t.Errorf("read %+v, want %+v", got, marks)
	}
	written := &metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}
	if marks.Put(ref, written); !reflect.DeepEqual(written, stored) {
		t.Errorf("wrote %+v, want %+v", written, stored)
	}
}

// Whatever a tenant writes, what is read is a valid name or none, is small, and reads the same once it is written back.
func FuzzRead(f *testing.F) {
	for _, applied := range []string{"", "x,for=BAD.NAME", "once,keep,prune,adopted,shared,for=a", "for=a", "x,for=a,keep", ",,,", strings.Repeat("a", 999)} {
		f.Add("c", applied, "a")
	}
	f.Add("C/*", "x", strings.Repeat("u", 999))
	f.Fuzz(func(t *testing.T, component, applied, uid string) {
		ref := render.Ref{Kind: schema.GroupKind{Kind: "ConfigMap"}, Namespace: "forger", Name: "it"}
		got := Read(ref.Kind, &metav1.ObjectMeta{
			Namespace: ref.Namespace, Name: ref.Name, Labels: map[string]string{v1alpha1.LabelComponent: component},
			Annotations:     map[string]string{v1alpha1.AnnotationOwner: ownerText(component, ref), annotationApplied: applied},
			OwnerReferences: []metav1.OwnerReference{referenceTo("forger", types.UID(uid))},
			ManagedFields:   []metav1.ManagedFieldsEntry{{Manager: PlainManager, FieldsV1: metav1.NewFieldsV1(applied)}},
		}).Marks
		for _, name := range []string{got.Component, got.For} {
			if name != "" && len(validation.IsDNS1123Label(name)) > 0 {
				t.Errorf("%q is no name", name)
			}
		}
		if len(got.Hash)+len(got.Owner) > maxHash+maxUID {
			t.Errorf("%+v is too large", got)
		}
		if got.Component == "" || strings.HasPrefix(got.Hash, "for=") {
			return
		}
		written := &metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}
		if got.Put(ref, written); Read(ref.Kind, written).Marks != got {
			t.Errorf("%+v reads back as %+v", got, Read(ref.Kind, written).Marks)
		}
	})
}

func TestWhatHoldsDataIsKeptUnlessItsMarkSaysPrune(t *testing.T) {
	for _, c := range []struct {
		kind, applied  string
		keep, outdated bool
	}{
		{"Namespace", "x,for=a", true, true}, {"Namespace", "x,keep,for=a", true, false}, {"Namespace", "x,prune,for=a", false, false},
		{"PersistentVolumeClaim", "x", false, false}, {"ConfigMap", "x", false, false},
	} {
		ref := render.Ref{Kind: schema.GroupKind{Kind: c.kind}, Name: "it"}
		got := Read(ref.Kind, &metav1.ObjectMeta{Name: ref.Name, Annotations: map[string]string{
			v1alpha1.AnnotationOwner: ownerText("c", ref), annotationApplied: c.applied,
		}})
		if got.Keep != c.keep || got.Outdated != c.outdated {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
