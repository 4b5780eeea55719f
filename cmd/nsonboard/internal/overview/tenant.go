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
	// Only the summary tells whether a part has the namespace's latest labels.
	all, err := c.Summary(ctx, "")
	if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	began := time.Now()
	return (&bar{out: out}).follow(ctx, enough, func() (*Overview, error) {
		stored := &corev1.Namespace{}
		get := func() error { return c.Get(context.WithoutCancel(ctx), client.ObjectKey{Name: name}, stored) }
		err := get()
		for apierrors.IsForbidden(err) && time.Since(began) < rightPatience && sleep(ctx) {
			err = get()
		}
		if err != nil {
			return nil, err
		}
		f := summarize(nsmeta.Selector{}, nil, []*corev1.Namespace{stored}, true)
		f.tenantView = true
		for _, ns := range f.Namespaces {
			for _, component := range all.Components {
				if p := ns.part(component.Name); p != nil {
					p.Outdated = p.hash.Predates(component.Hash(nsmeta.InputsOf(stored)))
				}
			}
		}
		return f, nil
	})
}
