package worker

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
)

// readiness says what a stored object still lacks for readyWhen, if anything.
func readiness(o render.Object, ref render.Ref, stored *unstructured.Unstructured) (waiting string, err error) {
	switch ready, err := o.Ready(stored); {
	case err != nil && ref.Kind.String() == "Secret":
		// CEL's errors may quote the values.
		return "", cause.New(cause.RenderFailed, fmt.Errorf("%s: readyWhen: %s cannot be evaluated", ref, o.Spec.ReadyWhen))
	case err != nil:
		return "", cause.New(cause.RenderFailed, fmt.Errorf("%s: readyWhen: %w", ref, err))
	case !ready:
		return fmt.Sprintf("Waiting until %s meets %s", ref, o.Spec.ReadyWhen), nil
	default:
		return "", nil
	}
}

// neighbours finds who shares an object by rendering them, so that no list of sharers is stored.
type neighbours struct {
	Fleet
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
	objects, err := n.worker.renderRecorded(job)
	if err != nil {
		return "", false
	}
	at := slices.IndexFunc(objects, func(o render.Object) bool { return o.Ref == ref })
	if at < 0 {
		return "", true
	}
	o, err := n.worker.withSource(ctx, namespace, objects[at])
	if err == nil {
		hash, err = ownership.HashOf(o)
	}
	return hash, err == nil
}
