package worker

import (
	"context"
	"slices"

	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// neighbours finds who shares an object by rendering them, so that no list of sharers is stored.
type neighbours struct {
	Cluster
	worker *Worker
}

func (n neighbours) Claim(ctx context.Context, namespace string, ref render.Ref) (hash string, known bool) {
	job, member := n.JobOf(namespace)
	if !member {
		return "", true
	}
	if job.Revision == nil {
		return "", false
	}
	// Each error here is the other namespace's own, and its part reports it.
	objects, err := n.worker.renderRecorded(ctx, job)
	if err != nil {
		return "", false
	}
	at := slices.IndexFunc(objects, func(o render.Object) bool { return o.Ref == ref && o.Spec.Mode != v1alpha1.ModeInitial })
	if at < 0 {
		return "", true
	}
	o, err := n.worker.withSource(ctx, namespace, objects[at])
	if err == nil {
		hash, err = ownership.HashOf(o)
	}
	return hash, err == nil
}

func (n neighbours) Newer(name string) bool {
	ours := n.Component(n.worker.Inventory.Component)
	return ours != nil && ownership.Newer(n.Component(name), ours)
}
