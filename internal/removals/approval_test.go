package removals

import (
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestAnApprovalIsGoodOnce(t *testing.T) {
	// In a story, a and b set the annotation to one of two approvals, and - clears it. e is an edit, u a use, w a wait, and r a restart.
	// n makes the Component anew.
	for story, want := range map[string]bool{
		"a": true, "ae": true, "au": true, "aur": true, "aer": true, "auw-b": true, "ar": true, "a-a": true,
		"auw": false, "aee": false, "aue": false, "auw-a": false, "auw-ra": false, "auw-are": false, "au-a": false,
		"aurw": false, "aure": false, "auw-buw-a": false, "an": false, "an-a": false, "anb": true,
	} {
		c, now := &v1alpha1.Component{}, start
		c.Generation, c.Annotations = 1, map[string]string{}
		var g *Guard
		restart := func(status v1alpha1.ComponentStatus) {
			c.Status = status
			g = NewGuard(&status)
			g.Configure(c, true, now)
		}
		restart(c.Status)
		for _, step := range story {
			switch step {
			case 'a', 'b', '-':
				c.Annotations[v1alpha1.AnnotationApproveRemovals] = map[rune]string{'a': start.Format(time.RFC3339), 'b': start.Add(time.Second).Format(time.RFC3339)}[step]
				g.Configure(c, false, now)
			case 'e':
				c.Generation++
				g.Configure(c, true, now)
			case 'u':
				g.UseApproval(now)
			case 'w':
				now = now.Add(spentAfter)
				g.SpendApproval(now)
			case 'r':
				restart(v1alpha1.ComponentStatus{UsedApprovals: g.UsedApprovals()})
			case 'n':
				restart(v1alpha1.ComponentStatus{ObservedGeneration: -1})
			}
		}
		if got := g.UseApproval(now); got != want {
			t.Errorf("%s: approved is %t, want %t", story, got, want)
		}
	}
}
