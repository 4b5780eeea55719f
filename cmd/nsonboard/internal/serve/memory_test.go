package serve

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestTheHeapGrowsToItsSizeWithinBounds(t *testing.T) {
	for live, want := range map[uint64]int{0: 400, 12 << 20: 300, 32 << 20: 200, 80 << 20: 25, 1 << 30: 15} {
		if got := gcPercent(live); got != want {
			t.Errorf("with %d bytes live: got %d%%, want %d%%", live, got, want)
		}
	}
}

func TestTheCollectorFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	before := debug.SetGCPercent(100)
	t.Cleanup(func() { debug.SetGCPercent(before) })
	tuneCollector(t.Context())

	large := make([]byte, largeHeap)
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		runtime.GC()
		metrics.Read(percent)
		return percent[0].Value.Uint64() == 15, nil
	})
	if runtime.KeepAlive(large); err != nil {
		t.Errorf("GOGC stayed at %d: %v", percent[0].Value.Uint64(), err)
	}
}
