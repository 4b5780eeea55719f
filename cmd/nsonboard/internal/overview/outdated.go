package overview

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/lru"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// revisions spares a watch from compiling each Component anew for each redraw.
var revisions = lru.New(1024)

func revisionOf(c *v1alpha1.Component) *render.Revision {
	key := fmt.Sprint(c.UID, c.Generation)
	cached, known := revisions.Get(key)
	revision, _ := cached.(*render.Revision)
	if !known {
		revision, _ = render.Compile(&c.Spec) // Ready tells of its faults
		revisions.Add(key, revision)
	}
	return revision
}

// awaitsInput goes by the part's hash for the namespace's own labels, and by the Component's status for all else.
func (c *Component) awaitsInput(ns *Namespace, part *Part) bool {
	return nsmeta.IsOutdated(c.object.Status.Outdated, ns.Name) || (c.revision != nil && part.hash.Predates(c.revision.Hash(nsmeta.InputsOf(ns.stored))))
}

// confirm marks the parts whose objects are not as their inputs give them now. The server may have yet to hear of the change.
func (f *Overview) confirm(ctx context.Context, c *cluster.Cluster) error {
	for _, component := range f.Components {
		var namespaces []*corev1.Namespace
		parts := map[string]*Part{}
		for _, ns := range f.Namespaces {
			if p := ns.part(component.Name); p != nil && p.Phase == v1alpha1.PhaseActive && !p.Outdated && ns.stored.DeletionTimestamp == nil {
				namespaces, parts[ns.Name] = append(namespaces, ns.stored), p
			}
		}
		if component.revision == nil || !component.revision.ReadsData || len(namespaces) == 0 {
			continue
		}
		stale, err := preview.Stale(ctx, preview.Cluster{Config: c.Config, Mapper: c.RESTMapper(), Namespaces: namespaces}, component.loaded())
		if apierrors.IsForbidden(err) {
			f.Unchecked = append(f.Unchecked, component.Name)
		} else if err != nil {
			return fmt.Errorf("check the objects of Component %s: %w", component.Name, err)
		}
		for _, name := range stale {
			parts[name].Outdated = true
			component.UpToDate--
		}
	}
	return nil
}
