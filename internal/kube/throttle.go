package kube

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	maxInFlight, minInFlight = 32, 4
	// slowRequest is far above what a healthy API server takes.
	slowRequest = 500 * time.Millisecond
	// probeInterval is how often a stalled lane may send one more request, while the limit is at its most.
	probeInterval = 250 * time.Millisecond
	// memory is how long a slow answer counts as a sign of overload.
	memory = 5 * time.Second
)

// Throttle bounds a process's requests in flight, and shares them among the Components.
//
// Requests for one kind form a lane, which may use half the limit, since a slow webhook is slow for a kind. A
// lane is stalled while one of its requests is slow. That may be only some namespaces' trouble, so it then takes one
// slow request off the count at a time, for its newest waiter. The limit halves on a 429, or when several kinds are slow.
type Throttle struct {
	mu       sync.Mutex
	limit    float64
	lanes    map[laneKey]*lane
	shares   map[string]*share
	inFlight int
	// clock numbers the arrivals and the grants.
	clock uint64

	slowKind         string
	slowAt, shrunkAt time.Time
}

// share is one Component's.
type share struct {
	inFlight int
	servedAt uint64
}

// laneKey keeps retries apart, so that those of namespaces that hang never fill a new one's lane.
type laneKey struct {
	kind  string
	retry bool
}

type lane struct {
	laneKey
	// counted is oldest first, and so is each Component's line in waiting.
	counted []*request
	waiting map[*share][]*request
	probing bool
}

type request struct {
	*Caller
	share     *share
	arrivedAt uint64
	sentAt    time.Time
	granted   chan struct{}
}

// Caller is whom requests are made for. Its functions may be nil, and must not block.
type Caller struct {
	Throttle  *Throttle
	Component string
	Retry     bool
	// Queued is told when a request has to wait, and again if its lane stalls. Sent is told when it goes after all.
	Queued func(stalled bool)
	Sent   func()
}

// NewThrottle returns one that is wide open.
func NewThrottle() *Throttle {
	return &Throttle{limit: maxInFlight, lanes: map[laneKey]*lane{}, shares: map[string]*share{}}
}

type callerKey struct{}

// WithCaller returns a context whose requests take their turn in the caller's Throttle.
func WithCaller(ctx context.Context, caller *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// acquire waits for a request's turn. Call release once it is answered.
func acquire(ctx context.Context, kind string) (release func(), err error) {
	caller, ok := ctx.Value(callerKey{}).(*Caller)
	if !ok {
		return func() {}, nil
	}
	t, r, key := caller.Throttle, &request{Caller: caller, granted: make(chan struct{})}, laneKey{kind, caller.Retry}
	t.mu.Lock()
	if t.lanes[key] == nil {
		t.lanes[key] = &lane{laneKey: key, waiting: map[*share][]*request{}}
	}
	if t.shares[r.Component] == nil {
		t.shares[r.Component] = &share{}
	}
	l := t.lanes[key]
	t.clock++
	r.share, r.arrivedAt = t.shares[r.Component], t.clock
	l.waiting[r.share] = append(l.waiting[r.share], r)
	t.grant()
	waits := r.sentAt.IsZero()
	if waits {
		t.watch(l)
		r.tellQueued(l.stalled())
	}
	t.mu.Unlock()

	select {
	case <-r.granted:
		if waits && r.Sent != nil {
			r.Sent()
		}
		return func() { t.finish(l, r) }, nil
	case <-ctx.Done():
		t.finish(l, r)
		return nil, ctx.Err()
	}
}

func (r *request) tellQueued(stalled bool) {
	if r.Queued != nil {
		r.Queued(stalled)
	}
}

func (l *lane) stalled() bool {
	return len(l.counted) > 0 && time.Since(l.counted[0].sentAt) > slowRequest
}

// stalledBeside reports whether first tries of another kind are stalled.
func (t *Throttle) stalledBeside(l *lane) bool {
	for _, other := range t.lanes {
		if other.kind != l.kind && !other.retry && other.stalled() {
			return true
		}
	}
	return false
}

// hasRoom is always true of an empty lane, so that no kind can shut out another.
func (t *Throttle) hasRoom(l *lane) bool {
	return len(l.counted) == 0 || (t.inFlight < int(t.limit) && len(l.counted) < int(t.limit)/2)
}

// grant sends what there is room for. The Component with the fewest in flight goes first, and of those the one that has waited longest.
func (t *Throttle) grant() {
	for {
		var best *request
		var from *lane
		for _, l := range t.lanes {
			if !t.hasRoom(l) {
				continue
			}
			for s, line := range l.waiting {
				if best == nil || cmp.Or(cmp.Compare(s.inFlight, best.share.inFlight), cmp.Compare(s.servedAt, best.share.servedAt), cmp.Compare(line[0].arrivedAt, best.arrivedAt)) < 0 {
					best, from = line[0], l
				}
			}
		}
		if best == nil {
			return
		}
		t.send(from, best)
	}
}

func (t *Throttle) send(l *lane, r *request) {
	l.leave(r)
	l.counted, r.sentAt = append(l.counted, r), time.Now()
	t.inFlight, t.clock = t.inFlight+1, t.clock+1
	r.share.inFlight, r.share.servedAt = r.share.inFlight+1, t.clock
	close(r.granted)
}

func (t *Throttle) uncount(l *lane, r *request) {
	if slices.Contains(l.counted, r) {
		l.counted, t.inFlight = without(l.counted, r), t.inFlight-1
		r.share.inFlight--
	}
}

func (l *lane) leave(r *request) {
	if l.waiting[r.share] = without(l.waiting[r.share], r); len(l.waiting[r.share]) == 0 {
		delete(l.waiting, r.share)
	}
}

func without(line []*request, r *request) []*request {
	return slices.DeleteFunc(line, func(other *request) bool { return other == r })
}

// watch looks at a lane at intervals, for as long as it has waiters.
func (t *Throttle) watch(l *lane) {
	if l.probing || len(l.waiting) == 0 {
		return
	}
	l.probing = true
	time.AfterFunc(time.Duration(float64(probeInterval)*maxInFlight/t.limit), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if l.probing = false; l.stalled() && len(l.waiting) > 0 {
			if t.stalledBeside(l) { // ours may fill the priority level, and no answer would say so in time
				t.shrink()
			}
			t.uncount(l, l.counted[0])
			waiting := slices.Concat(slices.Collect(maps.Values(l.waiting))...)
			for _, r := range waiting {
				r.tellQueued(true)
			}
			t.send(l, slices.MaxFunc(waiting, func(a, b *request) int { return cmp.Compare(a.arrivedAt, b.arrivedAt) }))
		}
		t.watch(l)
	})
}

func (t *Throttle) finish(l *lane, r *request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.uncount(l, r)
	switch now := time.Now(); {
	case r.sentAt.IsZero():
		l.leave(r)
	case now.Sub(r.sentAt) <= slowRequest:
		t.limit = min(t.limit+1/t.limit, maxInFlight)
	default:
		if l.kind != t.slowKind && now.Sub(t.slowAt) < memory {
			t.shrink()
		}
		t.slowKind, t.slowAt = l.kind, now
	}
	t.grant()
}

// Observe is a wrapper for a rest.Config. Only there do the 429s show, since client-go tries again by itself.
func (t *Throttle) Observe(next http.RoundTripper) http.RoundTripper { return observer{t, next} }

type observer struct {
	*Throttle
	next http.RoundTripper
}

func (o observer) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := o.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusTooManyRequests {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.shrink()
	}
	return response, err
}

// shrink takes the answers of one second as one sign.
func (t *Throttle) shrink() {
	if time.Since(t.shrunkAt) > time.Second {
		t.limit, t.shrunkAt = max(t.limit/2, minInFlight), time.Now()
	}
}
