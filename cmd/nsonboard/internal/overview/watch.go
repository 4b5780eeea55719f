package overview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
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
// On a terminal the bar stays on one line, and elsewhere each change is a line.
func Watch(ctx context.Context, c *cluster.Cluster, selector labels.Selector, out *screen.Screen, enough func(*Overview) bool) (*Overview, error) {
	// An informer would retry a refusal for ever.
	all, err := Read(ctx, c, selector)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	w := &watcher{}
	if err := w.start(ctx, c, selector); err != nil {
		return nil, err
	}
	bar := &bar{out: out}
	for {
		line := all.progress(out.Width)
		if broken := w.broken.Swap(nil); broken != nil {
			bar.end()
			out.Line("A watch broke, so the bar may lag: %v", *broken)
		}
		if err := bar.draw(line); err != nil || enough(all) || !sleep(ctx) {
			bar.end()
			return all, cmp.Or(err, out.Flush())
		}
		if w.synced() && w.changed.Swap(false) {
			if all, err = w.read(context.WithoutCancel(ctx), all.optIn, !selector.Empty()); err != nil {
				return nil, err
			}
		}
	}
}

func sleep(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(redrawInterval):
		return true
	}
}

type bar struct {
	out  *screen.Screen
	last string
}

func (b *bar) draw(line string) error {
	switch {
	case line == b.last:
	case b.out.Width > 0:
		fmt.Fprint(b.out, "\r\x1b[K", line)
	default:
		b.out.Line("%s", line)
	}
	b.last = line
	return b.out.Flush()
}

// end leaves the bar's line on a terminal.
func (b *bar) end() {
	if b.out.Width > 0 && b.last != "" {
		b.out.Line("")
		b.last = ""
	}
}

type watcher struct {
	cache     cache.Cache
	informers []cache.Informer
	changed   atomic.Bool
	broken    atomic.Pointer[error]
}

func (w *watcher) start(ctx context.Context, c *cluster.Cluster, selector labels.Selector) (err error) {
	w.cache, err = cache.New(c.Config, cache.Options{
		Scheme: c.Scheme(), Mapper: c.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields(), DefaultUnsafeDisableDeepCopy: new(true),
		ByObject: map[client.Object]cache.ByObject{&corev1.Namespace{}: {Label: selector}},
		DefaultWatchErrorHandler: func(ctx context.Context, _ *toolscache.Reflector, err error) {
			if ctx.Err() == nil && !errors.Is(err, io.EOF) && !apierrors.IsResourceExpired(err) {
				w.broken.Store(&err)
			}
		},
	})
	if err != nil {
		return fmt.Errorf("set up the watches: %w", err)
	}
	note := func(any) { w.changed.Store(true) }
	for _, kind := range []client.Object{&corev1.Namespace{}, &v1alpha1.Component{}} {
		informer, err := w.cache.GetInformer(ctx, kind)
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: note, DeleteFunc: note, UpdateFunc: func(_, now any) { note(now) }})
		}
		if err != nil {
			return fmt.Errorf("watch %T: %w", kind, err)
		}
		w.informers = append(w.informers, informer)
	}
	w.changed.Store(true)
	go func() {
		if err := w.cache.Start(ctx); err != nil {
			w.broken.Store(&err)
		}
	}()
	return nil
}

func (w *watcher) synced() bool {
	return !slices.ContainsFunc(w.informers, func(informer cache.Informer) bool { return !informer.HasSynced() })
}

func (w *watcher) read(ctx context.Context, optIn nsmeta.Selector, chosen bool) (*Overview, error) {
	var components v1alpha1.ComponentList
	var list corev1.NamespaceList
	if err := errors.Join(w.cache.List(ctx, &components), w.cache.List(ctx, &list)); err != nil {
		return nil, fmt.Errorf("read the watches: %w", err)
	}
	namespaces := make([]*corev1.Namespace, len(list.Items))
	for i := range list.Items {
		namespaces[i] = &list.Items[i]
	}
	return summarize(optIn, components.Items, namespaces, chosen), nil
}
