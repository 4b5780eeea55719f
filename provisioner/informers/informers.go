// Package informers watches one kind in a changing set of namespaces, with one
// watch and one cache for each. It needs no cluster-wide right on the kind.
//
// An [Informer] is a provisioner.Attachment: pass it to provisioner.Attach, and
// it follows a Subscriber's namespaces. It also works alone, through Add and Remove.
package informers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/mirror"
)

const (
	defaultSyncTimeout = 15 * time.Second
	// refusalGrace is how long Add bears an error, since a RoleBinding made just before takes a moment to hold.
	refusalGrace = time.Second
	refusalPoll  = 20 * time.Millisecond
)

// Options adjusts an Informer. The zero value caches every object of the kind.
//
// The On functions are called one at a time for a namespace, after the cache has
// changed, and in parallel for different namespaces. They hold up that
// namespace's watch while they run. They must not call Add, Remove or Close, nor
// change an object. Get and List work in them once Add has returned. A panic is logged.
type Options[T client.Object] struct {
	// LabelSelector and FieldSelector narrow the watch. They are written as for kubectl.
	LabelSelector, FieldSelector string
	// Transform, if set, may drop fields of an object before it is cached. Its managedFields are always dropped.
	Transform func(T)
	// SyncTimeout bounds Add's wait for the first list. The default is 15 seconds.
	SyncTimeout time.Duration
	// Logger gets the errors of a running watch. Nil logs nothing.
	Logger *zap.Logger

	// OnAdd is also called for each object of the first list, before Add returns.
	OnAdd    func(object T)
	OnUpdate func(old, object T)
	OnDelete func(object T)
	// OnForget is called for each cached object when its namespace is removed. It defaults
	// to OnDelete, which suits a table in memory. Set it if OnDelete acts outside the process.
	OnForget func(object T)
}

// Informer keeps the objects of one kind for each namespace that was added. It is safe for concurrent use.
type Informer[T client.Object] struct {
	options Options[T]
	client  client.WithWatch
	kind    schema.GroupVersionKind
	empty   client.ObjectList

	mu      sync.Mutex
	watches map[string]*namespaceWatch[T]
	closed  bool
}

// namespaceWatch is one namespace's cache.
type namespaceWatch[T client.Object] struct {
	cache *mirror.Mirror[T]
	stop  context.CancelFunc
	// started is closed when the first Add ends, with startErr. Done is closed when nothing runs any more.
	started, done chan struct{}
	startErr      error
	// The Informer's mutex guards these.
	synced, stopping bool
}

// New returns an Informer that watches nothing yet, and makes no request. The
// example says which kind: a typed object that the client's scheme knows, or an
// Unstructured or PartialObjectMetadata with its kind set.
//
// Each namespace costs one list, so give the client a config whose QPS is -1 or high.
func New[T client.Object](c client.WithWatch, example T, o Options[T]) (*Informer[T], error) {
	kind, empty, err := listOf(c, example)
	if err != nil {
		return nil, fmt.Errorf("make an informer for a %T: %w", example, err)
	}
	_, labelErr := labels.Parse(o.LabelSelector)
	_, fieldErr := fields.ParseSelector(o.FieldSelector)
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return nil, fmt.Errorf("make an informer for %s: selector: %w", kind.Kind, err)
	}
	if o.SyncTimeout < 0 {
		return nil, fmt.Errorf("make an informer for %s: SyncTimeout is negative", kind.Kind)
	}
	o.SyncTimeout, o.Logger = cmp.Or(o.SyncTimeout, defaultSyncTimeout), cmp.Or(o.Logger, zap.NewNop())
	if o.OnForget == nil {
		o.OnForget = o.OnDelete
	}
	return &Informer[T]{options: o, client: c, kind: kind, empty: empty, watches: map[string]*namespaceWatch[T]{}}, nil
}

// Add starts watching a namespace, and returns once its cache is complete. If it
// is not in time, Add returns the cause, such as Forbidden, and leaves nothing running.
//
// Adding a namespace again starts nothing, and returns its watch's error if that
// is failing now. The watch then goes on trying, and its cache stays.
//
// The context bounds the wait. The watch runs until Remove or Close.
func (i *Informer[T]) Add(ctx context.Context, namespace string) error {
	if err := i.add(ctx, namespace); err != nil {
		return fmt.Errorf("cannot watch %s in %s: %w", i.kind.Kind, namespace, cause.WithRule(err, []string{"list", "watch"}))
	}
	return nil
}

func (i *Informer[T]) add(ctx context.Context, namespace string) error {
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return fmt.Errorf("%q is no namespace name: %s", namespace, strings.Join(problems, "; "))
	}
	ctx, cancel := context.WithTimeout(ctx, i.options.SyncTimeout)
	defer cancel()
	w, first, err := i.watchOf(ctx, namespace)
	if err != nil {
		return err
	}
	if !first {
		if err := await(ctx, w.started); err != nil {
			return err
		}
		if w.startErr != nil {
			return w.startErr
		}
		return awaitSync(ctx, w.cache)
	}

	defer close(w.started)
	if w.startErr = awaitSync(ctx, w.cache); w.startErr != nil {
		i.end(w)
		return w.startErr
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	w.synced = true
	return nil
}

// watchOf returns the namespace's watch, and whether it has just started it. One that is stopping ends first.
func (i *Informer[T]) watchOf(ctx context.Context, namespace string) (w *namespaceWatch[T], first bool, err error) {
	i.mu.Lock()
	for w = i.watches[namespace]; w != nil && w.stopping; w = i.watches[namespace] {
		i.mu.Unlock()
		if err := await(ctx, w.done); err != nil {
			return nil, false, err
		}
		i.mu.Lock()
	}
	defer i.mu.Unlock()
	switch {
	case i.closed:
		return nil, false, errors.New("the informer is closed")
	case w == nil:
		return i.start(namespace), true, nil
	default:
		return w, false, nil
	}
}

func (i *Informer[T]) start(namespace string) *namespaceWatch[T] {
	ctx, stop := context.WithCancel(klog.NewContext(context.Background(), zapr.NewLogger(i.options.Logger)))
	w := &namespaceWatch[T]{stop: stop, started: make(chan struct{}), done: make(chan struct{})}
	w.cache = i.newCache(namespace)
	i.watches[namespace] = w
	go func() {
		defer close(w.done)
		w.cache.Run(ctx, 0)
		for _, object := range w.cache.All() {
			i.callHandler(i.options.OnForget, *object)
		}
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.watches, namespace)
	}()
	return w
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func awaitSync[T any](ctx context.Context, cache *mirror.Mirror[T]) error {
	err := cache.Synced(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	mended := wait.PollUntilContextTimeout(ctx, refusalPoll, refusalGrace, false, func(ctx context.Context) (bool, error) {
		return cache.Synced(ctx) == nil, nil
	}) == nil
	if mended {
		return nil
	}
	return err
}

// Remove stops watching a namespace and frees its cache. It returns when the
// last On function has. For a namespace that is not watched it does nothing.
func (i *Informer[T]) Remove(namespace string) {
	i.mu.Lock()
	w := i.watches[namespace]
	i.mu.Unlock()
	if w != nil {
		i.end(w)
	}
}

func (i *Informer[T]) end(w *namespaceWatch[T]) {
	i.mu.Lock()
	w.stopping = true
	i.mu.Unlock()
	w.stop()
	<-w.done
}

// Close removes every namespace. Add fails from then on.
func (i *Informer[T]) Close() {
	i.mu.Lock()
	i.closed = true
	var ending sync.WaitGroup
	for _, w := range i.watches {
		ending.Go(func() { i.end(w) })
	}
	i.mu.Unlock()
	ending.Wait()
}
