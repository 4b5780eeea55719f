// Package apply makes, repairs and removes a Component's own objects.
//
// Every write carries the resourceVersion of the object whose marks were
// checked. So it needs no read first, and never lands on someone else's object.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// conflictTries bounds the reads after a 409.
const conflictTries = 5

// Tenant is the onboarded namespace that a call is made for.
type Tenant struct {
	Name string
	UID  types.UID
	// Orphan is the Component's removal policy.
	Orphan bool
	// Restoring says that a backup may yet bring the namespace's objects.
	Restoring bool
	// Settled says that the part has had this revision and these inputs before.
	// Active says that it had all its objects then.
	Settled, Active bool
	// Recheck says to read even an object that seems intact, since admission may have altered what we wrote.
	Recheck bool
}

// ErrAwaitsRestore is for an object that is not made, since a backup tool would then skip the one with the data.
var ErrAwaitsRestore = errors.New("it is yet to be restored")

// Neighbours answers for the other namespaces and Components.
type Neighbours interface {
	// Claim tells how another namespace renders an object. The hash is empty if
	// it does not, and known is false if that namespace cannot be rendered now.
	Claim(ctx context.Context, namespace string, ref render.Ref) (hash string, known bool)
	// Members returns the namespaces that the Component serves.
	Members() []string
	// Newer reports whether a Component of that name exists and is newer than ours.
	Newer(component string) bool
	// Report tells people of a change.
	Report(ctx context.Context, report Report)
}

// Applier writes one Component's objects.
type Applier struct {
	inventory  *inventory.Inventory
	neighbours Neighbours
	// fields holds, by shape, how many fields an intact object has under our management.
	fieldCounts *lru.Cache
	// fights holds a fight for each object that was lately repaired.
	fights *lru.Cache
}

// New returns an Applier.
func New(objects *inventory.Inventory, neighbours Neighbours) *Applier {
	return &Applier{inventory: objects, neighbours: neighbours, fieldCounts: lru.New(4096), fights: lru.New(16384)}
}

// target is one object that is being worked on.
type target struct {
	*Applier
	tenant Tenant
	ref    render.Ref
	key    mirror.Key
	handle kube.Handle
	mirror *mirror.Mirror[ownership.Object]
	// stored is nil while the object is taken to be absent.
	stored *ownership.Object
	// applied is the API server's answer to our apply, create or recheck, if there was one.
	applied *unstructured.Unstructured
	// report is sent once the work has succeeded.
	report *Report
}

func (a *Applier) target(ctx context.Context, tenant Tenant, ref render.Ref, version string) (*target, error) {
	t := &target{Applier: a, tenant: tenant, ref: ref, key: mirror.Key{Namespace: ref.Namespace, Name: ref.Name}}
	var err error
	if t.mirror, err = a.inventory.Owned(ctx, ref.Kind, tenant.Name); err != nil {
		return nil, err
	}
	t.stored, t.handle = t.mirror.Get(t.key), a.inventory.Client.Handle(ref, version, kube.OwnVerbs)
	if _, simulated := kube.DryRunOf(ctx).Object(ref); simulated {
		err = t.read(ctx)
	}
	return t, err
}

// retrying runs step again, on the object as it is now, whenever it has changed under step.
func (t *target) retrying(ctx context.Context, step func() error) error {
	for try := 1; ; try++ {
		t.report, t.applied = nil, nil
		err := step()
		if err == nil {
			t.sendReport(ctx)
		}
		if !apierrors.IsConflict(err) || try == conflictTries {
			return err
		}
		if err := t.read(ctx); err != nil {
			return err
		}
	}
}

func (t *target) read(ctx context.Context) error {
	live, err := t.handle.GetMetadata(ctx)
	switch {
	case apierrors.IsNotFound(err):
		t.stored = nil
	case err != nil:
		return err
	default:
		t.stored = new(ownership.Read(t.ref.Kind, live))
	}
	return nil
}

// Ensure makes the object be as rendered, and returns it as stored if it has applied or rechecked it.
// Without Recheck, one that is known to be as rendered costs no request.
func (a *Applier) Ensure(ctx context.Context, tenant Tenant, o render.Object) (applied *unstructured.Unstructured, err error) {
	t, err := a.target(ctx, tenant, o.Ref, o.Content.GroupVersionKind().Version)
	if err == nil {
		err = t.retrying(ctx, func() error { return t.converge(ctx, o) })
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Ref, explain(err, o))
	}
	return t.applied, nil
}

func (t *target) converge(ctx context.Context, o render.Object) error {
	if t.stored == nil && t.tenant.Restoring && comesFromBackup(o) {
		if err := t.read(ctx); err != nil || t.stored == nil {
			return cmp.Or(err, ErrAwaitsRestore)
		}
	}
	want, err := t.wantedMarks(ctx, o)
	if err != nil {
		return err
	}
	desired := o.Content.DeepCopy()
	want.Put(o.Ref, desired)
	if t.stored == nil {
		if t.wasLost(o) {
			t.report = &Report{Reason: Repaired, Missing: true}
		}
		return t.createCheaply(ctx, o, desired)
	}
	desired.SetResourceVersion(t.stored.ResourceVersion)
	marked, once := t.stored.Labelled && t.stored.Marks == want, o.Spec.Mode == v1alpha1.ModeCreateOnce
	if reason := t.takeover(o); reason != "" && !marked {
		managed, err := t.managed(ctx, desired)
		if err != nil {
			return err
		}
		t.expectReport(reason, managed, !once)
	}
	switch {
	case once && marked:
	case once:
		err = t.remark(ctx, want, true)
	case marked:
		if err = t.repair(ctx, desired); err == nil && t.applied == nil && t.tenant.Recheck {
			err = t.recheck(ctx, desired)
		}
	default:
		err = t.update(ctx, desired, want.Adopted)
	}
	if fields.OnlyImmutable(err) && recreates(o) {
		return t.recreate(ctx, desired)
	}
	return err
}

// takeover says whether new marks on the stored object are an adoption, a repair, or neither.
func (t *target) takeover(o render.Object) (reason string) {
	switch stored := t.stored; {
	case stored.Tampered, t.inventory.WasOurs(t.tenant.Name, t.ref, stored.UID):
		return Repaired
	case stored.Component != t.inventory.Component:
		return Adopted
	case !stored.Labelled && t.wasLost(o):
		return Repaired
	default:
		return ""
	}
}

func comesFromBackup(o render.Object) bool {
	return o.Spec.Mode == v1alpha1.ModeCreateOnce || slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume"}, o.Ref.Kind.String())
}

// wantedMarks decides whether we may write the object, and with which marks.
func (t *target) wantedMarks(ctx context.Context, o render.Object) (ownership.Marks, error) {
	want := ownership.Marks{Component: t.inventory.Component, For: t.tenant.Name, Protected: o.Spec.Protect}
	var err error
	if want.Hash, err = ownership.HashOf(o); err != nil {
		return want, err
	}
	switch stored := t.stored; {
	case stored == nil:
	case stored.Terminating:
		return want, cause.New(v1alpha1.ReasonConflict, errors.New("it is being deleted, and a finalizer holds it"))
	case stored.Component == want.Component:
		want.Adopted, want.Shared = stored.Adopted, stored.Shared
		if stored.For != t.tenant.Name && stored.Labelled {
			if err := t.share(ctx, &want); err != nil {
				return want, err
			}
		}
	case stored.Tampered, stored.Component == "" && t.inventory.WasOurs(t.tenant.Name, t.ref, stored.UID):
		want.Adopted = o.Spec.Adopt // we no longer know, so err towards keeping it
	case stored.Component != "" && (!o.Spec.Adopt || t.neighbours.Newer(stored.Component)):
		return want, cause.New(v1alpha1.ReasonConflict, fmt.Errorf("it belongs to Component %s; a newer Component can take it over with adopt: true", stored.Component))
	case !o.Spec.Adopt:
		return want, cause.New(v1alpha1.ReasonConflict, errors.New("it already exists and is someone else's; delete it, or set adopt: true to take it over"))
	default:
		want.Adopted = true
	}

	want.Keep = ownership.Keeps(o, want.Adopted)
	if stored := t.stored; ownership.NeedsPruneMark(t.ref.Kind) {
		want.Prune = !want.Keep
		// An upgrade changes no object, so one that the first release made gets its mark with the next edit.
		if stored != nil && t.tenant.Settled && stored.Labelled && !stored.Keep && !stored.Prune {
			want.Keep, want.Prune = false, false
		}
	}
	mustOutlive := t.ref.Namespace != t.tenant.Name && (want.Keep || t.tenant.Orphan)
	if !want.Shared && !mustOutlive {
		want.Owner = t.tenant.UID
	}
	return want, nil
}

// share joins an object that another namespace answers for, or takes it over if that one has let go.
func (t *target) share(ctx context.Context, want *ownership.Marks) error {
	theirs, known := t.neighbours.Claim(ctx, t.stored.For, t.ref)
	if !known {
		theirs = t.stored.Hash
	}
	switch theirs {
	case "":
	case want.Hash:
		want.For, want.Shared = t.stored.For, true
	default:
		return RenderedOtherwise(t.stored.For)
	}
	return nil
}

// RenderedOtherwise is the error for an object that another namespace has, and wants with other content.
func RenderedOtherwise(namespace string) error {
	return cause.New(v1alpha1.ReasonConflict, fmt.Errorf("namespace %s renders it differently, and had it first", namespace))
}

// remark changes only the marks.
func (t *target) remark(ctx context.Context, marks ownership.Marks, labelled bool) error {
	live, err := t.handle.GetMetadata(ctx) // for its other owners
	if err != nil {
		return err
	}
	live.SetResourceVersion(t.stored.ResourceVersion)
	return t.mirror.Write(t.key, func() (metav1.Object, error) {
		return t.handle.Patch(ctx, types.MergePatchType, marks.Patch(t.ref, live, labelled), metav1.PatchOptions{FieldManager: ownership.FieldManager})
	})
}
