package worker

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// failures gathers the errors of a part's objects.
type failures struct {
	all cause.ListError
	// troubled holds the kinds whose next object would only wait or fail as well.
	troubled []schema.GroupKind
	// missing holds the kinds of those that are not there.
	missing []schema.GroupKind
}

func (f *failures) add(kind schema.GroupKind, err error) {
	if err == nil {
		return
	}
	f.all = append(f.all, err)
	reason := cause.Reason(err)
	if reason == v1alpha1.ReasonTimeout || (reason == v1alpha1.ReasonAPIUnavailable && len(f.all) >= cause.Shown) {
		f.troubled = append(f.troubled, kind)
	}
}

func (f *failures) gaveUp(kind schema.GroupKind) bool { return slices.Contains(f.troubled, kind) }

// lacksOneLike reports whether something is missing that could stand in for an object of a kind.
func (f *failures) lacksOneLike(kind schema.GroupKind) bool {
	return slices.ContainsFunc(f.missing, func(other schema.GroupKind) bool {
		return other == kind || (render.IsRBAC(other) && render.IsRBAC(kind))
	})
}
