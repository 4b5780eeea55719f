package ownership

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/render"
)

// needsPruneMark reports whether an object of the kind says "prune" where it does not say "keep".
// Format 1 wrote neither on these, and tied them to their tenant's Namespace.
func needsPruneMark(kind schema.GroupKind) bool {
	return render.HoldsData(kind) && kind.Kind != "PersistentVolumeClaim"
}

// upgrade reads format 1's marks as today's, so that nothing else need know of it. A backup can bring them at any time.
func (o *Object) upgrade(kind schema.GroupKind, applied []string) {
	if needsPruneMark(kind) && !o.Keep && !slices.Contains(applied, "prune") {
		o.Keep, o.Outdated = true, true
	}
}
