package subscription

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
)

// State is something in a subscriber's process, such as informers, that is tied to its stay in a namespace.
// It is kept by the namespace's name. Both methods may be called again.
type State interface {
	Add(ctx context.Context, namespace string) error
	Remove(namespace string)
}

// Attachments counts who holds what, so that subscribers can share a State. The zero value is ready.
type Attachments struct {
	mu     sync.Mutex
	leases map[leaseKey]*lease
}

type leaseKey struct {
	state     State
	namespace string
}

// lease is one State in one namespace.
type lease struct {
	// users counts the Holders that know of it. The Attachments's mutex guards it.
	users int

	// mu is held across the State's methods.
	mu      sync.Mutex
	uid     string
	holders map[*Holder]struct{}
}

// Holder is one subscriber's stay in one namespace.
type Holder struct {
	table          *Attachments
	namespace, uid string
	// The Attachments's mutex guards these.
	states   []State
	released bool
}

// Holder returns one that holds nothing yet.
func (t *Attachments) Holder(namespace, uid string) *Holder {
	return &Holder{table: t, namespace: namespace, uid: uid}
}

// Attach adds the namespace to the State, until Release.
func (h *Holder) Attach(ctx context.Context, state State) error {
	if state == nil || !reflect.ValueOf(state).Comparable() {
		return fmt.Errorf("cannot attach a %T: pass a pointer", state)
	}
	l := h.lease(state)
	if l == nil {
		return fmt.Errorf("namespace %s has left", h.namespace)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err // its namespace may be an earlier one of the name
	}
	if l.uid != h.uid && len(l.holders) > 0 {
		state.Remove(h.namespace) // another subscriber has yet to let go of the earlier namespace
		clear(l.holders)
	}
	l.uid, l.holders[h] = h.uid, struct{}{}
	return state.Add(ctx, h.namespace)
}

func (h *Holder) lease(state State) *lease {
	t, at := h.table, leaseKey{state, h.namespace}
	t.mu.Lock()
	defer t.mu.Unlock()
	if h.released {
		return nil
	}
	if t.leases == nil {
		t.leases = map[leaseKey]*lease{}
	}
	if t.leases[at] == nil {
		t.leases[at] = &lease{holders: map[*Holder]struct{}{}}
	}
	if !slices.Contains(h.states, state) {
		h.states = append(h.states, state)
		t.leases[at].users++
	}
	return t.leases[at]
}

// Release removes the namespace from each State that no one else holds, the last one first.
func (h *Holder) Release() {
	h.table.mu.Lock()
	states := h.states
	h.states, h.released = nil, true
	h.table.mu.Unlock()
	for _, state := range states {
		defer h.release(state) // deferred, so that one that panics does not keep the others running
	}
}

func (h *Holder) release(state State) {
	t, at := h.table, leaseKey{state, h.namespace}
	t.mu.Lock()
	l := t.leases[at]
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if l.users--; l.users == 0 {
			delete(t.leases, at)
		}
	}()

	l.mu.Lock()
	defer l.mu.Unlock()
	_, held := l.holders[h]
	if delete(l.holders, h); held && len(l.holders) == 0 {
		state.Remove(h.namespace)
	}
}

type contextKey struct{}

// NewContext returns a context that carries the Holder.
func NewContext(ctx context.Context, h *Holder) context.Context {
	return context.WithValue(ctx, contextKey{}, h)
}

// FromContext returns the context's Holder, or nil.
func FromContext(ctx context.Context) *Holder {
	h, _ := ctx.Value(contextKey{}).(*Holder)
	return h
}
