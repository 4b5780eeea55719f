package leader

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// consumer answers each of an outbox's messages after a delay.
type consumer struct {
	sync.Mutex
	open, most, published int
}

func startOutbox(t *testing.T, namespaces int, delay time.Duration) (*outbox, *consumer) {
	o, c := newOutbox(), &consumer{}
	for i := range namespaces {
		o.add(fmt.Sprint("ns", i), core.Demand{Priority: core.Background})
	}
	go o.run(t.Context(), func(_ context.Context, namespace string, _ queue.Trigger) error {
		c.Lock()
		defer c.Unlock()
		c.open, c.most, c.published = c.open+1, max(c.most, c.open+1), c.published+1
		time.AfterFunc(delay, func() {
			c.Lock()
			c.open--
			c.Unlock()
			o.done(namespace)
		})
		return nil
	})
	return o, c
}

func TestTheWindowIsWideOnlyWhileAnswersArePrompt(t *testing.T) {
	for delay, want := range map[time.Duration]int{prompt / 2: wideWindow, 2 * prompt: narrowWindow} {
		synctest.Test(t, func(t *testing.T) {
			_, c := startOutbox(t, 100, delay)
			time.Sleep(time.Minute) // of the bubble's clock
			c.Lock()
			defer c.Unlock()
			if c.most != want || c.published != 100 {
				t.Errorf("with answers after %v, %d of %d messages were out at once, want %d of 100", delay, c.most, c.published, want)
			}
		})
	}
}

func TestWhatTrailsWaitsForTheLastMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, c := startOutbox(t, 100, prompt)
		published := make(chan int)
		o.afterwards(func() {
			c.Lock()
			defer c.Unlock()
			published <- c.published
		})
		if got := <-published; got != 100 {
			t.Errorf("it was called after %d messages, want 100", got)
		}
	})
}
