package worker

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/render"
)

// ensureInitial makes an object unless the namespace has had it, from whichever Component. With readyWhen it has
// had it only once it was ready. The record comes second, so that a crash cannot lose the object: the next run finds it there.
func (r *Run) ensureInitial(ctx context.Context, o render.Object) (waiting string, err error) {
	key := o.Ref.Key()
	// What a restored part had is in the backup, or was deleted before it.
	had, ready := r.job.Restored, false
	for _, record := range append(r.othersRecords(), r.record) {
		had, ready = had || slices.Contains(record.Initial, key), ready || slices.Contains(record.Ready, key)
	}
	switch {
	case o.Spec.ReadyWhen != "" && !ready:
		waiting, ready, err = r.awaitInitial(ctx, o, had)
	case !had:
		if waiting, err = r.write(ctx, o); waiting != "" {
			_, _, err = r.Inventory.Await(ctx, r.job.Key.Namespace, o.Ref)
		}
	}
	if err != nil {
		return "", err
	}
	if err := r.noteInitial(ctx, key, waiting == "", ready); err != nil || waiting != "" {
		return waiting, err
	}
	r.Inventory.EndWait(o.Ref)
	return "", nil
}

// awaitInitial makes the object whenever it is missing, until it has been ready. One that
// was had, and is gone without having been seen ready, is from before a restore or from before its readyWhen.
func (r *Run) awaitInitial(ctx context.Context, o render.Object, had bool) (waiting string, ready bool, err error) {
	last, exists, err := r.Inventory.Await(ctx, r.job.Key.Namespace, o.Ref)
	if err == nil && last != nil {
		if waiting, err = r.readiness(o, o.Ref, last); waiting == "" {
			return "", err == nil, err
		}
	}
	if err == nil && !had && !exists {
		if waiting, err = r.write(ctx, o); waiting != "" {
			return waiting, false, err
		}
	}
	if err == nil {
		waiting, err = r.await(ctx, o)
	}
	switch gone := apierrors.IsNotFound(err) && !apply.NamespaceGone(err); {
	case gone && had:
		return "", false, nil
	case gone: // the watch is about to tell how it ended
		return "Waiting until " + o.Ref.String() + " is ready", false, nil
	default:
		return waiting, waiting == "" && err == nil, err
	}
}

func (r *Run) noteInitial(ctx context.Context, key string, made, ready bool) error {
	if slices.Contains(r.record.Initial, key) == made && slices.Contains(r.record.Ready, key) == ready {
		return nil
	}
	with := func(keys []string, present bool) []string {
		if present {
			return sets.List(sets.New(keys...).Insert(key))
		}
		return sets.List(sets.New(keys...).Delete(key))
	}
	r.record.Initial, r.record.Ready = with(r.record.Initial, made), with(r.record.Ready, ready)
	return r.records.Save(ctx, r.record)
}

// initialLeftover is a leaving part's memory of its Initial objects, which an heir needs so as not to make them again.
func (r *Run) initialLeftover(ctx context.Context) []leftover {
	if !r.job.Remove || len(r.record.Initial) == 0 {
		return nil
	}
	l := leftover{Loss: core.Loss{Name: "The note that its Initial objects were made"}}
	for _, key := range r.record.Initial {
		for _, n := range r.beside(r.job.Key.Namespace) {
			recorded := slices.Contains(r.records.For(n.key, r.job.Namespace.UID).Initial, key)
			if wanted := n.wants(ctx, render.ParseRef(key)); !recorded && wanted.initial {
				l.awaitHeir(n.key)
			}
		}
	}
	l.remove = func(ctx context.Context) error {
		r.record.Initial, r.record.Ready = nil, nil
		return r.records.Save(ctx, r.record)
	}
	return []leftover{l}
}
