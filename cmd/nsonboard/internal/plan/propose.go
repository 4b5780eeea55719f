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

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// propose puts the edits into all, so that each Component is planned among the others as they will be.
func (p *Plan) propose(all map[string]*render.Component, files *manifests.Set, deletions []string, admit func(c *Component, live *v1alpha1.Component) error) error {
	others := maps.Clone(all) // admission leaves out an invalid one too
	maps.DeleteFunc(others, func(name string, other *render.Component) bool {
		return other.Revision == nil || slices.Contains(deletions, name)
	})
	if err := files.CheckAmong(others); err != nil {
		return err
	}
	for _, given := range files.Components {
		live := cmp.Or(all[given.Name], &render.Component{}).Component
		component, err := edited(given.Component, live)
		if err == nil {
			err = admit(component, live)
		}
		if err != nil {
			return err
		}
		component.warn(live)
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

func edited(given *render.Component, live *v1alpha1.Component) (*Component, error) {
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
	return component, nil
}

// admit asks admission about the Component with a dry run.
func (c *Component) admit(ctx context.Context, in *cluster.Cluster, live *v1alpha1.Component) error {

	// The plan itself tells of removals and dependencies, since admission sees only one Component and one cause of removals.
	sent := c.proposed.DeepCopy()
	metav1.SetMetaDataAnnotation(&sent.ObjectMeta, v1alpha1.AnnotationApproveRemovals, time.Now().UTC().Format(time.RFC3339))
	var err error
	switch ctx := cluster.WithWarnings(ctx, &c.Warnings); c.Edit {
	case Created:
		err = in.Create(ctx, sent, client.DryRunAll)
	case Edited:
		// A patch has no resourceVersion, which the server's status writes would outdate.
		err = in.Patch(ctx, sent, client.MergeFrom(live), client.DryRunAll)
	}
	c.Warnings = slices.DeleteFunc(c.Warnings, func(warning string) bool { return strings.HasPrefix(warning, "spec.dependsOn:") })
	if meta.IsNoMatchError(err) {
		c.Warnings, err = append(c.Warnings, "nsonboard is not installed, so the dry runs had your rights and not its own"), nil
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		c.Refused, err = screen.Plain(err.Error()), nil
	}
	return err
}

// admitOffline stands in for the CRD's one rule about edits.
func (c *Component) admitOffline(base *v1alpha1.Component) error {
	if base != nil && base.Spec.External != c.proposed.Spec.External {
		c.Refused = "spec.external cannot be changed: delete the Component and create it again, or use another name"
	}
	return nil
}

func (c *Component) warn(live *v1alpha1.Component) {
	// Admission does not see one that is unchanged, and may be older than this program.
	for _, warning := range c.proposed.Warnings() {
		if !slices.Contains(c.Warnings, warning.String()) {
			c.Warnings = append(c.Warnings, warning.String())
		}
	}
	if live != nil && live.Spec.RemovalPolicy == v1alpha1.RemovalOrphan && c.proposed.Spec.RemovalPolicy != v1alpha1.RemovalOrphan {
		c.Warnings = append(c.Warnings, "Without removalPolicy: Orphan its objects become deletable: they go when a namespace leaves, or the Component is deleted")
	}
}

// sameSpec compares as maps, since a manifest's JSON has more than one spelling.
func sameSpec(a, b *v1alpha1.ComponentSpec) (bool, error) {
	first, firstErr := runtime.DefaultUnstructuredConverter.ToUnstructured(a)
	second, secondErr := runtime.DefaultUnstructuredConverter.ToUnstructured(b)
	return reflect.DeepEqual(first, second), errors.Join(firstErr, secondErr)
}
