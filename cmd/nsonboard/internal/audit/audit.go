// Package audit tells whether the namespaces really have what the Components say.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/controller"
)

// Report is the output of `nsonboard audit`.
type Report struct {
	Namespaces int       `json:"namespaces"`
	Findings   []Finding `json:"findings"`
	// Notes tell of what others have added to enforced objects, and of takeovers. They have no state.
	Notes []Finding `json:"notes"`
}

// Finding is about an object or, with no Kind, about a whole part or namespace.
type Finding struct {
	// Namespace is the onboarded one, and ObjectNamespace the object's if that is another.
	Namespace       string   `json:"namespace"`
	Component       string   `json:"component"`
	Kind            string   `json:"kind"`
	Name            string   `json:"name"`
	ObjectNamespace string   `json:"objectNamespace,omitempty"`
	State           string   `json:"state,omitempty"`
	Message         string   `json:"message,omitempty"`
	Fields          []string `json:"fields,omitempty"`
	Diff            string   `json:"diff,omitempty"`
}

var states = map[change.State]string{
	change.Missing: "Missing", change.Differs: "Differs", change.Foreign: "Foreign", change.Paused: "Paused", change.NotOnboarded: "NotOnboarded",
}

// Options says which namespaces to look at, and which of them to take as opted in. ServerNamespace may be empty.
type Options struct {
	Selector, Onboard labels.Selector
	ServerNamespace   string
}

// Make audits the Components of the files or, if they have none, those of the cluster.
func Make(ctx context.Context, c *cluster.Cluster, files *manifests.Set, o Options) (*Report, error) {
	components, err := componentsOf(ctx, c, files)
	if err != nil {
		return nil, err
	}
	server, err := c.FindServer(ctx, o.ServerNamespace)
	if err != nil {
		return nil, err
	}
	tenants, others, err := c.Tenants(ctx, o.Selector.String(), o.Onboard, server.Namespace)
	if err != nil {
		return nil, err
	}
	report := &Report{Namespaces: len(tenants) + len(others), Findings: []Finding{}, Notes: []Finding{}}
	if report.Namespaces == 0 { // a mistyped selector must not pass for a clean audit
		return nil, errors.New("there is no namespace to audit")
	}
	tenants = slices.DeleteFunc(tenants, func(ns *corev1.Namespace) bool {
		leaves := ns.Labels[v1alpha1.LabelPhase] == string(v1alpha1.PhaseRemoving) && ns.DeletionTimestamp == nil
		if leaves {
			others = append(others, ns)
		}
		return leaves
	})
	findings, err := controller.Audit(ctx, c.Config, c.RESTMapper(), change.AuditRequest{Components: components, Namespaces: tenants, ServerNamespace: server.Namespace})
	if err != nil {
		return nil, err
	}
	for _, ns := range others {
		findings = append(findings, change.Finding{Namespace: ns.Name, State: change.NotOnboarded, Message: "It has not opted in"})
	}
	slices.SortStableFunc(findings, func(a, b change.Finding) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Component, b.Component), cmp.Compare(a.Ref.String(), b.Ref.String()))
	})
	for _, f := range findings {
		report.add(f, components)
	}
	return report, nil
}

func componentsOf(ctx context.Context, c *cluster.Cluster, files *manifests.Set) (components []*render.Component, err error) {
	for _, given := range files.Components {
		components = append(components, given.Component)
	}
	if len(components) > 0 {
		return components, files.CheckAmong(nil)
	}
	live, err := c.Components(ctx)
	if errors.Is(err, cluster.ErrNoCRD) {
		return nil, errors.New("nsonboard is not installed, so say which Components to audit with -f")
	}
	for i := range live {
		checked, errs := render.Check(&live[i])
		if len(errs) > 0 {
			return nil, fmt.Errorf("the spec of Component %s: %s", live[i].Name, manifests.WithoutSecrets(&live[i].Spec, errs[0].Error()))
		}
		components = append(components, checked)
	}
	return components, err
}

func (r *Report) add(f change.Finding, components []*render.Component) {
	if at := slices.IndexFunc(components, func(c *render.Component) bool { return c.Name == f.Component }); at >= 0 {
		f.Message = manifests.WithoutSecrets(&components[at].Spec, f.Message)
	}
	finding := Finding{
		Namespace: f.Namespace, Component: f.Component, Kind: f.Ref.Kind.Kind, Name: f.Ref.Name,
		State: states[f.State], Message: screen.Plain(f.Message), Fields: f.Fields, Diff: f.Diff,
	}
	if f.Ref.Namespace != f.Namespace {
		finding.ObjectNamespace = f.Ref.Namespace
	}
	if f.State == change.Note {
		r.Notes = append(r.Notes, finding)
	} else {
		r.Findings = append(r.Findings, finding)
	}
}
