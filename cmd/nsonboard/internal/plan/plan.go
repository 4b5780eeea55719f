// Package plan tells what applying or deleting Components would do to a cluster.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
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
}

// Differs reports whether applying the files would change anything.
func (p *Plan) Differs() bool {
	return slices.ContainsFunc(p.Components, func(c *Component) bool { return c.Edit != Unchanged || c.Affected > 0 })
}

// Fails reports whether a Component would be refused or lack a dependency, or a part would fail that does not today.
func (p *Plan) Fails() bool {
	return slices.ContainsFunc(p.Components, func(c *Component) bool { return c.Refused != "" || len(c.Broken)+len(c.Failures) > 0 })
}

// Make plans the Components of some files, and the deletion of others. The namespaces that match onboard are taken as opted in. ServerNamespace may be empty.
func Make(ctx context.Context, c *cluster.Cluster, files *manifests.Set, deletions []string, onboard labels.Selector, serverNamespace string) (*Plan, error) {
	live, err := c.Components(ctx)
	if err != nil && !errors.Is(err, cluster.ErrNoCRD) {
		return nil, err
	}
	request := preview.Request{Cluster: preview.Cluster{Config: c.Config, Mapper: c.RESTMapper()}, All: map[string]*render.Component{}}
	for i := range live {
		checked, errs := render.Load(&live[i])
		if len(errs) > 0 {
			checked = &render.Component{Component: &live[i]}
		}
		request.All[live[i].Name] = checked
	}
	p := &Plan{}
	if err := p.propose(ctx, c, request.All, files, deletions); err != nil {
		return nil, err
	}
	if err := p.findServer(ctx, c, serverNamespace, &request); err != nil {
		return nil, err
	}
	if request.Namespaces, _, err = c.Tenants(ctx, "", onboard, request.ServerNamespace); err != nil {
		return nil, err
	}
	if err := p.simulate(ctx, request); err != nil {
		return nil, err
	}
	for _, component := range p.Components {
		if component.Refused == "" {
			component.checkDependencies(request.All)
			component.sumUp(request.Namespaces)
		}
	}
	return p, nil
}

// propose puts the edits into all, so that each Component is planned among the others as they will be.
func (p *Plan) propose(ctx context.Context, c *cluster.Cluster, all map[string]*render.Component, files *manifests.Set, deletions []string) error {
	others := maps.Clone(all) // admission leaves out an invalid one too
	maps.DeleteFunc(others, func(name string, other *render.Component) bool {
		return other.Revision == nil || slices.Contains(deletions, name)
	})
	if err := files.CheckAmong(others); err != nil {
		return err
	}
	for _, given := range files.Components {
		component, err := edited(ctx, c, given.Component, cmp.Or(all[given.Name], &render.Component{}).Component)
		if err != nil {
			return err
		}
		p.Components, all[given.Name] = append(p.Components, component), component.proposed
	}
	for _, name := range deletions {
		if slices.ContainsFunc(p.Components, func(c *Component) bool { return c.Name == name }) {
			return fmt.Errorf("--delete %s: it is in the files too, or is named twice", name)
		}
		if all[name] == nil {
			return fmt.Errorf("--delete %s: the cluster has no such Component", name)
		}
		all[name].DeletionTimestamp = new(metav1.Now())
		// A removal needs no revision that compiles, so that a broken Component can be planned away.
		empty, errs := render.Compile(&v1alpha1.ComponentSpec{})
		if len(errs) > 0 {
			return errs.ToAggregate()
		}
		all[name].Revision = cmp.Or(all[name].Revision, empty)
		p.Components = append(p.Components, &Component{Name: name, Edit: Deleted, proposed: all[name]})
	}
	return nil
}

// edited asks admission about a Component with a dry run.
func edited(ctx context.Context, c *cluster.Cluster, given *render.Component, live *v1alpha1.Component) (*Component, error) {
	component := &Component{Name: given.Name, Edit: Created}
	object := &v1alpha1.Component{ObjectMeta: metav1.ObjectMeta{Name: given.Name, CreationTimestamp: metav1.Now()}}
	if live != nil {
		object = live.DeepCopy()
		same, err := sameSpec(&live.Spec, &given.Spec)
		if err != nil {
			return nil, fmt.Errorf("compare Component %s: %w", given.Name, err)
		}
		if component.Edit = Edited; same {
			component.Edit = Unchanged
		}
	}
	object.Spec, object.Labels, object.Annotations = given.Spec, labels.Merge(object.Labels, given.Labels), labels.Merge(object.Annotations, given.Annotations)
	component.proposed = &render.Component{Component: object, Revision: given.Revision, Audience: given.Audience}

	// The plan itself tells of removals and dependencies, since admission sees only one Component and one cause of removals.
	sent := object.DeepCopy()
	metav1.SetMetaDataAnnotation(&sent.ObjectMeta, v1alpha1.AnnotationApproveRemovals, time.Now().UTC().Format(time.RFC3339))
	var err error
	switch ctx := cluster.WithWarnings(ctx, &component.Warnings); component.Edit {
	case Created:
		err = c.Create(ctx, sent, client.DryRunAll)
	case Edited:
		// A patch has no resourceVersion, which the server's status writes would outdate.
		err = c.Patch(ctx, sent, client.MergeFrom(live), client.DryRunAll)
	}
	component.Warnings = slices.DeleteFunc(component.Warnings, func(warning string) bool { return strings.HasPrefix(warning, "spec.dependsOn:") })
	// Admission does not see one that is unchanged, and may be older than this program.
	for _, warning := range given.Revision.Warnings() {
		if !slices.Contains(component.Warnings, warning.String()) {
			component.Warnings = append(component.Warnings, warning.String())
		}
	}
	if meta.IsNoMatchError(err) {
		component.Warnings, err = append(component.Warnings, "nsonboard is not installed, so the dry runs had your rights and not its own"), nil
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		component.Refused, err = screen.Plain(err.Error()), nil
	}
	return component, err
}

// sameSpec compares as maps, since a manifest's JSON has more than one spelling.
func sameSpec(a, b *v1alpha1.ComponentSpec) (bool, error) {
	first, firstErr := runtime.DefaultUnstructuredConverter.ToUnstructured(a)
	second, secondErr := runtime.DefaultUnstructuredConverter.ToUnstructured(b)
	return reflect.DeepEqual(first, second), errors.Join(firstErr, secondErr)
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
	c.Namespaces, c.Waves = len(outcomes), c.preview.Waves
	c.group(outcomes, today)
	if held, served := guard.Held(time.Now()); held > 0 {
		c.Warnings = append(c.Warnings, fmt.Sprintf("%d of %d namespaces would lose objects of this Component, which the removal guard would stop. To let them, %s",
			held, served, removals.HowToApprove(c.Name)))
	}
	if c.proposed.Spec.Suspend {
		c.Warnings = append(c.Warnings, "It is suspended, so none of this happens until it is resumed")
	}
}
