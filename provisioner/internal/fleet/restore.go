package fleet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
)

// restoreTime is how long a backup has to bring a restored namespace's objects.
const restoreTime = time.Hour

// justRestored reports whether the namespace has a past but no status. We write the two together.
func (ns *namespace) justRestored() bool {
	return ns.stored.Annotations[v1alpha1.AnnotationParts] != "" &&
		!slices.ContainsFunc(ns.stored.Status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == v1alpha1.ConditionOnboarded })
}

func (ns *namespace) restoring() bool {
	return ns.enabled && (ns.stored.Annotations[v1alpha1.AnnotationRestoring] != "" || ns.justRestored())
}

// restoringUntil returns what the restoring annotation should be. A value that is no time stays until someone removes it.
func (ns *namespace) restoringUntil(now time.Time) string {
	if !ns.restoring() {
		return ""
	}
	if ns.justRestored() {
		return now.Add(restoreTime).UTC().Format(time.RFC3339)
	}
	stored := ns.stored.Annotations[v1alpha1.AnnotationRestoring]
	if until, err := time.Parse(time.RFC3339, stored); err == nil && until.Before(now) {
		return ""
	}
	return stored
}

func (ns *namespace) tenant() records.Tenant { return records.TenantOf(ns.inputs(), ns.restoring()) }

// awaitsNamespace reports whether a backup has brought the part's record, and may yet bring its namespace.
func (p *part) awaitsNamespace() bool {
	c := p.component
	return p.namespace.stored == nil && c.object.DeletionTimestamp == nil && !c.orphans() &&
		slices.ContainsFunc(c.records.Of(p.key()), (*records.Record).AwaitsNamespace) &&
		!removals.Approved(c.object.Annotations[v1alpha1.AnnotationApproveRemovals], time.Now())
}
