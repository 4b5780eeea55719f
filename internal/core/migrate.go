package core

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// format numbers the way in which marks and records are stored.
const format = "3"

// NeedsMigration reports whether a release with an older format has served a Component, which may be nil.
func NeedsMigration(c *v1alpha1.Component) bool {
	if c == nil || c.Annotations[v1alpha1.AnnotationFormat] != "" {
		return false
	}
	return slices.Contains(c.Finalizers, v1alpha1.FinalizerCleanup) || len(c.Status.Kinds) > 0
}

// Migrated says that all that is stored for a Component is in today's format.
type Migrated struct{ Component string }

func (e Migrated) answer(s *State) *ComponentUpdate {
	return s.update(e.Component, false, func(_ *component, object *v1alpha1.Component) {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, v1alpha1.AnnotationFormat, format)
	})
}
