// Package apply carries out what package decide says about a Component's own objects.
//
// Every write carries the resourceVersion of the object that was decided on.
// So it needs no read first, and never lands on someone else's object.
package apply

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
)

// conflictTries bounds the reads after a 409.
const conflictTries = 5

// Applier writes one Component's objects.
type Applier struct {
	inventory *inventory.Inventory
	records   *records.Store
	// harmless holds each deviation that the API server itself has been seen to cause, and each alteration of a write of ours.
	harmless *lru.Cache
	// fights holds a fight for each object that was lately repaired.
	fights *lru.Cache
}

// New returns an Applier.
func New(objects *inventory.Inventory, store *records.Store) *Applier {
	return &Applier{inventory: objects, records: store, harmless: lru.New(4096), fights: lru.New(16384)}
}

// Request is a Case, less what follows from the stored object.
type Request struct {
	decide.Case
	// Settled says that the part has had this revision and these inputs before.
	// Unproven and Edited are as in its core.Job.
	Settled, Unproven, Edited bool
	// Verdict is set for the quota that counts in a budget.
	Verdict *budget.Verdict
	// HolderOf tells how the part in an object's marks stands to it.
	HolderOf func(*ownership.Object) *decide.Holder
}

// Outcome is what has become of an object.
type Outcome struct {
	Action decide.Action
	// Why says what a Wait is for, and follows the object's name.
	Why string
	// Altered holds the paths that admission keeps from being as rendered.
	Altered []string
	// Report can come with an error too.
	Report *Report
}

// object is one that is being worked on.
type object struct {
	*Applier
	Request
	Outcome
	key    mirror.Key
	handle kube.Handle
	mirror *mirror.Mirror[ownership.Object]

	rendered render.Object
	// manifest is the rendered one with our marks.
	manifest *unstructured.Unstructured
	// shared is set once that has been given entries of the platform's.
	shared bool
	// whole is the stored object, if it has been read. Written is the API server's answer to our write, and answer its summary.
	whole   *unstructured.Unstructured
	written client.Object
	answer  *ownership.Object
}

func (a *Applier) open(ctx context.Context, request Request, version string) (o *object, err error) {
	ref := request.Ref
	o = &object{Applier: a, Request: request, key: mirror.Key{Namespace: ref.Namespace, Name: ref.Name}}
	if o.mirror, err = a.inventory.Owned(ctx, ref.Kind, request.Namespace); err != nil {
		return o, err
	}
	o.Stored, o.handle = o.mirror.Get(o.key), a.inventory.Client.Handle(ref, version, kube.OwnVerbs)
	if o.Stored == nil && o.Desired != nil {
		o.Stored = a.inventory.Anothers(request.Namespace, ref)
	}
	if _, simulated := kube.DryRunOf(ctx).Object(ref); simulated {
		err = o.read(ctx)
	}
	return o, err
}

// Ensure makes an object be as rendered. One that is known to be so costs no request.
func (a *Applier) Ensure(ctx context.Context, request Request, rendered render.Object) (outcome Outcome, err error) {
	request.Ref = rendered.Ref
	if request.Desired, err = decide.DesiredOf(rendered, request.Namespace); err == nil {
		err = request.Desired.AddOrigin(rendered, request.Part)
	}
	if err != nil {
		return outcome, err
	}
	o, err := a.open(ctx, request, rendered.Content.GroupVersionKind().Version)
	// No watch shows an Initial or a restored object, and an apply onto one can be refused before it is found to be stale.
	if o.rendered = rendered; err == nil && o.Stored == nil && (!rendered.Owned() || o.decide().Action == decide.Wait) {
		err = o.read(ctx)
	}
	if err == nil {
		err = o.converge(ctx)
	}
	return o.Outcome, explain(err, rendered)
}

// Foresee tells what Remove would do to an object as the watch shows it.
func (a *Applier) Foresee(request Request) decide.Decision {
	return (&object{Applier: a, Request: request}).decide()
}

// Remove lets go of an object that the part no longer renders.
func (a *Applier) Remove(ctx context.Context, request Request) (Outcome, error) {
	o, err := a.open(ctx, request, "")
	if err == nil {
		err = o.converge(ctx)
	}
	return o.Outcome, err
}

// Remark gives an object other marks, unless it has changed since it was seen.
func (a *Applier) Remark(ctx context.Context, ref render.Ref, seen *ownership.Object, marks ownership.Marks) error {
	o, err := a.open(ctx, Request{Case: decide.Case{Part: decide.Part{Namespace: marks.For}, Ref: ref}}, "")
	if err != nil {
		return err
	}
	o.Stored = seen
	return o.remark(ctx, marks)
}

// Reclaim puts back the marks of an object that has left the watch, if they are all that has gone.
func (a *Applier) Reclaim(ctx context.Context, ref render.Ref, was *ownership.Object) error {
	if a.inventory.Anothers(was.For, ref) != nil {
		return nil
	}
	o, err := a.open(ctx, Request{Case: decide.Case{Part: decide.Part{Namespace: was.For}, Ref: ref}}, "")
	if err != nil || o.Stored != nil {
		return err
	}
	if err := o.read(ctx); err != nil || o.Stored == nil || o.Stored.UID != was.UID || cmp.Or(o.Stored.Component, was.Component) != was.Component {
		return err
	}
	return o.remark(ctx, was.Marks)
}

// converge decides and acts, and does so again whenever the object has changed in between.
func (o *object) converge(ctx context.Context) error {
	for try := 1; ; try++ {
		o.Outcome, o.written, o.Intact, o.Immutable, o.Frozen = Outcome{}, nil, false, false, false
		err := o.rehome(ctx)
		if err == nil && o.Verdict != nil {
			err = o.actInBudget(ctx)
		} else if err == nil {
			err = o.act(ctx, o.decide())
		}
		if !apierrors.IsConflict(err) || try == conflictTries {
			return err
		}
		if o.Stored == nil { // it may be another Component's, whose watch has yet to show it
			o.inventory.Follow(o.Namespace, o.Ref)
		}
		if err := o.read(ctx); err != nil {
			return err
		}
	}
}

func (o *object) decide() decide.Decision {
	c, lost := o.Case, o.inventory.Lost(o.Namespace)[o.Ref]
	c.Lost = c.Lost || lost != nil
	if c.Stored == nil {
		return decide.Object(c)
	}
	c.WasOurs = lost != nil && c.Stored.UID == lost.UID
	if c.Stored.For != c.Namespace || (c.Stored.Shared && c.Desired == nil) {
		c.Sharer = o.records.Sharer(queue.Key{Component: c.Component, Namespace: c.Namespace}, c.Ref, c.Stored.For)
	}
	if c.Desired != nil && c.Stored.Watched() &&
		(c.Stored.Component != c.Component || (c.Stored.For != c.Namespace && c.Stored.Hash != c.Desired.Hash)) {
		c.Holder = o.HolderOf(c.Stored)
	}
	return decide.Object(c)
}

func (o *object) act(ctx context.Context, d decide.Decision) error {
	if o.Action, o.Why = d.Action, d.Why; o.Desired != nil {
		o.manifest = o.rendered.Content.DeepCopy()
		d.Marks.Put(o.Ref, o.manifest)
	}
	if d.Drain {
		return o.drain(ctx, d.Marks)
	}
	report, err := o.reportOf(ctx, d)
	if err != nil {
		return err
	}
	switch d.Action {
	case decide.Leave, decide.Wait, decide.Conflict:
		return cmp.Or(o.linger(ctx, d), d.Err)
	case decide.Create:
		err = o.create(ctx, d.Marks)
	case decide.Delete:
		return o.prune(ctx, report)
	case decide.Release, decide.HandOver, decide.Update, decide.Adopt, decide.Recreate:
		switch {
		case o.Desired == nil || !d.Marks.Enforced():
			err = o.remark(ctx, d.Marks)
		case d.Marks == o.Stored.Marks:
			return o.repair(ctx)
		default:
			err = o.orRevoke(ctx, o.orRecreate(ctx, o.update(ctx, d.Marks)))
		}
	}
	if err == nil {
		o.setReport(report)
	}
	return err
}

// read goes by the API server, in place of the watch.
func (o *object) read(ctx context.Context) (err error) {
	o.whole, err = o.handle.Get(ctx)
	switch {
	case apierrors.IsNotFound(err):
		o.Stored = nil
	case err != nil:
		return err
	default:
		o.Stored = new(fields.Summarize(o.Ref.Kind, o.whole))
	}
	return nil
}

// readWhole makes sure of having all of the very object that was decided on.
func (o *object) readWhole(ctx context.Context) (err error) {
	current := func() bool { return o.whole != nil && o.whole.GetResourceVersion() == o.Stored.ResourceVersion }
	if !current() {
		o.whole, err = o.handle.Get(ctx)
	}
	if apierrors.IsNotFound(err) || (err == nil && !current()) {
		return o.changedMeanwhile(errors.New("it keeps changing"))
	}
	return err
}

func (o *object) changedMeanwhile(err error) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: o.Ref.Kind.Kind}, o.Ref.Name, err)
}

func (o *object) managed(ctx context.Context) (*fields.Managed, error) {
	if err := o.readWhole(ctx); err != nil {
		return nil, err
	}
	o.shared = fields.KeepPlatformEntries(o.manifest, o.whole) || o.shared
	return o.compare(o.whole, o.manifest)
}

func (o *object) compare(stored, manifest *unstructured.Unstructured) (*fields.Managed, error) {
	managed, err := fields.Read(stored, manifest)
	if err == nil {
		managed.Schema, err = o.inventory.Client.Schema(manifest.GroupVersionKind())
	}
	return managed, err
}
