package core

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// externalPart drives a State with one external Component and one namespace.
type externalPart struct {
	t      *testing.T
	state  *State
	key    queue.Key
	object *v1alpha1.Component
}

// newExternalPart goes as far as the request to store the part's record.
func newExternalPart(t *testing.T) *externalPart {
	t.Helper()
	x := &externalPart{t: t, state: New(Config{}), key: queue.Key{Component: "billing", Namespace: "team"}}
	x.object = &v1alpha1.Component{ObjectMeta: metav1.ObjectMeta{Name: x.key.Component, Generation: 1}, Spec: v1alpha1.ComponentSpec{External: true}}
	x.send(ComponentChanged{Name: x.key.Component, Object: x.object, Revision: &nsmeta.Revision{ID: "one", External: true}})
	x.send(Started{})
	x.store(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: x.key.Namespace, UID: "team-uid", Annotations: map[string]string{v1alpha1.AnnotationOnboardingID: "id"}}})
	x.wantStoreRecord()
	return x
}

func (x *externalPart) send(event Event) []Effect { return x.state.Handle(time.Unix(1e9, 0), event) }

func (x *externalPart) store(ns *corev1.Namespace) {
	x.send(NamespaceChanged{Name: ns.Name, Stored: ns, OptedIn: true})
}

func ask[Answer any](x *externalPart, question Question[Answer]) Answer {
	answer, _ := Ask(x.state, time.Unix(1e9, 0), question)
	return answer
}

func wantEffect[T Effect](x *externalPart, event Event) {
	x.t.Helper()
	effects := x.send(event)
	if !slices.ContainsFunc(effects, func(effect Effect) bool { _, ok := effect.(T); return ok }) {
		x.t.Fatalf("%T gave no %T, but %#v", event, *new(T), effects)
	}
}

func (x *externalPart) wantStoreRecord() {
	x.t.Helper()
	if step := ask(x, PublishDue{Key: x.key}); step.StoreRecord == nil {
		x.t.Fatalf("the next step is %+v, want to store the record", step)
	}
}

func (x *externalPart) wantPublish() {
	x.t.Helper()
	if step := ask(x, PublishDue{Key: x.key}); step.Publish == nil {
		x.t.Fatalf("the next step is %+v, want to publish", step)
	}
}

// writeStatus stores the Namespace's conditions, and returns the part as they show it.
func (x *externalPart) writeStatus() nsmeta.Part {
	x.t.Helper()
	patch := ask(x, StatusDue{Namespace: x.key.Namespace})
	ns := patch.Stored.DeepCopy()
	ns.Status.Conditions = patch.Conditions
	x.store(ns)
	return nsmeta.PartOf(ns, x.key.Component)
}

// reachPublish stores the record and the status, which both come before the message.
func (x *externalPart) reachPublish() {
	x.t.Helper()
	x.send(RecordsChanged{Key: x.key, Records: []Record{{UID: "team-uid", OnboardingID: "id", External: true, OwesRemoval: true}}, Own: true})
	ask(x, PublishDue{Key: x.key})
	x.writeStatus()
	x.wantPublish()
}

func (x *externalPart) wantReady(status metav1.ConditionStatus, reason string) {
	x.t.Helper()
	update := ask(x, Inspected{Object: x.object})
	if got := meta.FindStatusCondition(update.Changed.Status.Conditions, v1alpha1.ConditionReady); got == nil || got.Status != status || got.Reason != reason {
		x.t.Errorf("the Component's Ready is %v, want %s with the reason %s", got, status, reason)
	}
}

func TestAFailedWriteOfARecordFailsThePartAndNotTheQueue(t *testing.T) {
	for reason, err := range map[string]error{
		v1alpha1.ReasonDenied:         apierrors.NewForbidden(corev1.Resource("configmaps"), "record", errors.New("exceeded quota")),
		v1alpha1.ReasonAPIUnavailable: apierrors.NewServiceUnavailable("etcd is away"),
	} {
		t.Run(reason, func(t *testing.T) {
			x := newExternalPart(t)

			wantEffect[ScheduleStatus](x, HandoverFailed{Key: x.key, Err: err})

			if part := x.writeStatus(); part.Phase != v1alpha1.PhaseFailed || part.Reason != reason || part.Message != err.Error() {
				t.Errorf("the part is %+v, want Failed with %s: %v", part, reason, err)
			}
			x.wantReady(metav1.ConditionTrue, v1alpha1.ReasonExternal)
			x.wantStoreRecord()
		})
	}
}

func TestAFailedPublishMakesTheQueueUnavailableUntilOneSucceeds(t *testing.T) {
	x := newExternalPart(t)
	x.reachPublish()

	wantEffect[ScheduleSync](x, Published{Key: x.key, Err: errors.New("not connected to NATS")})

	x.wantReady(metav1.ConditionFalse, v1alpha1.ReasonQueueUnavailable)
	if part := x.writeStatus(); part.Phase != v1alpha1.PhasePending || !strings.Contains(part.Message, "cannot be queued") {
		t.Errorf("the part is %+v, want Pending because it cannot be queued", part)
	}

	x.wantPublish()
	x.send(Published{Key: x.key})
	x.wantReady(metav1.ConditionTrue, v1alpha1.ReasonExternal)
}
