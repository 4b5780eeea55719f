package nsmeta

import (
	"testing"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestOutlook(t *testing.T) {
	const pending, active, failed = v1alpha1.PhasePending, v1alpha1.PhaseActive, v1alpha1.PhaseFailed
	waits := func(components ...string) Progress { return Progress{Phase: pending, WaitsFor: components} }
	others := map[string]Progress{
		"active": {Phase: active}, "working": {Phase: pending}, "failed": {Phase: failed}, "retried": {Phase: failed, Due: true},
		"paused": {Phase: pending, Held: true}, "behind": waits("failed"), "round": waits("about"), "about": waits("round"),
	}
	for name, c := range map[string]struct {
		part Progress
		want Outlook
	}{
		"active":                    {others["active"], AtRest},
		"failed":                    {others["failed"], AtRest},
		"paused":                    {others["paused"], AtRest},
		"pending":                   {others["working"], Moving},
		"removing":                  {Progress{Phase: v1alpha1.PhaseRemoving}, Moving},
		"an edit is due":            {Progress{Phase: active, Due: true}, Moving},
		"behind work":               {waits("active", "working"), Moving},
		"behind a failure's mend":   {waits("retried"), Moving},
		"behind a failure":          {waits("paused", "failed"), BehindFailure},
		"two steps behind one":      {waits("behind"), BehindFailure},
		"behind a pause":            {waits("paused"), Stranded},
		"behind what doesn't exist": {waits("working", "absent"), Stranded},
		"behind a cycle":            {waits("round"), Moving},
	} {
		if got := c.part.Outlook(func(component string) Progress { return others[component] }); got != c.want {
			t.Errorf("%s: the outlook is %d, want %d", name, got, c.want)
		}
	}
}
