package mirror

import (
	"context"
	"sync"
	"time"
)

// Set runs one Mirror for each key, from its first use until it is stopped.
type Set[K comparable, T any] struct {
	relist     time.Duration
	goroutines sync.WaitGroup

	mu      sync.Mutex
	running map[K]*member[T]
	closed  bool
}

type member[T any] struct {
	mirror *Mirror[T]
	stop   context.CancelFunc
}

// NewSet returns an empty Set, whose mirrors list afresh about every relist.
func NewSet[K comparable, T any](relist time.Duration) *Set[K, T] {
	return &Set[K, T]{relist: relist, running: map[K]*member[T]{}}
}

// Get returns the key's Mirror, started once from configure, when it is in
// sync. A Mirror that is not goes on trying until it is stopped.
func (s *Set[K, T]) Get(ctx context.Context, key K, configure func() (Config[T], error)) (*Mirror[T], error) {
	s.mu.Lock()
	m := s.running[key]
	s.mu.Unlock()
	if m == nil {
		cfg, err := configure() // it may ask the API server, so no lock is held
		if err != nil {
			return nil, err
		}
		if m = s.start(ctx, key, cfg); m == nil {
			return nil, ErrStopped
		}
	}
	return m.mirror, m.mirror.Synced(ctx)
}

func (s *Set[K, T]) start(ctx context.Context, key K, cfg Config[T]) *member[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.running[key] != nil {
		return s.running[key]
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	m := &member[T]{mirror: New(cfg), stop: stop}
	s.running[key] = m
	s.goroutines.Go(func() {
		m.mirror.Run(ctx, s.relist)
		m.mirror.clear()
	})
	return m
}

// Running returns the key's Mirror, in sync or not, or nil if it has not been started.
func (s *Set[K, T]) Running(key K) *Mirror[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m := s.running[key]; m != nil {
		return m.mirror
	}
	return nil
}

// All returns the mirrors that run now.
func (s *Set[K, T]) All() map[K]*Mirror[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := make(map[K]*Mirror[T], len(s.running))
	for key, m := range s.running {
		all[key] = m.mirror
	}
	return all
}

// Stop ends the mirrors whose keys match, and does not wait. Each then tells of its objects as removed.
func (s *Set[K, T]) Stop(matches func(K) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, m := range s.running {
		if matches(key) {
			m.stop()
			delete(s.running, key)
		}
	}
}

// Close stops every Mirror, waits for them, and starts no more.
func (s *Set[K, T]) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.Stop(func(K) bool { return true })
	s.goroutines.Wait()
}

// clear forgets everything, as changes of our own.
func (m *Mirror[T]) clear() {
	m.order.Lock()
	defer m.order.Unlock()
	m.position = ^uint64(0) // so that no late Write puts anything back
	for key := range m.entries {
		m.put(key, nil, 0, true)
	}
}
