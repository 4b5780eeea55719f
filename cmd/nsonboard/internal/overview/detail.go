package overview

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Detail is the output of `nsonboard status NAMESPACE`.
type Detail struct {
	Namespace
	RequestedBy string   `json:"requestedBy,omitempty"`
	RequestedAt string   `json:"requestedAt,omitempty"`
	Budgets     []Budget `json:"budgets,omitempty"`
	// Notes say what else bears on the namespace, and what could not be read.
	Notes []string `json:"notes,omitempty"`
}

// Object is one of a part's objects.
type Object struct {
	Kind      string        `json:"kind"`
	Namespace string        `json:"namespace,omitempty"`
	Name      string        `json:"name"`
	State     preview.State `json:"state"`
}

// Describe reads one namespace. A tenant who may read nothing else still gets its parts.
func Describe(ctx context.Context, c *cluster.Cluster, name string) (*Detail, error) {
	stored := &corev1.Namespace{}
	if err := c.Get(ctx, client.ObjectKey{Name: name}, stored); err != nil {
		return nil, err
	}
	d := &Detail{
		RequestedBy: screen.Plain(stored.Annotations[v1alpha1.AnnotationRequestedBy]),
		RequestedAt: screen.Plain(stored.Annotations[v1alpha1.AnnotationRequestedAt]),
	}
	components, err := c.Components(ctx)
	if apierrors.IsForbidden(err) {
		d.Notes = append(d.Notes, "The objects are not listed, since you may not list Components.")
	} else if err != nil {
		return nil, err
	}
	optIn, err := c.Selector(ctx)
	if err != nil {
		return nil, err
	}
	all := summarize(optIn, components, []*corev1.Namespace{stored}, true)
	if len(all.Namespaces) == 0 && optIn.Reserved(name) {
		return nil, fmt.Errorf("namespace %s is not onboarded; the server excludes %s", name, strings.Join(optIn.Excluded(), ", "))
	}
	if len(all.Namespaces) == 0 {
		return nil, fmt.Errorf("namespace %s has not opted in; unless the server has a --selector, the label %s=true does that", name, v1alpha1.LabelEnabled)
	}
	if err := all.AddBudgets(ctx, c); err != nil {
		return nil, err
	}
	d.Namespace, d.Budgets, d.Notes = all.Namespaces[0], all.Budgets, append(d.Notes, all.Notes...)
	d.addNotes()
	for i := range d.Parts {
		if component := all.component(d.Parts[i].Component); component != nil {
			d.addObjects(ctx, c, &d.Parts[i], component.object)
			if component.object.Spec.Suspend {
				d.Notes = append(d.Notes, fmt.Sprintf("Component %s is suspended, so nothing of it is repaired or updated.", component.Name))
			}
		}
	}
	return d, nil
}

func (d *Detail) addNotes() {
	if len(d.Parts) == 0 && d.Phase == v1alpha1.PhasePending {
		d.Notes = append(d.Notes, "No Component selects this namespace.")
	}
	if nsmeta.GateHolds(d.stored.Labels[v1alpha1.LabelGate]) {
		d.Notes = append(d.Notes, "Pods are held until the parts with holdPods are Active.")
	}
	for _, p := range d.Parts {
		if p.Paused {
			d.Notes = append(d.Notes, fmt.Sprintf("Component %s is paused here by the annotation %s.", p.Component, v1alpha1.AnnotationPaused))
		}
	}
}

func (d *Detail) addObjects(ctx context.Context, c *cluster.Cluster, part *Part, component *v1alpha1.Component) {
	found, err := preview.Objects(ctx, c.Config, c.RESTMapper(), component, d.stored)
	if err != nil {
		d.Notes = append(d.Notes, screen.Plain(fmt.Sprintf("Some objects of Component %s are not listed: %v", part.Component, err)))
	}
	for _, o := range found {
		part.Objects = append(part.Objects, Object{Kind: o.Kind.Kind, Namespace: o.Namespace, Name: o.Name, State: o.State})
	}
}

// Write prints each part, since when, why, and its objects.
func (d *Detail) Write(out *screen.Screen) {
	out.Line("Namespace %s is %s%s", out.Paint(screen.Strong, d.Name), paint(out, d.Phase), since(d.Since))
	if d.RequestedBy != "" {
		out.Line("Requested by %s at %s", d.RequestedBy, d.RequestedAt)
	}
	for _, p := range d.Parts {
		out.Line("\n%s: %s%s", out.Paint(screen.Strong, p.Component), paint(out, p.Phase), since(p.Since))
		if p.Phase != v1alpha1.PhaseActive || p.altered() {
			out.Line("  %s: %s", p.Reason, p.Message)
		}
		if p.Outdated {
			out.Line("  It has yet to get the latest change.")
		}
		for _, o := range p.Objects {
			out.Line("  %s", o.describe(out, d.Name))
		}
	}
	if len(d.Budgets) > 0 {
		out.Line("")
		writeBudgets(out, d.Budgets, true)
	}
	if len(d.Notes) > 0 {
		out.Line("\n%s", strings.Join(d.Notes, "\n"))
	}
}

func since(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return ", for " + age(t)
}

func (o Object) describe(out *screen.Screen, home string) string {
	text := o.Kind + " " + screen.Plain(cmp.Or(o.Name, "*"))
	if o.Namespace != "" && o.Namespace != home {
		text += " in " + o.Namespace
	}
	switch o.State {
	case preview.Present:
		return text
	case preview.Missing:
		return text + " " + out.Paint(screen.Bad, "(missing)")
	default:
		return text + " (" + string(o.State) + ")"
	}
}
