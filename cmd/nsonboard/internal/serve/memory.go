package serve

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// smallHeap is the size to which the heap may always grow between collections. Go's default, twice what is
// live, collects too often while the fleet is small, and wastes memory once it is large.
const smallHeap = 48 << 20

// tuneCollector keeps to that size until ctx ends, unless GOGC is set.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current := 0; ; {
		metrics.Read(live)
		if percent := gcPercent(live[0].Value.Uint64()); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// gcPercent is at least 25, so that the cost of collecting stays in proportion however large the heap is.
func gcPercent(live uint64) int {
	return int(min(max(100*smallHeap/max(live, 1), 125), 500)) - 100
}
