package apply

import (
	"context"
	"fmt"

	"k8s.io/client-go/util/retry"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Rehome gives an object that a clone has from its original the marks of the clone.
func (a *Applier) Rehome(ctx context.Context, ref render.Ref, origin string) error {
	o, err := a.open(ctx, Request{Case: decide.Case{Part: decide.Part{Namespace: ref.Namespace, Origin: origin}, Ref: ref}}, "")
	if err == nil {
		err = retry.RetryOnConflict(retry.DefaultRetry, func() error { // the backup tool, or a run, may be at it too
			if err := o.read(ctx); err != nil {
				return err
			}
			return o.rehome(ctx)
		})
	}
	if err != nil {
		return fmt.Errorf("mark the cloned %s: %w", ref, err)
	}
	return nil
}

func (o *object) rehome(ctx context.Context) error {
	if o.Ref.Namespace != o.Namespace || !o.Stored.IsCloneFrom(o.Origin) {
		return nil
	}
	if err := o.remark(ctx, o.Stored.Clone.Marks); err != nil {
		return err
	}
	return o.read(ctx)
}
