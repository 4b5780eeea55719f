package nsmeta

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	active   = v1alpha1.PhaseActive
	pending  = v1alpha1.PhasePending
	failed   = v1alpha1.PhaseFailed
	removing = v1alpha1.PhaseRemoving
)

func randomParts(random *rand.Rand) []Part {
	states := []Part{
		{Phase: active, Reason: v1alpha1.ReasonProvisioned}, {Phase: active, Reason: v1alpha1.ReasonProvisioned}, {Phase: pending, Reason: v1alpha1.ReasonOutstanding},
		{Phase: failed, Reason: "Denied", RegressedFrom: "abc"}, {Phase: removing, Reason: v1alpha1.ReasonRemovalHeld, Hash: Removal},
		{Phase: pending, Reason: v1alpha1.ReasonRemovalHeld}, {Phase: removing, Reason: v1alpha1.ReasonLeftOver, Hash: Removal},
	}
	var parts []Part
	for i := range random.IntN(6) {
		part := states[random.IntN(len(states))]
		part.Component, part.Hash = fmt.Sprint("c", i), cmp.Or(part.Hash, Hash{fmt.Sprint(random.Int()), fmt.Sprint(random.Int())})
		parts = append(parts, part)
	}
	return parts
}

func TestPhaseProperties(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		parts := randomParts(random)
		counts := map[v1alpha1.Phase]int{}
		for _, part := range parts {
			counts[part.Phase]++
		}
		phase := Phase(true, parts)
		shuffled := slices.Clone(parts)
		random.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		for property, holds := range map[string]bool{
			"Failed exactly when a part is":             (phase == failed) == (counts[failed] > 0),
			"Active exactly when all parts are":         (phase == active) == (counts[active] > 0 && counts[active] == len(parts)),
			"never Removing while opted in":             phase == active || phase == pending || phase == failed,
			"the order does not matter":                 Phase(true, shuffled) == phase,
			"one more outstanding part ends Active":     Phase(true, append(shuffled, Part{Phase: pending})) != active,
			"opted out is Removing until the last goes": Phase(false, parts) == map[bool]v1alpha1.Phase{true: removing}[len(parts) > 0],
		} {
			if !holds {
				t.Fatalf("%s: not so for %v, which gives %s", property, parts, phase)
			}
		}
	}
}

func TestPartsAreReadAsTheyWereStored(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 1000 {
		parts := randomParts(random)
		ns := &corev1.Namespace{}
		ns.Annotations = map[string]string{v1alpha1.AnnotationParts: EncodeHashes(parts)}
		ns.Status.Conditions = []corev1.NamespaceCondition{{Type: v1alpha1.ConditionOnboarded}}
		for _, part := range slices.Backward(parts) {
			ns.Status.Conditions = append(ns.Status.Conditions, part.Condition())
		}
		if got := Parts(ns); !reflect.DeepEqual(got, parts) {
			t.Fatalf("got %v, want %v", got, parts)
		}
	}
}

func TestWhoIsEnabled(t *testing.T) {
	const label, phase = v1alpha1.LabelEnabled, v1alpha1.LabelPhase
	for _, c := range []struct {
		selector, name string
		labels         map[string]string
		want           bool
	}{
		{"", "a", map[string]string{label: "TRUE"}, true},
		{"", "a", map[string]string{label: "False", phase: "Active"}, false},
		{"", "a", map[string]string{label: "yes"}, false},
		{"", "a", map[string]string{label: "yes", phase: "Failed"}, true},
		{"", "a", map[string]string{label: "yes", phase: "Removing"}, false},
		{"", "kube-a", map[string]string{label: "true"}, false},
		{"", "own", map[string]string{label: "true"}, false},
		{"team,env!=test", "a", map[string]string{"team": "x"}, true},
		{"team,env!=test", "a", map[string]string{label: "true"}, false},
	} {
		s, err := NewSelector(c.selector, "own")
		if err != nil || s.Enabled(c.name, c.labels) != c.want || !s.Enabled("probe", s.Example()) {
			t.Errorf("%+v: error %v", c, err)
		}
	}
}
