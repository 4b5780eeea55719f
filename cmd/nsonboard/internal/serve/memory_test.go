package serve

import "testing"

func TestTheHeapGrowsToItsSizeWithinBounds(t *testing.T) {
	for live, want := range map[uint64]int{0: 400, 16 << 20: 200, 32 << 20: 50, 1 << 30: 25} {
		if got := gcPercent(live); got != want {
			t.Errorf("with %d bytes live: got %d%%, want %d%%", live, got, want)
		}
	}
}
