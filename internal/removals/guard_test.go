package removals

import (
	"fmt"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var start = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func guardOf(served int, status v1alpha1.ComponentStatus) *Guard {
	g := NewGuard(&status)
	g.Configure(&v1alpha1.Component{}, true, start)
	g.Served = served
	return g
}

// leave has namespaces leave one after another, and returns how many were let go.
func leave(g *Guard, count int, now time.Time) (admitted int) {
	for i := range count {
		if name := fmt.Sprint(now.Unix(), "-", i); g.Admit(name, now) {
			admitted++
			g.Served--
			g.Done(name, true, now)
		}
	}
	return admitted
}

func TestTheLimitIsTenOrAQuarter(t *testing.T) {
	for served, want := range map[int]int{10: 10, 11: 10, 43: 10, 44: 11, 1000: 250} {
		if got := leave(guardOf(served, v1alpha1.ComponentStatus{}), served, start); got != want {
			t.Errorf("%d of %d namespaces left, want %d", got, served, want)
		}
	}
}

func TestRemovalsCountForTenMinutesAcrossARestart(t *testing.T) {
	for after, want := range map[time.Duration]int{Window - time.Second: 2, Window: 8} {
		before := guardOf(20, v1alpha1.ComponentStatus{})
		leave(before, 8, start)
		restarted := guardOf(12, v1alpha1.ComponentStatus{RecentRemovals: before.Recent()})
		for name, g := range map[string]*Guard{"the same guard": before, "a new guard": restarted} {
			if got := leave(g, 8, start.Add(after)); got != want {
				t.Errorf("after %s, %s let %d more go, want %d", after, name, got, want)
			}
		}
	}
}

func TestTimeLiftsNoHold(t *testing.T) {
	g := guardOf(20, v1alpha1.ComponentStatus{})
	leave(g, 11, start)
	if got := leave(g, 1, start.Add(24*time.Hour)); got != 0 || g.Held() != 2 {
		t.Errorf("a day later %d left and %d are held, want 0 and 2", got, g.Held())
	}
}

func TestANamespaceThatLeavesTwiceCountsOnce(t *testing.T) {
	g := guardOf(20, v1alpha1.ComponentStatus{})
	leave(g, 8, start)
	g.Served = 20
	for i := range 8 {
		g.Leaves(fmt.Sprint(start.Unix(), "-", i))
	}
	if losing, served := g.Counts(); losing != 8 || served != 20 {
		t.Errorf("%d of %d are losing, want 8 of 20", losing, served)
	}
}
