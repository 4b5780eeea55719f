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
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Report is the output of `nsonboard audit`.
type Report struct {
	Namespaces int       `json:"namespaces"`
	Findings   []Finding `json:"findings"`
	// Notes tell of what others have added to enforced objects, of takeovers, and of kinds that could not be listed. They have no state.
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
	preview.LeftOver: "LeftOver", preview.Unmanaged: "Unmanaged",
}

// Options says which namespaces to look at, and which of them to take as opted in. ServerNamespace may be empty.
type Options struct {
	Selector, Onboard labels.Selector
	ServerNamespace   string
	// Names stand in for Selector. Unmanaged holds kinds, as kubectl get takes them.
	Names, Unmanaged []string
}

// Make audits the Components of the files or, if they have none, those of the cluster.
func Make(ctx context.Context, c *cluster.Cluster, files *manifests.Set, o Options) (*Report, error) {
	scope := preview.Scope{AllComponents: len(files.Components) == 0, AllNamespaces: o.Selector.Empty() && len(o.Names) == 0}
	var err error
	if scope.Components, err = componentsOf(ctx, c, files); err != nil {
		return nil, err
	}
	if scope.Unmanaged, err = c.NamespacedKinds(o.Unmanaged); err != nil {
		return nil, fmt.Errorf("--unmanaged: %w", err)
	}
	if scope.Kinds, err = kube.WatchableKinds(c.Kube.Discovery().ServerPreferredResources()); err != nil {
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
	if len(o.Names) > 0 {
		unnamed := func(ns *corev1.Namespace) bool { return !slices.Contains(o.Names, ns.Name) }
		tenants, others = slices.DeleteFunc(tenants, unnamed), slices.DeleteFunc(others, unnamed)
	}
	for _, name := range o.Names {
		if !slices.ContainsFunc(slices.Concat(tenants, others), func(ns *corev1.Namespace) bool { return ns.Name == name }) {
			return nil, fmt.Errorf("namespace %s does not exist, or the server excludes it", name)
		}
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
	for _, ns := range others {
		scope.Others = append(scope.Others, ns.Name)
	}
	findings, err := preview.Audit(ctx, preview.Cluster{Config: c.Config, Mapper: c.RESTMapper(), Namespaces: tenants, ServerNamespace: server.Namespace}, scope)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(findings, func(a, b preview.Finding) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Component, b.Component), cmp.Compare(a.Ref.String(), b.Ref.String()))
	})
	for _, f := range findings {
		report.add(f)
	}
	return report, nil
}

func componentsOf(ctx context.Context, c *cluster.Cluster, files *manifests.Set) (map[string]*render.Component, error) {
	components := map[string]*render.Component{}
	for _, given := range files.Components {
		components[given.Name] = given.Component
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
		components[checked.Name] = checked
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
