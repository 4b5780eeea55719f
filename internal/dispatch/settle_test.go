package dispatch

import (
	"math"
	"testing"
	"time"
)

func TestBackoffDoublesUpToItsCapWithJitter(t *testing.T) {
	for attempt, most := range map[int]time.Duration{1: 250 * time.Millisecond, 2: 500 * time.Millisecond, 7: 16 * time.Second, 8: lastDelay, math.MaxInt32: lastDelay} {
		seen := map[time.Duration]bool{}
		for range 200 {
			delay := Backoff(attempt)
			seen[delay] = true
			if delay > most || delay < most*4/5 {
				t.Fatalf("attempt %d: %s is not within a fifth below %s", attempt, delay, most)
			}
		}
		if len(seen) == 1 {
			t.Errorf("attempt %d has no jitter", attempt)
		}
	}
}
