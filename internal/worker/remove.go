package worker

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
)

// leftObject is an object that the part has, and no longer renders.
type leftObject struct {
	leftover
	request apply.Request
}

// reclaim keeps an object from staying for good by losing its marks. One that is rendered gets them back with its repair.
func (r *Run) reclaim(ctx context.Context) {
	for ref, was := range r.Inventory.Lost(r.job.Key.Namespace) {
		if (r.job.Gone && ref.Namespace == was.For) || slices.ContainsFunc(r.objects, func(o render.Object) bool { return o.Ref == ref && o.Owned() && !r.unanswered }) {
			continue
		}
		if err := r.applier.Reclaim(ctx, ref, was); err != nil && !kindGone(err) {
			r.failed.add(ref.Kind, fmt.Errorf("put back the marks of %s: %w", ref, err))
		} else {
			r.Inventory.ForgetLost(ref, was)
		}
	}
}

// removeObjects returns the keys of those that are still there.
func (r *Run) removeObjects(ctx context.Context, failed *failures, rest *left) (kept sets.Set[string]) {
	all, err := r.objectLeftovers(ctx, failed)
	if len(failed.all) == 0 { // or else it is as a rule one of those
		failed.add(schema.GroupKind{}, err)
	}
	var going []render.Ref
	for _, o := range all {
		if !o.Waits && (o.harmless || r.consent.Granted.Has(o.Name)) {
			going = append(going, o.request.Ref)
		}
	}
	r.records.SetLeaving(r.job.Key, going)
	kept = sets.New[string]()
	for _, o := range slices.Backward(all) {
		ref := o.request.Ref
		// Even one that waits may have rights to lose.
		if kept.Insert(ref.Key()); (o.Waits || slices.Contains(going, ref)) && !failed.gaveUp(ref.Kind) {
			outcome, err := r.applier.Remove(ctx, o.request)
			if r.note(ref, outcome); err != nil && !kindGone(err) {
				failed.add(ref.Kind, fmt.Errorf("remove %s: %w", ref, err))
				continue
			}
			if o.Waits, o.why = outcome.Action == decide.Wait, outcome.Why; !o.Waits {
				kept.Delete(ref.Key())
				continue
			}
		}
		r.mayGo(o.leftover, rest)
	}
	return kept
}

func (r *Run) objectLeftovers(ctx context.Context, failed *failures) (all []leftObject, err error) {
	refs, err := r.unrendered(ctx)
	if err != nil || len(refs) == 0 {
		return nil, err
	}
	prune := r.pruneSettings(ctx, r.job)
	for _, ref := range refs {
		o := leftObject{leftover{Loss: core.Loss{Name: ref.String()}}, r.request(ctx, ref)}
		if o.request.Stored, err = r.stored(ctx, r.job, ref); kindGone(err) || (err == nil && o.request.Stored == nil) {
			continue
		}
		if err == nil {
			o.request.Prune, o.request.Failing = prune(ref), len(failed.all) > 0
			// After a restart the core no longer knows of the edit, but the revision may show it.
			o.request.Unreplaced = failed.lacksOneLike(ref.Kind) && (r.consent.Edited.Has(o.Name) || !r.job.Revision.MayMake(ref))
			o.request.AwaitsQuota = o.request.Stored.Quota != nil && r.awaitsQuota(ctx)
			err = r.findClaims(ctx, &o)
		}
		if err != nil {
			return nil, fmt.Errorf("see what is to become of %s: %w", ref, err)
		}
		d := r.applier.Foresee(o.request)
		o.Waits, o.why, o.Destroys = d.Action == decide.Wait, d.Why, d.Action == decide.Delete
		o.harmless = !o.Waits && o.request.Stored.Quota != nil && (o.request.Stored.Hash == ownership.HashDrained || render.AskIn(r.objects) != nil)
		if o.ByData = !r.job.Remove && r.job.Revision.FollowsData(ref, o.request.Stored.Copy); !o.Waits || o.request.Stored.Terminating {
			o.Heir, o.Seen = queue.Key{}, ""
		} else if o.request.Heir != "" {
			r.Heirs[ref] = o.request.Heir
		}
		if d.Action != decide.Leave || o.request.Stored.Shared {
			all = append(all, o)
		}
	}
	return all, nil
}

// findClaims fills in who else has a use for an object.
func (r *Run) findClaims(ctx context.Context, o *leftObject) (err error) {
	job, c := r.job, &o.request.Case
	// An object that is still rendered is now patched or Initial, and so someone else's to keep.
	c.Needed = (job.Remove && job.Orphan) || slices.ContainsFunc(r.objects, func(other render.Object) bool { return other.Ref == c.Ref })
	namespaces := []string{job.Key.Namespace}
	if c.Ref.Namespace != job.Key.Namespace || c.Stored.Shared {
		namespaces = slices.Concat(namespaces, []string{c.Ref.Namespace}, r.records.Wanting(job.Key, c.Ref))
	}
	// A tenant can make a Component fail, and must not keep their access that way.
	urgent := decide.IsGrant(c.Ref, c.Stored.Marks) && (job.Relabelled || (!job.Remove && job.Revision.MayMake(c.Ref)))
	for _, namespace := range namespaces {
		for _, n := range r.beside(namespace) {
			wanted := n.wants(ctx, c.Ref)
			if c.Needed = c.Needed || wanted.initial; c.Heir == "" && (wanted.surely || (wanted.perhaps && !urgent)) {
				c.Heir, o.Heir, o.Seen = n.key.Component, n.key, fmt.Sprint(wanted.hash, c.Stored.Fingerprint)
			}
		}
	}
	if !c.Needed {
		c.Needed, err = r.isSource(ctx, c.Ref)
	}
	return err
}

// unrendered returns the objects that the part may have, and does not own any more.
// A watch that is not in sync is an error, never an empty list.
func (r *Run) unrendered(ctx context.Context) ([]render.Ref, error) {
	namespace := r.job.Key.Namespace
	if r.job.Gone && r.Inventory.PerNamespace {
		return nil, nil
	}
	if err := r.watchRecorded(ctx, r.job.Kinds, namespace); err != nil {
		return nil, fmt.Errorf("look for objects to remove: %w", err)
	}
	refs := r.Inventory.Inside(namespace)
	for _, record := range r.records.Of(r.job.Key) {
		for _, key := range record.Elsewhere {
			if ref := render.ParseRef(key); !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	owned := make(map[render.Ref]bool, len(r.objects))
	for _, o := range r.objects {
		owned[o.Ref] = o.Owned()
	}
	return slices.DeleteFunc(refs, func(ref render.Ref) bool {
		return owned[ref] || (r.job.Gone && ref.Namespace == namespace) ||
			slices.ContainsFunc(r.objects, func(o render.Object) bool { return o.Ref != ref && o.MayBe(ref) })
	}), nil
}

// watchRecorded waits until each kind is watched for a namespace, or is gone from the cluster.
func (w *Worker) watchRecorded(ctx context.Context, kinds []schema.GroupKind, namespace string) error {
	for _, kind := range kinds {
		if _, err := w.Inventory.Owned(ctx, kind, namespace); err != nil && !kindGone(err) {
			return err
		}
	}
	return nil
}

// isSource reports whether some Component copies an object, so that it must stay.
func (r *Run) isSource(ctx context.Context, ref render.Ref) (bool, error) {
	var sources []render.Source
	for _, n := range r.in(r.job.Key.Namespace) {
		if n.Component.DeletionTimestamp == nil {
			sources = append(sources, n.Sources...)
		}
	}
	var set labels.Set
	if slices.ContainsFunc(sources, func(from render.Source) bool { return from.Ref == render.Ref{Kind: ref.Kind, Namespace: ref.Namespace} }) {
		stored, err := r.Inventory.Client.Handle(ref, "v1", kube.OwnVerbs).Get(ctx)
		if err != nil {
			return false, client.IgnoreNotFound(err)
		}
		set = stored.GetLabels()
	}
	return slices.ContainsFunc(sources, func(from render.Source) bool { return from.Matches(ref, set) }), nil
}
