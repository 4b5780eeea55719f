package kube

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// load makes requests that take a set time, on synctest's clock.
type load struct {
	*Throttle
	running        sync.WaitGroup
	lock           sync.Mutex
	inFlight, peak int
	// seats, if set, is a priority level: the server works on so many requests at once, and the rest queue.
	seats chan struct{}
}

func (l *load) request(t *testing.T, component, kind string, takes time.Duration) time.Duration {
	began := time.Now()
	_, err := Timed(WithCaller(t.Context(), &Caller{Throttle: l.Throttle, Component: component}), kind, func(ctx context.Context) (struct{}, error) {
		l.count(1)
		defer l.count(-1)
		if l.seats != nil {
			l.seats <- struct{}{}
			defer func() { <-l.seats }()
		}
		time.Sleep(takes)
		return struct{}{}, ctx.Err()
	})
	if err != nil {
		t.Error(err)
	}
	return time.Since(began)
}

func (l *load) count(change int) {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.inFlight += change
	l.peak = max(l.peak, l.inFlight)
}

func (l *load) flood(t *testing.T, count int, component, kind string, takes time.Duration) {
	for range count {
		l.running.Go(func() { l.request(t, component, kind, takes) })
	}
	synctest.Wait()
}

func withLoad(t *testing.T, test func(*testing.T, *load)) {
	synctest.Test(t, func(t *testing.T) {
		l := &load{Throttle: NewThrottle()}
		test(t, l)
		l.running.Wait()
		time.Sleep(time.Minute) // for the last probe
	})
}

func TestASlowKindIsBoundedAndDelaysNoOther(t *testing.T) {
	withLoad(t, func(t *testing.T, l *load) {
		l.flood(t, 200, "a", "ConfigMap", 5*time.Second)
		time.Sleep(3 * time.Second)
		if took := l.request(t, "a", "Secret", time.Millisecond); took != time.Millisecond {
			t.Errorf("another kind took %s", took)
		}
		if took := l.request(t, "a", "ConfigMap", time.Millisecond); took > probeInterval+time.Millisecond {
			t.Errorf("a namespace that the webhook does not slow took %s", took)
		}
		// The last wait for longer than RequestTimeout, and do not time out.
		if l.running.Wait(); l.peak > 36 {
			t.Errorf("%d requests were in flight", l.peak)
		}
	})
}

func TestASlowKindGivesWayInASmallPriorityLevel(t *testing.T) {
	const delay = 5 * time.Second
	for seats, worst := range map[int]time.Duration{6: 6 * delay, 12: 2 * delay, 24: delay} {
		withLoad(t, func(t *testing.T, l *load) {
			l.seats = make(chan struct{}, seats)
			l.flood(t, 200, "a", "ConfigMap", delay)
			var others []time.Duration
			for range 200 {
				time.Sleep(250 * time.Millisecond)
				var took time.Duration
				for _, kind := range []string{"ServiceAccount", "RoleBinding", "LimitRange", "Namespace"} {
					took += l.request(t, "b", kind, 5*time.Millisecond)
				}
				others = append(others, took)
			}
			if slices.Sort(others); others[169] > time.Second || others[199] > worst {
				t.Errorf("with %d seats, the slowest other namespaces took %v", seats, others[169:])
			}
		})
	}
}

func TestAComponentWithLittleToDoGoesAheadOfABacklog(t *testing.T) {
	withLoad(t, func(t *testing.T, l *load) {
		const takes = 10 * time.Millisecond
		for _, kind := range []string{"ConfigMap", "Secret", "Role"} {
			l.flood(t, 500, "busy", kind, takes)
		}
		if took := l.request(t, "quiet", "ConfigMap", takes); took > 2*takes {
			t.Errorf("it took %s", took)
		}
		if l.running.Wait(); l.peak > maxInFlight+1 {
			t.Errorf("%d requests were in flight", l.peak)
		}
	})
}

type answer int

func (a answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(a), Body: http.NoBody}, nil
}

func TestTheThrottleShrinksUnderOverloadAndRecovers(t *testing.T) {
	withLoad(t, func(t *testing.T, l *load) {
		response, err := l.Observe(answer(http.StatusTooManyRequests)).RoundTrip(&http.Request{})
		if err != nil || response.Body.Close() != nil {
			t.Fatal(err)
		}
		limits := []float64{l.limit}
		l.request(t, "a", "ConfigMap", 2*time.Second)
		limits = append(limits, l.limit)
		l.request(t, "a", "Secret", 2*time.Second)
		limits = append(limits, l.limit)
		l.flood(t, 1000, "a", "Secret", time.Millisecond)
		l.running.Wait()
		if limits = append(limits, l.limit); !slices.Equal(limits, []float64{16, 16, 8, 32}) {
			t.Errorf("the limits were %v", limits)
		}
	})
}
