package overview

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
)

// rightPatience is how long Poll bears a refusal at first, since the tenant's right may come from a Component.
const rightPatience = 5 * time.Second

// Poll is Watch for a tenant, who may get one namespace and nothing else.
func Poll(ctx context.Context, c *cluster.Cluster, name string, out *screen.Screen, enough func(*Overview) bool) (*Overview, error) {
	read := func() (*Overview, error) {
		stored := &corev1.Namespace{}
		if err := c.Get(context.WithoutCancel(ctx), client.ObjectKey{Name: name}, stored); err != nil {
			return nil, err
		}
		f := summarize(nsmeta.Selector{}, nil, []*corev1.Namespace{stored}, true)
		f.tenantView = true
		return f, nil
	}
	began := time.Now()
	all, err := read()
	for apierrors.IsForbidden(err) && time.Since(began) < rightPatience && sleep(ctx) {
		all, err = read()
	}
	if err != nil {
		return nil, err
	}
	return (&bar{out: out}).follow(ctx, all, enough, read)
}
