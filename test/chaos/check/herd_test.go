package check

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/test/harness"
)

func ownerKey(i int) Key { return Key{"configmaps", fmt.Sprint("herd-", i), "owner"} }

func (s *story) owner(i int, generation, value string) {
	meta := ours(generation)
	meta.Labels[harness.ComponentLabel] = Herd
	s.put(ownerKey(i), &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"value": value}})
}

func (s *story) herdPart(i int, enabled, revision, reason string) {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ownerKey(i).Namespace, Labels: HerdLabels(i)}}
	ns.Labels[harness.EnabledLabel] = enabled
	s.Name(ns.Name)
	s.put(Key{Resource: "namespaces", Name: ns.Name}, withPart(ns, Herd, revision, reason))
}

func onboardedHerd() *story {
	s := storyOf(Herd)
	for i := range HerdSize {
		s.owner(i, "1", "nobody")
		s.herdPart(i, "true", "one", provisioned)
	}
	return s
}

func TestABadEditMustHaltInItsWave(t *testing.T) {
	halted := map[string]any{"type": "RolledOut", "reason": "Halted"}
	fail := func(s *story) { s.herdPart(0, "true", "two", "RenderFailed") }
	halt := func(s *story) { s.component(Herd, BadEdit, "two", halted); fail(s); s.owner(3, "2", "web") }
	revert := func(s *story) {
		halt(s)
		s.component(Herd, BadEdit+1, "one")
		s.herdPart(0, "true", "one", provisioned)
	}
	judge(t, onboardedHerd, []ending{
		{"", halt},
		{"", func(s *story) { revert(s); s.owner(3, "1", "nobody") }},
		{string(HaltHolds), func(s *story) { halt(s); s.owner(4, "2", "web") }},
		{"herd-4 is past the wave", func(s *story) { halt(s); s.put(ownerKey(4), nil) }},
		{"is not Halted", func(s *story) { s.component(Herd, BadEdit, "two"); fail(s) }},
		{"no part has failed", func(s *story) { s.component(Herd, BadEdit, "two", halted) }},
		{`holds "web", not "nobody"`, revert},
		// A status that is on its way may land after the next edit's object.
		{"", func(s *story) {
			s.herdPart(3, "true", "one", "Outstanding")
			halt(s)
			s.herdPart(3, "true", "one", provisioned)
		}},
		{"", func(s *story) {
			revert(s)
			s.owner(3, "1", "nobody")
			s.herdPart(3, "true", "two", provisioned)
			s.herdPart(3, "true", "one", provisioned)
		}},
		{"is of generation 1, not 2", func(s *story) { halt(s); s.herdPart(2, "true", "two", provisioned) }},
	})
}

func TestAMassRemovalMustStopAtTheLimit(t *testing.T) {
	optOut := func(s *story) {
		for i := range HerdSize {
			s.herdPart(i, "false", "one", "RemovalHeld")
		}
		for i := range removalLimit {
			s.put(ownerKey(i), nil)
		}
	}
	hold := func(s *story) {
		optOut(s)
		s.component(Herd, GoodEdit, "one", map[string]any{"type": "RemovalsHeld", "status": "True"})
	}
	approve := func(s *story) {
		hold(s)
		component := harness.Component(Herd)
		component.SetGeneration(GoodEdit)
		component.SetAnnotations(map[string]string{ApprovalAnnotation: "now"})
		s.put(herdKey, component)
	}
	judge(t, onboardedHerd, []ending{
		{"", hold},
		{"", func(s *story) {
			approve(s)
			for i := range HerdSize {
				s.put(ownerKey(i), nil)
				s.put(Key{Resource: "namespaces", Name: ownerKey(i).Namespace}, nil)
			}
		}},
		{string(GuardHolds), func(s *story) { hold(s); s.put(ownerKey(removalLimit), nil) }},
		{"does not say that removals are held", optOut},
		{"neither emptied nor held", func(s *story) { hold(s); s.herdPart(removalLimit, "false", "one", "Removing") }},
		{"herd-10/owner should be gone", approve},
	})
}
