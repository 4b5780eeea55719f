package jobs

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// waitEvaluated waits until the policy's binding selects just these Components.
func waitEvaluated(s *scenario.Scenario, want ...string) {
	s.T.Helper()
	s.Eventually("the others to be listed", func() error {
		got := s.Kubectl("get", "components", "-l", "!"+v1alpha1.LabelListed, "-o", "jsonpath={.items[*].metadata.name}").Stdout
		if got != strings.Join(want, " ") {
			return fmt.Errorf("the policy is evaluated for %q", got)
		}
		return nil
	})
}

func TestThePolicyIsEvaluatedOnceForAllComponents(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	alice := s.User("alice", "["+writeNamespaces+", "+mayUse("team", "blue")+"]")
	restricting := func(name string) string {
		return fmt.Sprintf("parameters: [{name: %s, label: %[1]s, default: free, restricted: true}]", name) + configMap(name, "")
	}
	claim := func(key, value string) error {
		return alice.Create(s.Context(), s.NewNamespace("probe", labels.Set{key: value}), client.DryRunAll)
	}
	red := s.Namespace("red", labels.Set{"team": "red", "zone": ""})
	s.Component("plain", configMap("plain", ""))
	first, second := s.Component("a", restricting("first")), s.Component("b", restricting("second"))
	selected := s.Component("c", "namespaceSelector: {matchLabels: {tier: gold}}\n"+restricting("team"))
	matched := s.Component("d", "match: \"ns.annotations[?'plan'].orValue('') == 'gold'\"\n"+restricting("team"))
	bronze := s.Component("e", "namespaceSelector: {matchLabels: {tier: bronze, zone: ''}}\n"+restricting("team"))
	zoned := s.Component("f", "namespaceSelector: {matchExpressions: [{key: zone, operator: In, values: [east]}]}\n"+restricting("team"))
	waitEvaluated(s, first)
	waitRestricted(s, alice, "team")
	s.WaitPhase(red, harness.Active)
	holds := func(s *scenario.Scenario) {
		s.Refused(claim("second", "x"), "parameter second of Component "+second)
		s.Refused(claim("team", "red"), "parameters/team")
		s.Refused(mark(s, alice, red, "labels", "tier", "gold"), "of Component "+selected, `"red"`)
		s.Refused(mark(s, alice, red, "annotations", "plan", "gold"), "of Component "+matched, `"red"`)
		s.Refused(mark(s, alice, red, "labels", "tier", "bronze"), "of Component "+bronze)
		s.Refused(mark(s, alice, red, "labels", "zone", "east"), "of Component "+zoned)
		s.Must(claim("second", "free"))
		s.Must(claim("team", "blue"))
		s.Must(mark(s, alice, red, "labels", "tier", "silver", client.DryRunAll))
	}
	holds(s)

	s.Run("while nsonboard is down", func(s *scenario.Scenario) {
		s.Server.Kill()
		holds(s)
		// As kubectl replace does.
		s.Patch(scenario.Component(first), "metadata: {labels: null, finalizers: null}")
		s.Patch(scenario.Component(selected), "metadata: {labels: null, finalizers: null}")
		waitEvaluated(s, first, selected)
		s.Consistently("the restrictions to hold", func() error { holds(s); return nil })
		s.Must(s.Server.Start(s.Context()))
		waitEvaluated(s, first)
	})
	s.Run("and while the one that lists them is deleted", func(s *scenario.Scenario) {
		s.Delete(scenario.Component(first))
		s.Eventually("it to go", func() error {
			holds(s)
			return s.Absent(scenario.Component(first))
		})
		waitEvaluated(s, second)
		holds(s)
	})
	s.Run("an edit reaches the list", func(s *scenario.Scenario) {
		s.Component("c", restricting("cost"))
		for _, name := range []string{"d", "e", "f"} {
			s.Component(name, configMap(name, ""))
		}
		waitRestricted(s, alice, "cost")
		s.Eventually("team to be free", func() error { return claim("team", "red") })
		waitEvaluated(s, second)
	})
}

// The policy fails open, so the longest list must stay within its cost limit, whatever the request.
func TestTheLastOfTheLongestListIsChecked(t *testing.T) {
	const components, each = 65, 8
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	alice := s.User("alice", "["+writeNamespaces+"]")
	all := annotated(s, "all", map[string]string{}, labels.Set{})
	for c := range components {
		var parameters []string
		for p := c * each; p < (c+1)*each; p++ {
			parameters = append(parameters, fmt.Sprintf("{name: p%d, annotation: a%[1]d, restricted: true}", p))
			all.Annotations[fmt.Sprint("a", p)] = strings.Repeat("a", 450)
		}
		s.Apply(`{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: c%02d}, spec: {
  namespaceSelector: {matchLabels: {c%02[1]d: ""}}, parameters: [%s], resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}}`,
			c, strings.Join(parameters, ", "))
	}
	waitEvaluated(s, "c00")
	for i := range 20_000 {
		all.Labels[fmt.Sprint("k", i)] = ""
	}
	waitRefused(s, func() error { return alice.Create(s.Context(), all.DeepCopy(), client.DryRunAll) }, "at most 16 values")

	s.Create(all)
	s.Must(mark(s, alice, all.Name, "labels", "other", "a"))
	s.Refused(mark(s, alice, all.Name, "annotations", "a519", "b"), "parameters/p519")
	s.Refused(mark(s, alice, all.Name, "labels", "c64", ""), "of Component c64")
	var selectAll []string
	for c := range components {
		selectAll = append(selectAll, fmt.Sprintf(`"c%02d": ""`, c))
	}
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%s}}}`, strings.Join(selectAll, ", "))
	s.Refused(alice.Patch(s.Context(), all, client.RawPatch(types.MergePatchType, patch)), "at most 16 values")
}
