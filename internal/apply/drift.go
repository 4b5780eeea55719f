package apply

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/ownership"
)

// repair is for an object with the right marks. It puts back the values that someone has changed, unless that is a fight.
func (o *object) repair(ctx context.Context) (err error) {
	if o.Intact, err = o.intact(ctx); err != nil {
		return err
	}
	cached, _ := o.fights.Get(o.Ref)
	f, _ := cached.(fight)
	if f.hash != o.Stored.Hash {
		f = fight{hash: o.Stored.Hash}
	}
	if o.Action = o.decide().Action; o.Action == decide.Leave {
		return f.held(time.Now())
	}
	if err := f.undone(time.Now()); err != nil {
		o.fights.Add(o.Ref, f)
		return err
	}
	managed, err := o.managed(ctx)
	if err != nil {
		return err
	}
	err = o.overwrite(ctx, managed, managed.Dropped())
	// An edit can leave fields that are invalid beside ours. Those of the last editor go.
	if clashing := managed.Clashing(err); !clashing.Empty() {
		err = o.overwrite(ctx, managed, clashing)
	}
	if err = o.orRecreate(ctx, err); err != nil {
		return err
	}
	if o.shared && len(managed.Difference(true).Paths) == 0 {
		return nil // the write has only made the list ours again, so that its next change is seen
	}
	o.setReport(o.changeReport(Repaired, managed, true))
	f.repaired(managed.Taken(), time.Now())
	o.fights.Add(o.Ref, f)
	return f.held(time.Now())
}

// intact reports whether the stored values are what an apply would give. As a rule their fingerprint tells.
// If it does not, a dry run shows whether the API server or admission is behind the difference.
func (o *object) intact(ctx context.Context) (bool, error) {
	if o.isHarmless(o.Stored) {
		return true, nil
	}
	managed, err := o.managed(ctx)
	if err != nil || managed.Taken() != "" {
		return false, err
	}
	o.Altered = managed.Difference(true).Paths
	if len(o.Altered) > 0 && !managed.Dropped().Empty() { // a dry run would leave those
		return false, nil
	}
	tried, err := o.send(ctx, o.Stored.ResourceVersion, metav1.DryRunAll)
	switch {
	case refused(err): // some manifests never apply twice, such as one with an empty immutable map
		return o.asIfNew(ctx, o.Altered)
	case err != nil:
		return false, err
	}
	afterwards := fields.Summarize(o.Ref.Kind, tried)
	same := afterwards.Fingerprint == fields.Summarize(o.Ref.Kind, o.whole).Fingerprint
	if same && len(o.Altered) == 0 {
		o.noteHarmless(&afterwards)
	}
	if _, asWritten := o.harmless.Get(alteration{o.Stored.UID, o.Stored.Fingerprint}); same || !asWritten {
		return same, nil
	}
	// Admission's value may vary, as a time does. Another write is of use only if less of it would be altered.
	if managed, err = o.compare(tried, o.manifest); err != nil {
		return false, err
	}
	return len(managed.Difference(true).Paths) >= len(o.Altered), nil
}

// alteration is what admission has made of our write of one object.
type alteration struct {
	uid         types.UID
	fingerprint uint64
}

// asIfNew reports whether an object that was made now would have the stored values at the paths.
func (o *object) asIfNew(ctx context.Context, paths []string) (bool, error) {
	if len(paths) == 0 {
		return true, nil
	}
	twin, err := o.handle.TryCreateTwin(ctx, o.manifest)
	if refused(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	managed, err := o.compare(o.whole, twin)
	if err != nil {
		return false, err
	}
	return !sets.New(managed.Difference(true).Paths...).HasAny(paths...), nil
}

// deviation is how the objects of a kind differ from their manifests.
type deviation struct {
	kind schema.GroupKind
	sum  uint64
}

func (o *object) deviationOf(stored *ownership.Object) deviation {
	return deviation{o.Ref.Kind, fields.Deviation(stored, o.rendered.Content)}
}

func (o *object) isHarmless(stored *ownership.Object) bool {
	d := o.deviationOf(stored)
	_, known := o.harmless.Get(d)
	return known || d.sum == 0
}

// noteHarmless takes only an answer to a request of ours, so that nobody else can teach us.
func (o *object) noteHarmless(answer *ownership.Object) {
	if answer.Fingerprint != 0 {
		o.harmless.Add(o.deviationOf(answer), nil)
	}
}

// checkAnswer notes what admission has altered of our write. Another write would only meet the same webhook.
func (o *object) checkAnswer() error {
	if o.Altered = nil; o.Desired.Hash == ownership.HashOnce || o.isHarmless(o.answer) {
		return nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o.written)
	if err != nil {
		return fmt.Errorf("read the answer: %w", err)
	}
	managed, err := o.compare(&unstructured.Unstructured{Object: content}, o.manifest)
	if err != nil {
		return err
	}
	if o.Altered = managed.Difference(true).Paths; len(o.Altered) == 0 {
		o.noteHarmless(o.answer)
	} else {
		o.harmless.Add(alteration{o.answer.UID, o.answer.Fingerprint}, nil)
	}
	return nil
}
