package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
)

// withSource fills in a copy. Any other object comes back as it is.
func (w *Worker) withSource(ctx context.Context, namespace string, o render.Object) (render.Object, error) {
	if o.Spec.Copy == nil {
		return o, nil
	}
	source, err := w.Inventory.Source(ctx, namespace, render.SourceOf(o.Spec.Copy))
	if err != nil {
		return o, err
	}
	return o, FillCopy(o, source)
}

// FillCopy puts the source's type and chosen keys into a rendered copy.
func FillCopy(o render.Object, source map[string]any) error {
	keys, content := o.Spec.Copy.Keys, o.Content.Object
	missing := slices.Clone(keys)
	if kind, ok := source["type"]; ok {
		content["type"] = kind
	}
	for _, field := range []string{"data", "binaryData"} {
		all, _ := source[field].(map[string]any)
		data := maps.Clone(all)
		maps.DeleteFunc(data, func(key string, _ any) bool { return len(keys) > 0 && !slices.Contains(keys, key) })
		missing = slices.DeleteFunc(missing, func(key string) bool { return data[key] != nil })
		if len(data) > 0 {
			content[field] = data
		}
	}
	if len(missing) > 0 {
		return cause.New(cause.SourceMissing, fmt.Errorf("source %s has no key %q", render.SourceOf(o.Spec.Copy), missing[0]))
	}
	return nil
}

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
