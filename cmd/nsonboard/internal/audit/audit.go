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
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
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

var states = map[preview.State]string{
	preview.Missing: "Missing", preview.Differs: "Differs", preview.Foreign: "Foreign", preview.Paused: "Paused", preview.NotOnboarded: "NotOnboarded",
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
	findings, err := preview.Audit(ctx, preview.Cluster{Config: c.Config, Mapper: c.RESTMapper(), Namespaces: tenants, ServerNamespace: server.Namespace}, components)
	if err != nil {
		return nil, err
	}
	for _, ns := range others {
		findings = append(findings, preview.Finding{Namespace: ns.Name, State: preview.NotOnboarded, Message: "It has not opted in"})
	}
	slices.SortStableFunc(findings, func(a, b preview.Finding) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Component, b.Component), cmp.Compare(a.Ref.String(), b.Ref.String()))
	})
	for _, f := range findings {
		report.add(f)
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
		checked, errs := render.Load(&live[i])
		if len(errs) > 0 {
			return nil, fmt.Errorf("the spec of Component %s: %w", live[i].Name, errs[0])
		}
		components = append(components, checked)
	}
	return components, err
}

func (r *Report) add(f preview.Finding) {
	finding := Finding{
		Namespace: f.Namespace, Component: f.Component, Kind: f.Ref.Kind.Kind, Name: f.Ref.Name,
		State: states[f.State], Message: screen.Plain(f.Message), Fields: f.Fields, Diff: f.Diff,
	}
	if f.Ref.Namespace != f.Namespace {
		finding.ObjectNamespace = f.Ref.Namespace
	}
	if f.State == preview.Note {
		r.Notes = append(r.Notes, finding)
	} else {
		r.Findings = append(r.Findings, finding)
	}
}
