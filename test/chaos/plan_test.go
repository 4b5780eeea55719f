package main

import (
	"slices"
	"testing"
	"time"
)

func TestASeedAlwaysGivesTheSamePlan(t *testing.T) {
	seen := map[string]bool{}
	for seed := uint64(1); seed <= 200; seed++ {
		text := drawPlan(seed).String()
		if again := drawPlan(seed).String(); again != text || seen[text] {
			t.Fatalf("seed %d gave %q and then %q; another seed gave it too: %t", seed, text, again, seen[text])
		}
		seen[text] = true
	}
}

// `make chaos-ci` counts on this.
func TestTheFirst18SeedsHaveEveryShortFaultAndMistake(t *testing.T) {
	drawn := map[string]bool{}
	for seed := uint64(1); seed <= 18; seed++ {
		drawn[drawPlan(seed).mistake.name] = true
		for _, s := range drawPlan(seed).steps {
			drawn[s.name] = true
		}
	}
	for _, f := range catalogue {
		if !drawn[f.name] {
			t.Errorf("%s is not drawn", f.name)
		}
	}
	for _, m := range mistakes {
		if !drawn[m.name] {
			t.Errorf("%s is not drawn", m.name)
		}
	}
}

func TestTheLongOutageIsDrawnAndOutlastsTheClientsDefaultPatience(t *testing.T) {
	if p := drawPlan(longOutageEvery); !slices.ContainsFunc(p.steps, func(s step) bool { return s.lasts > 2*time.Minute }) {
		t.Errorf("the plan is %s", p)
	}
}

func TestSeedsAreParsed(t *testing.T) {
	if seeds, err := parseSeeds("7, 2-4,3"); err != nil || !slices.Equal(seeds, []uint64{2, 3, 4, 7}) {
		t.Errorf("got %v, %v", seeds, err)
	}
	for _, text := range []string{"", "0", "x", "5-1", "1-", "-1", "1-99999999999"} {
		if seeds, err := parseSeeds(text); err == nil {
			t.Errorf("%q gave %v", text, seeds)
		}
	}
}
