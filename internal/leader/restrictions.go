package leader

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/restrictions"
)

// listInterval lets Components that change together share a write of the list.
const listInterval = 200 * time.Millisecond

// listRestrictions keeps the Components' status.restrictions.
func (l *Leader) listRestrictions(ctx context.Context) {
	for failures := 0; ; {
		step := restrictions.Next(l.componentMirror.All())
		if step == nil {
			select {
			case <-ctx.Done():
			case <-l.listNow:
			}
			if !sleep(ctx, listInterval) {
				return
			}
			continue
		}
		stored, err := l.writeComponent(ctx, core.ComponentUpdate(*step))
		if err == nil && len(stored.Status.Restrictions) != len(step.Changed.Status.Restrictions) {
			err = errors.New("the API server drops status.restrictions, so upgrade the CRD")
		}
		if failures++; err == nil {
			failures = 0
			continue
		}
		if ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			l.Log.Warn("Cannot list the restricted parameters; trying again", zap.String("component", step.Stored.Name), zap.Error(err))
		}
		if !sleep(ctx, dispatch.Backoff(failures)) {
			return
		}
	}
}
