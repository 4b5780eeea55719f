package jobs

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const writeNamespaces = `{apiGroups: [""], resources: [namespaces, namespaces/status, namespaces/finalize], verbs: [get, create, update, patch, delete]}`

// mayUse is a rule that lets someone give a parameter the values.
func mayUse(parameter, values string) string {
	return fmt.Sprintf("{apiGroups: [nsonboard.dev], resources: [parameters/%s], resourceNames: [%s], verbs: [use]}", parameter, values)
}

// mark sets a key of a namespace's labels or annotations.
func mark(s *scenario.Scenario, as *harness.User, namespace, field, key, value string, options ...client.PatchOption) error {
	patch := fmt.Appendf(nil, `{"metadata": {%q: {%q: %q}}}`, field, key, value)
	return as.Patch(s.Context(), scenario.Namespace(namespace).Object(), client.RawPatch(types.MergePatchType, patch), options...)
}

// waitRefused waits for the API server to take up a policy or a Component. The attempt should be a dry run.
func waitRefused(s *scenario.Scenario, attempt func() error, texts ...string) {
	s.T.Helper()
	s.Eventually("a refusal", func() error {
		if err := attempt(); err != nil {
			return scenario.Contains(err.Error(), texts...)
		}
		return errors.New("it is allowed")
	})
}

// waitRestricted waits until the user cannot create a namespace with the label.
func waitRestricted(s *scenario.Scenario, as *harness.User, key string) {
	s.T.Helper()
	waitRefused(s, func() error {
		return as.Create(s.Context(), s.NewNamespace("probe", labels.Set{key: "probe"}), client.DryRunAll)
	}, "is restricted")
}

func TestARestrictedValueTakesARight(t *testing.T) {
	s := scenario.Shared(t)
	team, plan := s.Name("team"), s.Name("plan")
	alice := s.User("alice", "["+writeNamespaces+", "+mayUse("team", "blue")+"]")
	earlier := s.Namespace("earlier", labels.Set{team: "red"})
	component := s.Component("teams", fmt.Sprintf(`parameters:
- {name: team, label: %s, restricted: true}
- {name: plan, annotation: %s, default: free, restricted: true}
- {name: note, label: note, default: ''}`, team, plan)+configMap("team", "team: '${params.team}'"))
	waitRestricted(s, alice, team)

	s.Refused(alice.Create(s.Context(), s.NewNamespace("red", labels.Set{team: "red"})),
		"parameter team of Component "+component, s.Name("alice")+" lacks the verb use on parameters/team in the group nsonboard.dev", `"red"`)
	blue := annotated(s, "blue", map[string]string{plan: "free"}, labels.Set{team: "blue", "note": "any"})
	s.Must(alice.Create(s.Context(), blue))
	s.WaitPhase(blue.Name, harness.Active)
	s.Refused(mark(s, alice, blue.Name, "labels", team, "red"), "parameters/team")
	s.Refused(mark(s, alice, blue.Name, "labels", team, ""), "parameters/team")
	s.Refused(mark(s, alice, blue.Name, "annotations", plan, "gold"), "parameters/plan", `"gold"`)
	s.Refused(mark(s, alice, blue.Name, "annotations", plan, "two\nlines"), "restricted parameter")
	for _, subresource := range []string{"status", "finalize"} {
		waitRefused(s, func() error { // a write of nsonboard's may come between
			forged := s.GetNamespace(blue.Name)
			forged.Labels[team] = "red"
			return alice.SubResource(subresource).Update(s.Context(), forged)
		}, "parameters/team")
	}
	equal(s, "the team", s.GetNamespace(blue.Name).Labels[team], "blue")

	s.Run("a value that is there stays", func(s *scenario.Scenario) {
		s.WaitField(scenario.ConfigMap(earlier, "team"), ".data.team", "red")
		s.Must(mark(s, alice, earlier, "labels", "note", "other"))
		s.Must(mark(s, alice, earlier, "labels", harness.EnabledLabel, "false"))
		s.WaitPhase(earlier, "")
	})
	s.Run("but opting in with it takes the right", func(s *scenario.Scenario) {
		s.Refused(mark(s, alice, earlier, "labels", harness.EnabledLabel, "TRUE"), `"red"`)
		s.Must(mark(s, alice, earlier, "labels", harness.EnabledLabel, "maybe"))
		forged := s.GetNamespace(earlier)
		forged.Labels[harness.PhaseLabel] = harness.Active
		s.Refused(alice.Status().Update(s.Context(), forged), `"red"`)
		s.Must(alice.Delete(s.Context(), forged))
	})
	s.Run("a backup tool may update Components", func(s *scenario.Scenario) {
		backup := s.User("backup", "["+writeNamespaces+", {apiGroups: [nsonboard.dev], resources: [components], verbs: [update]}]")
		s.Must(backup.Create(s.Context(), s.NewNamespace("restored", labels.Set{team: "red"})))
	})
	s.Run("a patch has the rights of its Component's account", func(s *scenario.Scenario) {
		account := "system:serviceaccount:default:" + s.Name("patcher")
		s.Grant(account, `[{apiGroups: [""], resources: [namespaces], verbs: [get, list, watch, patch]}]`)
		patch := s.Component("patch", fmt.Sprintf(`serviceAccountRef: {namespace: default, name: %s}
resources: [{mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {annotations: {%s: gold}}}}]`, s.Name("patcher"), plan))
		s.WaitPart(blue.Name, patch, harness.Failed, "parameters/plan")
		s.Grant(account, "["+mayUse("plan", "gold")+"]")
		s.WaitPart(blue.Name, patch, harness.Active)
	})
}

func TestComingIntoAComponentWithAValueTakesTheRight(t *testing.T) {
	for name, choice := range map[string]string{
		"selector":      "namespaceSelector: {matchExpressions: [{key: tier, operator: In, values: [gold]}]}",
		"match":         `match: "ns.labels[?'tier'].orValue('') == 'gold'"`,
		"failing match": `match: "ns.labels.tier == 'gold'"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Shared(t)
			team := s.Name("team")
			alice := s.User("alice", "["+writeNamespaces+"]")
			inside, outside := s.Namespace("inside", labels.Set{team: "red", "tier": "gold"}), s.Namespace("outside", labels.Set{team: "red"})
			s.Component("teams", fmt.Sprintf("%s\nparameters: [{name: team, label: %s, restricted: true}]", choice, team)+configMap("team", ""))
			waitRestricted(s, alice, team)
			s.WaitPhase(inside, harness.Active)
			if name == "failing match" {
				s.WaitPhase(outside, harness.Failed)
			}

			s.Must(mark(s, alice, inside, "labels", "other", "a"))
			s.Must(mark(s, alice, outside, "annotations", "other", "a"))
			s.Refused(mark(s, alice, outside, "labels", "tier", "gold"), `"red"`)
			s.Grant(s.Name("alice"), "["+mayUse("team", "red")+"]")
			s.Must(mark(s, alice, outside, "labels", "tier", "gold"))
		})
	}
}

// The policy fails open, so the largest request must stay within its cost limit.
func TestTheLastOfEightRestrictedParametersIsChecked(t *testing.T) {
	s := scenario.Shared(t)
	key := s.Name("key")
	var parameters []string
	rules := []string{writeNamespaces}
	for i := range 9 {
		parameters = append(parameters, fmt.Sprintf("{name: p%d, annotation: %s, restricted: true}", i, key))
		rules = append(rules, mayUse(fmt.Sprint("p", i), ""))
	}
	spec := func(count int) string {
		return "parameters: [" + strings.Join(parameters[:count], ", ") + "]" + configMap("a", "")
	}
	refused(s, "many", spec(9), "spec.parameters[8].restricted", "at most 8")
	s.Component("many", spec(8))
	alice := s.User("alice", "["+strings.Join(rules[:8], ", ")+"]")
	name := s.Create(annotated(s, "large", map[string]string{key: strings.Repeat("a", 250_000)}))
	waitRefused(s, func() error { return mark(s, alice, name, "annotations", key, "b", client.DryRunAll) }, "parameters/p7")

	large := annotated(s, "larger", map[string]string{key: strings.Repeat("b", 250_000)})
	for i := range 20_000 {
		large.Labels[fmt.Sprint("k", i)] = ""
	}
	s.Refused(alice.Create(s.Context(), large, client.DryRunAll), "restricted parameter")
	s.Refused(mark(s, alice, name, "annotations", key, large.Annotations[key]), "restricted parameter")
	s.Grant(s.Name("alice"), "["+rules[8]+"]")
	s.Must(mark(s, alice, name, "annotations", key, "b"))
}
