package overview

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// redrawInterval also bounds the work of summing up many namespaces.
const redrawInterval = 250 * time.Millisecond

// Read sums up the namespaces that match a selector, as they are now.
func Read(ctx context.Context, c *cluster.Cluster, selector labels.Selector) (*Overview, error) {
	components, err := c.Components(ctx)
	if err != nil {
		return nil, err
	}
	namespaces, err := c.Namespaces(ctx, selector.String())
	if err != nil {
		return nil, err
	}
	optIn, err := c.Selector(ctx)
	if err != nil {
		return nil, err
	}
	return summarize(optIn, components, namespaces, !selector.Empty()), nil
}

// Watch draws the progress bar until ctx ends or enough says so, and returns the overview as it then is.
// With confirm, one that is settled must be so on a fresh read too, and by the objects themselves.
func Watch(ctx context.Context, c *cluster.Cluster, selector labels.Selector, out *screen.Screen, confirm bool, enough func(*Overview) bool) (*Overview, error) {
	all, err := Read(ctx, c, selector) // a watch would retry a refusal for ever
	if err != nil {
		return nil, err
	}
	watcher, err := client.NewWithWatch(c.Config, client.Options{Scheme: c.Scheme(), Mapper: c.RESTMapper()})
	if err != nil {
		return nil, fmt.Errorf("set up the watches: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	news, bar := &news{}, &bar{out: out}
	namespaces := watch[corev1.Namespace](ctx, mirror.FromList(watcher, &corev1.NamespaceList{}, "").Where(selector.String(), ""), news)
	components := watch[v1alpha1.Component](ctx, mirror.FromList(watcher, &v1alpha1.ComponentList{}, ""), news)
	next := func() (*Overview, error) {
		if broken := news.broken.Swap(nil); broken != nil {
			bar.end()
			out.Line("A watch broke, so the bar may lag: %v", *broken)
		}
		if news.unlisted.Load() == 0 && news.changed.Swap(false) {
			var list []v1alpha1.Component
			for _, component := range components.All() {
				list = append(list, *component)
			}
			all = summarize(all.optIn, list, namespaces.All(), !selector.Empty())
		}
		if !confirm || !all.Settled() {
			return all, nil
		}
		ctx := context.WithoutCancel(ctx) // after an interrupt, the status is still to be shown
		fresh, err := Read(ctx, c, selector)
		if err != nil {
			return nil, err
		}
		return fresh, fresh.confirm(ctx, c)
	}
	return bar.follow(ctx, enough, next)
}

// news is what some watches have to tell.
type news struct {
	unlisted atomic.Int32
	changed  atomic.Bool
	broken   atomic.Pointer[error]
}

func watch[T any](ctx context.Context, source mirror.Source, to *news) *mirror.Mirror[T] {
	to.unlisted.Add(1)
	listed := sync.OnceFunc(func() { to.unlisted.Add(-1) })
	m := mirror.New(mirror.Config[T]{
		Source: source,
		Trim: func(object metav1.Object) *T {
			object.SetManagedFields(nil)
			kept, _ := any(object).(*T)
			return kept
		},
		Changed: func(mirror.Change[T]) { to.changed.Store(true) },
		Health: func(err error) {
			if to.changed.Store(true); err != nil {
				to.broken.Store(&err)
			} else {
				listed()
			}
		},
	})
	go m.Run(ctx, 0)
	return m
}
