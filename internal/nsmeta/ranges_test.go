package nsmeta

import (
	"fmt"
	"testing"
)

func TestRangesCoverEveryOutdatedNamespaceAndStayFew(t *testing.T) {
	for _, c := range []struct{ total, every, ranges int }{{1000, 1, 1}, {200, 2, 100}, {1000, 2, 100}} {
		var r Ranges
		name := func(i int) string { return fmt.Sprintf("team-%04d", i) }
		for i := range c.total {
			if i%c.every == 0 {
				r.Add(name(i))
			} else {
				r.Skip()
			}
		}
		if len(r.Outdated.Namespaces) != c.ranges || int(r.Outdated.Count) != c.total/c.every {
			t.Errorf("%+v gives %+v", c, r.Outdated)
		}
		for i := range c.total {
			if got, want := IsOutdated(r.Outdated, name(i)), i%c.every == 0; got != want && (want || i < 2*(maxRanges-1)) {
				t.Errorf("%+v: %s is outdated: %t", c, name(i), got)
			}
		}
	}
}
