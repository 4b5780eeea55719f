// Package plan tells what applying some files, or deleting Components, would do.
package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/offline"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Edit is what would happen to a Component itself.
type Edit string

// The edits.
const (
	Created   Edit = "new"
	Edited    Edit = "edited"
	Unchanged Edit = "unchanged"
	Deleted   Edit = "deleted"
)

// Plan is the output of `nsonboard plan`.
type Plan struct {
	// As names the server's account, if the dry runs had its rights.
	As         string       `json:"as,omitempty"`
	Components []*Component `json:"components"`
	// PassedOver names the kinds of the objects in the files that no Component reads.
	PassedOver []string `json:"-"`
	// Warnings are about the files' inputs.
	Warnings []string `json:"warnings,omitempty"`
}

// Component is what one Component would do.
type Component struct {
	Name string `json:"name"`
	Edit Edit   `json:"edit"`
	// Refused is the API server's answer to the Component itself, if that is no.
	Refused string `json:"refused,omitempty"`
	// Broken tells of each dependency that would not exist, so that a Component would not be Ready.
	Broken   []string `json:"broken,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Namespaces counts those that it serves or would leave, and Affected those in which something would change or begin to fail.
	Namespaces int `json:"namespaces"`
	Affected   int `json:"affected"`
	// Waves holds each wave's size, and last that of the rest.
	Waves   []int    `json:"waves,omitempty"`
	Changes []*Group `json:"changes,omitempty"`
	Calls   []*Group `json:"calls,omitempty"`
	// Failures are new, and StillFailing are there today for the same reason.
	Failures     []*Group `json:"failures,omitempty"`
	StillFailing []*Group `json:"stillFailing,omitempty"`
	Undecided    []*Group `json:"undecided,omitempty"`

	proposed *render.Component
	preview  preview.Preview
	// reader means that it is not in the files, and may read something that is.
	reader bool
	// only holds the files' Namespaces, if they are all that it reads of the files.
	only sets.Set[string]
}

// Differs reports whether applying the files would change anything.
func (p *Plan) Differs() bool {
	return slices.ContainsFunc(p.Components, func(c *Component) bool { return c.Edit != Unchanged || c.Affected > 0 })
}

// Fails reports whether a Component would be refused or lack a dependency, or a part would fail that does not today.
func (p *Plan) Fails() bool {
	return slices.ContainsFunc(p.Components, func(c *Component) bool { return c.Refused != "" || len(c.Broken)+len(c.Failures) > 0 })
}

// Options are what a plan against a cluster takes, besides the files.
type Options struct {
	Deletions []string
	// Onboard matches the namespaces that are taken as opted in.
	Onboard labels.Selector
	// ServerNamespace and At may be empty.
	ServerNamespace string
	At              time.Time
}

// Make plans some files against a cluster.
func Make(ctx context.Context, c *cluster.Cluster, files *manifests.Set, o Options) (*Plan, error) {
	live, err := c.Components(ctx)
	if err != nil && !errors.Is(err, cluster.ErrNoCRD) {
		return nil, err
	}
	request := preview.Request{Cluster: preview.Cluster{Config: c.Config, Mapper: c.RESTMapper(), At: o.At}, All: map[string]*render.Component{}}
	for i := range live {
		checked, errs := render.Load(&live[i])
		if len(errs) > 0 {
			checked = &render.Component{Component: &live[i]}
		}
		request.All[live[i].Name] = checked
	}
	p := &Plan{Components: []*Component{}}
	if err := p.propose(request.All, files, o.Deletions, func(component *Component, live *v1alpha1.Component) error { return component.admit(ctx, c, live) }); err != nil {
		return nil, err
	}
	if err := p.findServer(ctx, c, o.ServerNamespace, &request); err != nil {
		return nil, err
	}
	if err := p.takeInputs(ctx, c, files, o.Onboard, &request); err != nil {
		return nil, err
	}
	if err := p.simulate(ctx, request); err != nil {
		return nil, err
	}
	if err := p.dropUnrelated(ctx, c, o.Onboard, request); err != nil {
		return nil, err
	}
	p.sumUp(request)
	return p, nil
}

// Compare plans some files against others. It takes those for all that there is, and so deletes what they alone have.
func Compare(ctx context.Context, base, files *manifests.Set, o offline.Options) (*Plan, error) {
	comparison, err := offline.Compare(base, files, o)
	if err != nil {
		return nil, err
	}
	request := preview.Request{Cluster: preview.Cluster{Namespaces: comparison.Namespaces(), At: o.At}, All: comparison.Components()}
	deletions := sets.KeySet(request.All)
	for _, c := range files.Components {
		deletions.Delete(c.Name)
	}
	p := &Plan{Components: []*Component{}, PassedOver: files.PassedOver(files.Revisions())}
	if err := p.propose(request.All, files, sets.List(deletions), (*Component).admitOffline); err != nil {
		return nil, err
	}
	for _, component := range p.Components {
		if component.Refused != "" {
			continue
		}
		request.Component = component.proposed
		if component.preview, err = preview.Foretell(ctx, request, comparison.Work); err != nil {
			return nil, fmt.Errorf("plan Component %s: %w", component.Name, err)
		}
		component.preview.Excesses = comparison.Excesses(component.Name)
	}
	p.sumUp(request)
	return p, nil
}

func (p *Plan) sumUp(request preview.Request) {
	for _, component := range p.Components {
		if component.Refused == "" {
			component.sumUp(request.Namespaces)
		}
		if component.Refused == "" && !component.reader {
			component.checkDependencies(request.All)
		}
	}
	p.Components = slices.DeleteFunc(p.Components, func(c *Component) bool {
		return c.reader && c.Affected+len(c.Undecided)+len(c.StillFailing)+len(c.preview.Excesses) == 0
	})
}

func (p *Plan) findServer(ctx context.Context, c *cluster.Cluster, namespace string, request *preview.Request) error {
	server, err := c.FindServer(ctx, namespace)
	if request.ServerNamespace = server.Namespace; err != nil || server.Account == nil {
		return err
	}
	allowed, err := c.MayImpersonate(ctx, server.Account)
	if allowed {
		request.ServerAccount, p.As = server.Account, "ServiceAccount "+server.Account.Namespace+"/"+server.Account.Name
	}
	return err
}

func (c *Component) checkDependencies(all map[string]*render.Component) {
	staying := maps.Clone(all)
	maps.DeleteFunc(staying, func(_ string, other *render.Component) bool { return other.DeletionTimestamp != nil })
	if missing := nsmeta.MissingDependencies(&c.proposed.Spec, staying); missing != nil && c.Edit != Deleted {
		c.Broken = append(c.Broken, missing.Error())
	}
	for _, name := range slices.Sorted(maps.Keys(staying)) {
		if c.Edit == Deleted && slices.Contains(staying[name].Spec.DependsOn, c.Name) {
			c.Broken = append(c.Broken, "Component "+name+" depends on it")
		}
	}
}

func (c *Component) sumUp(namespaces []*corev1.Namespace) {
	outcomes, losing := c.preview.Outcomes, map[string]bool{}
	for _, outcome := range outcomes {
		losing[outcome.Namespace] = outcome.Loses
	}
	today, guard := map[string]nsmeta.Part{}, removals.NewForecast(c.proposed.Component)
	for _, ns := range namespaces {
		today[ns.Name] = nsmeta.PartOf(ns, c.Name)
		guard.Add(ns, losing[ns.Name])
	}
	c.Namespaces, c.Waves, c.Warnings = len(outcomes), c.preview.Waves, append(c.Warnings, c.preview.Excesses...)
	c.group(outcomes, today)
	if held, served := guard.Held(time.Now()); held > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%d of %d namespaces would lose objects of this Component, which the removal guard would stop. To let them, %s",
			held, served, removals.HowToApprove(c.Name)))
	}
	if c.proposed.Spec.Suspend {
		c.Warnings = append(c.Warnings, "It is suspended, so none of this happens until it is resumed")
	}
}
