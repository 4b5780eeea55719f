package serve

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Between collections the heap grows to three times what is live, within these sizes. Go's default, twice
// what is live, collects too often while the fleet is small, and wastes memory once it is large.
const smallHeap, largeHeap = 48 << 20, 100 << 20

// tuneCollector keeps to that until ctx ends, unless GOGC is set. It looks again after
// every collection, since the first lists of a large fleet fill the heap within a second.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || ctx.Err() != nil {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*int), tuneCollector, ctx)
}

// gcPercent is at least 15, so that the cost of collecting stays in proportion however large the heap is.
func gcPercent(live uint64) int {
	size := min(max(3*live, smallHeap), largeHeap)
	return int(min(max(100*size/max(live, 1), 115), 500)) - 100
}
