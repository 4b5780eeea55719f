package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// restoreTime is how long a backup has to bring a restored namespace's objects.
const restoreTime = time.Hour

// justCreated reports whether the namespace has yet to get its first status. Any marks that we write with it come from elsewhere.
func (ns *namespace) justCreated() bool { return !ns.hasCondition("", v1alpha1.ConditionOnboarded) }

func (ns *namespace) justRestored() bool {
	return ns.annotation(v1alpha1.AnnotationParts) != "" && ns.justCreated()
}

func (ns *namespace) restoring() bool {
	return ns.enabled && (ns.annotation(v1alpha1.AnnotationRestoring) != "" || ns.justRestored())
}

// findOriginal sets the formerName. A backup from an earlier release does not say it, but the original may still have the same onboarding ID.
func (s *State) findOriginal(ns *namespace) {
	id := ns.annotation(v1alpha1.AnnotationOnboardingID)
	if ns.formerName = ns.annotation(v1alpha1.AnnotationOnboardedAs); ns.formerName != "" || id == "" || !ns.justRestored() {
		return
	}
	for _, other := range s.namespaces {
		if !other.justCreated() && other.annotation(v1alpha1.AnnotationOnboardingID) == id {
			ns.formerName = other.name
		}
	}
}

// origin returns the name that the namespace had in the backup that it has come from, if it has.
func (ns *namespace) origin() string {
	if ns.justRestored() {
		return cmp.Or(ns.formerName, ns.name)
	}
	if origin := ns.annotation(v1alpha1.AnnotationRestoredFrom); origin != "" || !ns.restoring() {
		return origin
	}
	return ns.name
}

// cloneStamp is what makes a namespace that was restored under another name a new tenant. It is the same after a crash.
func (ns *namespace) cloneStamp() map[string]string {
	if ns.formerName == "" || ns.formerName == ns.name || !ns.justCreated() {
		return nil
	}
	return map[string]string{
		v1alpha1.AnnotationOnboardingID: string(ns.stored.UID),
		v1alpha1.AnnotationRequestedAt:  ns.stored.CreationTimestamp.UTC().Format(time.RFC3339),
	}
}

// restoreMarks returns the annotations that the namespace should have about backups. The origin outlasts the restore,
// since a part that waits for another may have its first run only afterwards.
func (ns *namespace) restoreMarks(phase v1alpha1.Phase, now time.Time) map[string]string {
	until, name, origin := ns.restoringUntil(now), ns.name, ns.origin()
	if phase == "" {
		name, origin = "", ""
	} else if phase == v1alpha1.PhaseActive && until == "" && !ns.needsSearch() {
		origin = ""
	}
	notes := nsmeta.Notes{}
	for _, p := range ns.parts {
		for _, record := range p.records() {
			if record.Note != nil && record.UID == string(ns.stored.UID) {
				notes[p.component.name] = record.Note
			}
		}
	}
	if origin != "" {
		maps.Copy(notes, ns.unclaimed)
	}
	return map[string]string{
		v1alpha1.AnnotationRestoring: until, v1alpha1.AnnotationOnboardedAs: name, v1alpha1.AnnotationRestoredFrom: origin, v1alpha1.AnnotationPatched: notes.String(),
	}
}

// restoringUntil returns what the restoring annotation should be. A value that is no time stays until someone removes it.
func (ns *namespace) restoringUntil(now time.Time) string {
	if !ns.restoring() {
		return ""
	}
	if ns.justRestored() {
		return now.Add(restoreTime).UTC().Format(time.RFC3339)
	}
	stored := ns.annotation(v1alpha1.AnnotationRestoring)
	if until, err := time.Parse(time.RFC3339, stored); err == nil && until.Before(now) {
		return ""
	}
	return stored
}

// awaitsNamespace reports whether a backup has brought the part's record, and may yet bring its namespace.
func (p *part) awaitsNamespace() bool {
	c := p.component
	if p.namespace.stored != nil || c.orphans() || !slices.ContainsFunc(p.records(), func(r Record) bool { return r.AwaitsNamespace }) {
		return false
	}
	p.givenUp = p.givenUp || c.guard.UseApproval(c.now)
	return !p.givenUp
}
