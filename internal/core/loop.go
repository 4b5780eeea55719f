package core

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// freePatches is how often one Component may patch a Namespace before that has settled, beside once for each part there.
	freePatches = 8
	// loopPause is the time between two steps of a loop.
	loopPause = 15 * time.Second
)

// loop follows the patches of a Namespace that has yet to settle. Its labels and annotations decide
// what the parts do, so Components that patch them can drive each other round for ever.
type loop struct {
	patches map[string]int
	// version is the Namespace's after the latest patch.
	version uint64
	// pausedUntil is set once there have been too many.
	pausedUntil time.Time
}

func (p *part) notePatch(resourceVersion string) {
	c, ns := p.component, p.namespace
	version, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil { // there was no patch
		return
	}
	if ns.loop == nil {
		ns.loop = &loop{patches: map[string]int{}}
	}
	l := ns.loop
	l.version = max(l.version, version)
	if l.patches[c.name]++; l.patches[c.name] > freePatches+len(ns.parts) {
		l.pausedUntil = c.now.Add(loopPause)
	}
}

func (ns *namespace) endLoopIfSettled() {
	if ns.loop == nil || ns.anyPart((*part).isBusy) {
		return
	}
	if ns.stored != nil {
		if seen, err := strconv.ParseUint(ns.stored.ResourceVersion, 10, 64); err == nil && seen < ns.loop.version {
			return // the watch has yet to show the last patch
		}
	}
	ns.loop = nil
}

// waitOutLoop fails a part that is in a loop, and postpones its run.
func (p *part) waitOutLoop() bool {
	c, l := p.component, p.namespace.loop
	if l == nil || !c.now.Before(l.pausedUntil) || l.patches[c.name] == 0 {
		return false
	}
	message := "The labels or annotations of the Namespace never settle: the patches of Components " +
		strings.Join(slices.Sorted(maps.Keys(l.patches)), " and ") + " keep changing what their selectors or parameters read"
	if p.status.Message != message {
		c.emit(Log{Key: p.key(), Warning: true, Message: "Part failed", Reason: v1alpha1.ReasonConflict, Error: message})
		c.emit(CountFailure{Component: c.name, Reason: v1alpha1.ReasonConflict})
	}
	p.showFailure(v1alpha1.ReasonConflict, message)
	p.postpone(l.pausedUntil)
	return true
}
