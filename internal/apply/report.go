package apply

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/ownership"
)

// The reasons of a Report, and of its Event. The first two get none of their own.
const (
	Created  = "Created"
	Changed  = "Changed"
	Repaired = "Repaired"
	Adopted  = "Adopted"
	Pruned   = "Pruned"
	Released = "Released"
)

// Report tells of a change to an object. It holds no values.
type Report struct {
	Reason string
	Object corev1.ObjectReference
	// Namespace is the onboarded one.
	Namespace string
	// Fields are those that were changed, and Managers those who had set them. Missing means that the whole object was gone.
	Fields, Managers []string
	// Lingers means that a deleted one is still there.
	Missing, Lingers bool
	// Recreated means that a changed one was deleted and made again.
	Recreated bool
	// From is the Component that had an adopted object, if one did.
	From string
}

// Summary words the Report for the Event of a change, which may be about many namespaces.
func (r Report) Summary() string {
	verb := strings.ToLower(r.Reason)
	if r.Recreated {
		verb = "recreated"
	}
	text := verb + " " + r.Object.Kind + " " + r.Object.Name
	if len(r.Fields) > 0 {
		text += " (" + strings.Join(cause.Shortened(r.Fields), ", ") + ")"
	}
	return text
}

// Message words the Report for an Event.
func (r Report) Message(component string) string {
	text, took := "Component "+component, " took it over"
	if r.From != "" {
		took += " from Component " + r.From
	}
	switch {
	case r.Reason == Created || r.Reason == Changed:
		return text + " " + r.Summary()
	case r.Lingers:
		return text + " no longer gives it to namespace " + r.Namespace + ", but its deletion waits for a finalizer"
	case r.Reason == Pruned:
		return text + " deleted it, since it no longer gives it to namespace " + r.Namespace
	case r.Reason == Released:
		return text + " left it in place, and no longer looks after it for namespace " + r.Namespace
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
func ReferenceTo(object client.Object) corev1.ObjectReference {
	version, kind := object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return corev1.ObjectReference{APIVersion: version, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
}

// reportOf returns what to tell once a decision is carried out, if anything. A repair of values makes its own.
func (o *object) reportOf(ctx context.Context, d decide.Decision) (*Report, error) {
	reason := Repaired
	switch {
	case d.Action == decide.Delete, d.Action == decide.Release:
		return &Report{Reason: map[decide.Action]string{decide.Delete: Pruned, decide.Release: Released}[d.Action], Object: corev1.ObjectReference{
			APIVersion: o.inventory.Client.APIVersion(o.Ref.Kind), Kind: o.Ref.Kind.Kind,
			Namespace: o.Ref.Namespace, Name: o.Ref.Name, UID: o.Stored.UID,
		}}, nil
	case d.Action == decide.Create && d.Repair:
		return &Report{Reason: Repaired, Missing: true}, nil
	case d.Action == decide.Create:
		return &Report{Reason: Created}, nil
	case (d.Action == decide.Adopt || d.Action == decide.HandOver) && o.Stored.Component != o.Component:
		reason = Adopted
	case d.Action == decide.Update && !d.Repair && d.Marks.Enforced() && d.Marks.Hash != o.Stored.Hash:
		if o.Stored.Leaves != nil {
			return &Report{Reason: Changed}, nil
		}
		return &Report{Reason: Changed}, o.readWhole(ctx)
	case !d.Repair || d.Marks == o.Stored.Marks:
		return nil, nil
	}
	managed, err := o.managed(ctx)
	if err != nil {
		return nil, err
	}
	return o.changeReport(reason, managed, d.Marks.Enforced()), nil
}

// changeReport tells what an apply changes on a stored object.
func (o *object) changeReport(reason string, managed *fields.Managed, enforced bool) *Report {
	report := &Report{Reason: reason, Object: ReferenceTo(managed.Stored)}
	if enforced {
		report.Fields = managed.Difference(reason == Repaired).Paths
	}
	if reason == Adopted {
		report.Fields, report.From = ownership.WithoutMarks(report.Fields), o.Stored.Component
	} else if len(report.Fields) == 0 {
		report.Fields = []string{"its marks"}
	}
	report.Managers = managed.Writers(report.Fields)
	return report
}

func (o *object) setReport(report *Report) {
	if o.Report = report; report == nil {
		return
	}
	if report.Reason == Changed && o.written != nil {
		before, after := o.Stored.Leaves, o.answer.Leaves
		// Whole objects also show the defaults, and others' fields, that have gone with the change.
		if written, whole := o.written.(*unstructured.Unstructured); whole && o.whole != nil {
			before, after = fields.LeavesOf(o.whole), fields.LeavesOf(written)
		}
		report.Fields, report.Recreated = ownership.WithoutMarks(before.Changed(after)), o.Action == decide.Recreate
	}
	if report.Namespace = o.Namespace; o.written != nil {
		report.Object = ReferenceTo(o.written)
	}
}
