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
	mu          sync.Mutex
	attachments map[attachmentKey]*attachment
}

type attachmentKey struct {
	state     State
	namespace string
}

// attachment is one State in one namespace.
type attachment struct {
	attachmentKey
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
	attached []*attachment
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
	a := h.attachment(state)
	if a == nil {
		return fmt.Errorf("namespace %s has left", h.namespace)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err // its namespace may be an earlier one of the name
	}
	if a.uid != h.uid && len(a.holders) > 0 {
		state.Remove(h.namespace) // another subscriber has yet to let go of the earlier namespace
		clear(a.holders)
	}
	a.uid, a.holders[h] = h.uid, struct{}{}
	return state.Add(ctx, h.namespace)
}

func (h *Holder) attachment(state State) *attachment {
	t, at := h.table, attachmentKey{state, h.namespace}
	t.mu.Lock()
	defer t.mu.Unlock()
	if h.released {
		return nil
	}
	if t.attachments == nil {
		t.attachments = map[attachmentKey]*attachment{}
	}
	if t.attachments[at] == nil {
		t.attachments[at] = &attachment{attachmentKey: at, holders: map[*Holder]struct{}{}}
	}
	a := t.attachments[at]
	if !slices.Contains(h.attached, a) {
		h.attached = append(h.attached, a)
		a.users++
	}
	return a
}

// Release removes the namespace from each State that no one else holds, the last one first.
func (h *Holder) Release() {
	h.table.mu.Lock()
	attached := h.attached
	h.attached, h.released = nil, true
	h.table.mu.Unlock()
	for _, a := range attached {
		defer h.release(a) // deferred, so that one that panics does not keep the others running
	}
}

func (h *Holder) release(a *attachment) {
	defer func() {
		h.table.mu.Lock()
		defer h.table.mu.Unlock()
		if a.users--; a.users == 0 {
			delete(h.table.attachments, a.attachmentKey)
		}
	}()

	a.mu.Lock()
	defer a.mu.Unlock()
	_, held := a.holders[h]
	if delete(a.holders, h); held && len(a.holders) == 0 {
		a.state.Remove(h.namespace)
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
