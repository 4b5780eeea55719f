package mirror

import (
	"cmp"
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const (
	pageSize       = 500
	requestTimeout = 30 * time.Second
	firstRetry     = 200 * time.Millisecond
	lastRetry      = 5 * time.Second
)

// Run lists and watches until ctx ends. About every relist, if that is not
// zero, it lists afresh, which finds whatever a watch has missed.
func (m *Mirror[T]) Run(ctx context.Context, relist time.Duration) {
	defer m.set(ErrStopped)
	for delay := firstRetry; ctx.Err() == nil; {
		began := time.Now()
		err := m.listAndWatch(ctx, relist)
		if err != nil && ctx.Err() == nil {
			m.report(err)
		}
		if err == nil || time.Since(began) > lastRetry {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(delay, 0.2)):
		}
		delay = min(2*delay, lastRetry)
	}
}

func (m *Mirror[T]) report(err error) {
	if changed := m.set(err); (changed || err == nil) && m.cfg.Health != nil {
		m.cfg.Health(err)
	}
}

// listAndWatch runs one reflector, until it would have to list again.
func (m *Mirror[T]) listAndWatch(ctx context.Context, relist time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var watchErr error
	watching := false
	source := &cache.ListWatch{
		ListWithContextFunc: m.list,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := m.startWatch(ctx, options)
			switch {
			case apierrors.IsTooManyRequests(err): // the reflector resumes, and spares a busy server the list
				watching = false
				m.report(fmt.Errorf("watch: %w", err))
			case err != nil: // the reflector would only log this
				watchErr = fmt.Errorf("watch: %w", err)
				stop()
				return watch.NewFake(), nil
			case !watching:
				watching = true
				m.report(nil)
				if relist > 0 {
					timer := time.AfterFunc(wait.Jitter(relist, 0.1), stop)
					context.AfterFunc(ctx, func() { timer.Stop() })
				}
			}
			return events, err
		},
	}
	reflector := cache.NewReflectorWithOptions(cache.ToListWatcherWithWatchListSemantics(source, pagedLists{}), nil, store[T]{m},
		cache.ReflectorOptions{Name: "mirror", Backoff: &wait.Backoff{Duration: firstRetry, Cap: lastRetry, Steps: 6, Factor: 2, Jitter: 0.2}})
	if err := reflector.ListAndWatchWithContext(ctx); err != nil && ctx.Err() == nil {
		return unwrapList(err)
	}
	return watchErr
}

// startWatch bounds the wait for the server's first answer, but not the watch.
func (m *Mirror[T]) startWatch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(requestTimeout, cancel)
	events, err := m.cfg.Source.Watch(ctx, options)
	if !timer.Stop() && err != nil { // as when the client has spent the time on one Retry-After after another
		err = apierrors.NewTooManyRequests("the API server has not taken the request in "+requestTimeout.String(), 0)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return cancellingWatch{events, cancel}, nil
}

type cancellingWatch struct {
	watch.Interface
	cancel context.CancelFunc
}

func (w cancellingWatch) Stop() {
	w.Interface.Stop()
	w.cancel()
}

// pagedLists turns off the reflector's streamed list, which gathers whole objects before it stores any.
type pagedLists struct{}

func (pagedLists) IsWatchListSemanticsUnSupported() bool { return true }

// list stores page by page, and hands the reflector an empty list with the
// version to watch from. It never reads the server's stale cache.
func (m *Mirror[T]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	m.order.Lock()
	m.listing++
	m.order.Unlock()
	options := metav1.ListOptions{Limit: cmp.Or(m.cfg.PageSize, pageSize)}
	for {
		page, err := m.listPage(ctx, options)
		if err != nil {
			return nil, listError{err}
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: page.GetResourceVersion()}}, nil
		}
	}
}

func (m *Mirror[T]) listPage(ctx context.Context, options metav1.ListOptions) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	page, err := m.cfg.Source.List(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := meta.EachListItemWithAlloc(page, m.listed); err != nil {
		return nil, err
	}
	return meta.ListAccessor(page)
}

func (m *Mirror[T]) listed(item runtime.Object) error {
	object, err := meta.Accessor(item)
	if err != nil {
		return err
	}
	key, version := keyOf(object), versionOf(object)
	m.order.Lock()
	defer m.order.Unlock()
	if known, ok := m.entries[key]; ok && version != 0 && known.version == version {
		known.listing, known.written = m.listing, false
		m.mu.Lock()
		m.entries[key] = known
		m.mu.Unlock()
		return nil
	}
	m.put(key, m.cfg.Trim(object), version, false)
	return nil
}

// store is the Mirror as a reflector sees it.
type store[T any] struct{ *Mirror[T] }

func (s store[T]) Add(item any) error    { return s.observe(item, false) }
func (s store[T]) Update(item any) error { return s.observe(item, false) }
func (s store[T]) Delete(item any) error { return s.observe(item, true) }
func (s store[T]) Resync() error         { return nil }

func (s store[T]) observe(item any, deleted bool) error {
	object, err := meta.Accessor(item)
	if err != nil {
		return err
	}
	key, version := keyOf(object), versionOf(object)
	s.order.Lock()
	defer s.order.Unlock()
	s.position = version
	switch known := s.entries[key]; {
	case deleted && version == known.version:
		s.put(key, nil, 0, false) // some deletions carry the object's last version
	case deleted:
		s.put(key, nil, version, false)
	case version == 0 || version > known.version:
		s.put(key, s.cfg.Trim(object), version, false)
	}
	if s.cfg.Seen != nil {
		s.cfg.Seen(key)
	}
	return nil
}

// Replace ends a list: what it did not bring is gone, unless it was written since.
func (s store[T]) Replace(_ []any, resourceVersion string) error {
	s.order.Lock()
	defer s.order.Unlock()
	s.position, s.listedOnce = parseVersion(resourceVersion), true
	for key, known := range s.entries {
		if known.listing != s.listing || (known.written && known.version <= s.position) {
			s.put(key, nil, 0, false)
		}
	}
	return nil
}
