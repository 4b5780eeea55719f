// Package mirror keeps a small local copy of watched objects. Unlike an
// informer's cache it reads its own writes, and says why it is not in sync.
package mirror

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// Key names an object of the mirrored kind.
type Key = types.NamespacedName

// Source lists and watches one kind.
type Source struct {
	List  func(context.Context, metav1.ListOptions) (runtime.Object, error)
	Watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Change is one object's change. Old or New is nil where it is absent.
type Change[T any] struct {
	Key      Key
	Old, New *T
	// Own is set if the change came through Write or Remove.
	Own bool
	// First is set if it came with the first list, before anyone could read.
	First bool
}

// Config sets up a Mirror. Its functions are called one at a time, and must not call Write or Remove.
type Config[T any] struct {
	Source Source
	// PageSize is how many objects a list holds at once. It defaults to 500.
	PageSize int64
	// Trim returns what to keep of an object. Nil counts as absent.
	Trim func(metav1.Object) *T
	// Index, if set, gives the text by which Indexed finds an object.
	Index func(*T) string
	// Changed, if set, is told of each change.
	Changed func(Change[T])
	// Seen, if set, is told of every event, even of an object that is not kept.
	Seen func(Key)
	// Health, if set, is told of each new error, and of nil each time the watch starts after a list or an error.
	Health func(error)
}

// Mirror holds a *T for each object.
type Mirror[T any] struct {
	cfg Config[T]
	health

	// order serialises changes with their callbacks, and guards the fields under it.
	order sync.Mutex
	// position is the resourceVersion up to which the watch has been applied.
	position uint64
	// listing counts the lists begun, and listedOnce is set once one has ended.
	listing    uint32
	listedOnce bool
	writing    map[Key]*write[T]

	mu      sync.RWMutex
	entries map[Key]entry[T]
	index   map[string]map[Key]*T
}

type entry[T any] struct {
	value   *T
	version uint64
	listing uint32
	// written is set while only our own write vouches for the entry.
	written bool
}

// write is a request of ours in flight. Events that meet it are taken for its echo until it returns.
type write[T any] struct {
	done chan struct{}
	// last is the latest such event.
	last        *Change[T]
	lastVersion uint64
}

// New returns a Mirror that is empty until Run.
func New[T any](cfg Config[T]) *Mirror[T] {
	return &Mirror[T]{cfg: cfg, health: newHealth(), writing: map[Key]*write[T]{}, entries: map[Key]entry[T]{}, index: map[string]map[Key]*T{}}
}

// Get returns what is kept of an object, or nil. Callers must not change it.
func (m *Mirror[T]) Get(key Key) *T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.entries[key].value
}

// All returns what is kept of every object, in no order. Callers must not change them.
func (m *Mirror[T]) All() []*T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := make([]*T, 0, len(m.entries))
	for _, known := range m.entries {
		all = append(all, known.value)
	}
	return all
}

// Keys returns those of every object, in no order.
func (m *Mirror[T]) Keys() []Key {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.entries))
}

// Indexed returns what is kept of the objects for which Index gives a text. Callers must not change them.
func (m *Mirror[T]) Indexed(text string) map[Key]*T {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return maps.Clone(m.index[text])
}

func (m *Mirror[T]) reindex(key Key, before, after *T) {
	if before != nil {
		text := m.cfg.Index(before)
		if delete(m.index[text], key); len(m.index[text]) == 0 {
			delete(m.index, text)
		}
	}
	if after != nil {
		text := m.cfg.Index(after)
		if m.index[text] == nil {
			m.index[text] = map[Key]*T{}
		}
		m.index[text][key] = after
	}
}

// Write makes a request that returns the object as stored, and takes the
// answer in ahead of the watch. Requests for one object go one at a time.
func (m *Mirror[T]) Write(key Key, request func() (metav1.Object, error)) error {
	pending := m.begin(key)
	object, err := request()

	m.order.Lock()
	defer m.order.Unlock()
	var version uint64
	if err == nil {
		// Once the watch has passed a version, it knows better: the object may be gone since.
		if version = versionOf(object); version > m.position {
			m.put(key, m.cfg.Trim(object), version, true)
		}
	}
	m.end(key, pending, pending.lastVersion > version)
	return err
}

// Remove makes a request that deletes the object, and forgets it ahead of the watch.
func (m *Mirror[T]) Remove(key Key, request func() error) error {
	pending := m.begin(key)
	err := request()

	m.order.Lock()
	defer m.order.Unlock()
	if err == nil && pending.last == nil {
		m.put(key, nil, 0, true)
	}
	m.end(key, pending, err != nil || m.Get(key) != nil)
	return err
}

func (m *Mirror[T]) begin(key Key) *write[T] {
	for {
		m.order.Lock()
		earlier := m.writing[key]
		if earlier == nil {
			pending := &write[T]{done: make(chan struct{})}
			m.writing[key] = pending
			m.order.Unlock()
			return pending
		}
		m.order.Unlock()
		<-earlier.done
	}
}

// end tells again, as someone else's, an event that turned out to be no echo.
func (m *Mirror[T]) end(key Key, pending *write[T], foreign bool) {
	delete(m.writing, key)
	close(pending.done)
	if foreign && pending.last != nil && m.cfg.Changed != nil {
		m.cfg.Changed(Change[T]{Key: key, Old: pending.last.Old, New: m.Get(key)})
	}
}

// put stores a value, or removes the entry for nil. A version of zero overrides any other.
func (m *Mirror[T]) put(key Key, value *T, version uint64, own bool) {
	old, present := m.entries[key]
	if (!present && value == nil) || (present && version != 0 && version <= old.version && old.listing == m.listing) {
		return
	}
	m.mu.Lock()
	if value == nil {
		delete(m.entries, key)
	} else {
		m.entries[key] = entry[T]{value, version, m.listing, own}
	}
	if m.cfg.Index != nil {
		m.reindex(key, old.value, value)
	}
	m.mu.Unlock()

	change := Change[T]{Key: key, Old: old.value, New: value, Own: own, First: m.listing == 1 && !m.listedOnce}
	if pending := m.writing[key]; pending != nil && !own {
		change.Own = true
		pending.last, pending.lastVersion = &change, version
		if version == 0 {
			pending.lastVersion = ^uint64(0)
		}
	}
	if m.cfg.Changed != nil {
		m.cfg.Changed(change)
	}
}

// versionOf is zero for the rare API whose resourceVersions are not numbers. The watch alone feeds those.
func versionOf(object metav1.Object) uint64 { return parseVersion(object.GetResourceVersion()) }

func parseVersion(text string) uint64 {
	version, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0
	}
	return version
}

func keyOf(object metav1.Object) Key {
	return Key{Namespace: object.GetNamespace(), Name: unique.Make(object.GetName()).Value()} // most are in every namespace
}
