package apply

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// The reasons of a Report, and of its Event.
const (
	Repaired = "Repaired"
	Adopted  = "Adopted"
	Pruned   = "Pruned"
)

// Report tells of a change to an object that no edit of its manifest has asked for. It holds no values.
type Report struct {
	Reason string
	Object corev1.ObjectReference
	// Namespace is the onboarded one.
	Namespace string
	// Fields are those that were changed, and Managers those who had set them. Missing means that the whole object was gone.
	Fields, Managers []string
	Missing          bool
	// From is the Component that had an adopted object, if one did.
	From string
}

// Message words the Report for an Event.
func (r Report) Message(component string) string {
	text, took := "Component "+component, " took it over"
	if r.From != "" {
		took += " from Component " + r.From
	}
	switch {
	case r.Reason == Pruned:
		return text + " deleted it, since it no longer gives it to namespace " + r.Namespace
	case r.Missing:
		return text + " made it again, since it was deleted"
	case r.Reason == Adopted && len(r.Fields) == 0:
		return text + took + " as it was"
	case r.Reason == Adopted:
		text += took + ", and changed "
	default:
		text += " put back "
	}
	if text += strings.Join(r.Fields, ", "); len(r.Managers) > 0 {
		text += ", last set by " + strings.Join(r.Managers, " and ")
	}
	return text
}

// ReferenceTo names a stored object in a Report.
func ReferenceTo(object *unstructured.Unstructured) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}

// wasLost reports whether the object was in place, and has been deleted or has lost its marks since.
func (t *target) wasLost(o render.Object) bool {
	newCopy := o.Spec.Copy != nil && o.Spec.Copy.Selector != nil
	return t.inventory.Lost(t.tenant.Name, t.ref) || (t.tenant.Active && !newCopy)
}

// expectReport notes what the next write is about to change on the stored object.
func (t *target) expectReport(reason string, managed *fields.Managed, enforced bool) {
	t.report = &Report{Reason: reason, Object: ReferenceTo(managed.Stored)}
	if enforced {
		t.report.Fields = managed.Difference(reason == Repaired).Paths
	}
	if reason == Adopted {
		t.report.Fields, t.report.From = ownership.WithoutMarks(t.report.Fields), t.stored.Component
	} else if len(t.report.Fields) == 0 {
		t.report.Fields = []string{"its marks"}
	}
	t.report.Managers = managed.Writers(t.report.Fields)
}

func (t *target) sendReport(ctx context.Context) {
	if r := t.report; r != nil {
		if r.Namespace = t.tenant.Name; t.applied != nil {
			r.Object = ReferenceTo(t.applied)
		}
		t.neighbours.Report(ctx, *r)
	}
}
