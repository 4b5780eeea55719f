package worker

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
)

// leftover is something that the part has, and no longer renders.
type leftover struct {
	core.Loss
	// why says what one that waits is waiting for.
	why string
	// harmless means that an heir has it on record, or that it is a budget's quota that is at zeros or replaced. Then removing it loses nothing, and takes no consent.
	harmless bool
	// patched is the kind of a patch's target.
	patched schema.GroupKind
	remove  func(context.Context) error
}

func (l *leftover) awaitHeir(heir queue.Key) {
	l.Waits, l.Destroys, l.Heir, l.why = true, false, heir, decide.AwaitsHeir(heir.Component)
}

// surveyLosses returns nil if a watch is broken, which Apply then reports.
func (r *Run) surveyLosses(ctx context.Context) *core.Surveyed {
	objects, err := r.objectLeftovers(ctx, &failures{})
	if err != nil {
		return nil
	}
	all := slices.Concat(r.editLeftovers(ctx, r.patching(r.record)), r.callLeftovers(), r.initialLeftover(ctx))
	for _, o := range objects {
		all = append(all, o.leftover)
	}
	survey := &core.Surveyed{Job: r.job.Job, Empties: len(r.objects) == 0}
	for _, l := range all {
		if !l.harmless {
			survey.Losses = append(survey.Losses, l.Loss)
		}
		if !l.harmless && !l.Waits {
			r.surveyed.Insert(l.Name)
		}
	}
	return survey
}

// left gathers what stays after a run.
type left struct {
	sentences, unclaimed []string
	// deferred says that some of it has no consent yet.
	deferred bool
}

// mayGo reports whether a leftover is to be removed now, and else notes why not.
func (r *Run) mayGo(l leftover, rest *left) bool {
	switch {
	case l.harmless, !l.Waits && r.consent.Granted.Has(l.Name):
		return true
	case !l.Waits:
		l.why, rest.deferred = "is to be removed", true
		r.Result.Again = r.Result.Again || !r.surveyed.Has(l.Name)
	case l.Heir != queue.Key{}:
		if r.Result.Lingers = true; l.Heir != r.job.Key && !slices.Contains(r.Result.Heirs, l.Heir) {
			r.Result.Heirs = append(r.Result.Heirs, l.Heir)
		}
	}
	sentence := l.Name + " " + l.why
	rest.sentences = append(rest.sentences, sentence)
	if l.Heir == (queue.Key{}) {
		rest.unclaimed = append(rest.unclaimed, sentence)
	}
	return false
}

// takeAway removes objects first, then patches, then hooks. It adds its own errors to those of the run.
func (r *Run) takeAway(ctx context.Context, patches *patching, failed *failures) {
	rest := &left{}
	defer func() { r.Result.Left, r.Unclaimed = joined(rest.sentences), joined(rest.unclaimed) }()
	// A dry run's record never comes to say that the part has left.
	if kube.DryRunOf(ctx) == nil {
		defer r.records.SetLeaving(r.job.Key, nil)
	}
	kept := r.removeObjects(ctx, failed, rest)
	step := func(do func() error) {
		if len(failed.all) == 0 {
			failed.add(schema.GroupKind{}, do())
		}
	}
	each := func(all []leftover) {
		for _, l := range all {
			// A patch of a role or a binding is a grant.
			stays := len(failed.all) > 0 && (!render.IsRBAC(l.patched) || (failed.lacksOneLike(l.patched) && r.consent.Edited.Has(l.Name)))
			if stays && !l.Waits {
				l.Waits, l.why = true, decide.AwaitsSuccess
			}
			if r.mayGo(l, rest) && !stays {
				failed.add(l.patched, l.remove(ctx))
			}
		}
	}
	step(func() error { return r.records.SetElsewhere(ctx, r.record, r.stillElsewhere(ctx, kept)) })
	each(r.editLeftovers(ctx, patches))
	step(func() error { return patches.undoTheRest(ctx, false) })
	each(r.callLeftovers())
	each(r.initialLeftover(ctx))
	if !r.job.Remove || rest.deferred {
		return
	}
	if r.verdict.Lingers != "" {
		rest.sentences = append(rest.sentences, r.verdict.Lingers)
	}
	step(func() error { return r.closeOtherRecords(ctx, kept) })
	if r.record.External { // it is from before the Component changed sides
		r.record.External = false
		step(func() error { return r.records.Save(ctx, r.record) })
	}
}

func (r *Run) stillElsewhere(ctx context.Context, kept sets.Set[string]) sets.Set[string] {
	return r.followElsewhere(ctx).Union(kept.Intersection(sets.New(r.record.Elsewhere...)))
}

func joined(sentences []string) string {
	return strings.Join(cause.Shortened(slices.Compact(slices.Sorted(slices.Values(sentences)))), "; ")
}

// closeOtherRecords undoes what the records of earlier namespaces of the name tell of, and deletes them but for the objects that are kept.
func (r *Run) closeOtherRecords(ctx context.Context, kept sets.Set[string]) error {
	for _, record := range r.records.Of(r.job.Key) {
		// The tenant's own is for Open to move, which a dry run only pretends.
		if record.UID == r.record.UID || (!r.job.Remove && record.Summary().IsOf(r.job.Tenant())) {
			continue
		}
		if err := r.undoRecord(ctx, record); err != nil {
			return err
		}
		record.External, record.Calls, record.Targets, record.Initial, record.Ready = false, nil, nil, nil, nil
		if record.Elsewhere = sets.List(kept.Intersection(sets.New(record.Elsewhere...))); !r.job.Remove { // Open has moved it
			record.Claim = budget.Claim{}
		}
		if err := r.records.Save(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) undoRecord(ctx context.Context, record *records.Record) error {
	if r.job.Orphan {
		return nil
	}
	if err := r.patching(record).undoTheRest(ctx, true); err != nil {
		return err
	}
	for _, call := range slices.Backward(slices.Clone(record.Calls)) {
		if err := r.hooks.Offboard(ctx, record, call.Hook.Name, hooksOf(&r.job)); err != nil {
			return err
		}
	}
	return nil
}
