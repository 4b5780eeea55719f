package operate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// planAll plans several Components, given as base and spec in turn.
func planAll(s *scenario.Scenario, basesAndSpecs []string) harness.Result {
	s.T.Helper()
	var manifests []string
	for pair := range slices.Chunk(basesAndSpecs, 2) {
		manifests = append(manifests, string(must(yaml.Marshal(s.NewComponent(pair[0], pair[1]).Object))))
	}
	return run(s.T, harness.Command{Args: []string{"plan", "-f", "-"}, Env: s.Admin.Env(), Stdin: strings.Join(manifests, "---\n")})
}

func TestComponentsOfOnePlanSeeEachOther(t *testing.T) {
	s := scenario.Shared(t)
	fleet(s, 1)
	platform := s.PlainNamespace("platform")
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: %s}, stringData: {a: b}}", platform)
	s.Grant("system:serviceaccount:"+platform+":copier", `[{apiGroups: [""], resources: [secrets], resourceNames: [registry], verbs: [get, list, watch]}]`)
	const account = "\nresources: [manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}]"

	s.Run("rights", func(s *scenario.Scenario) {
		exits(s.T, planAll(s, []string{
			"pull-secret", lines("dependsOn: ["+s.Name("access")+"]", "watchScope: Namespace", "serviceAccountRef: {namespace: "+platform+", name: copier}",
				"resources: [copy: {kind: Secret, namespace: "+platform+", name: registry}]"),
			"access", `resources: [manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: copier},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: copier, namespace: ` + platform + `}]}]`,
		}), 1, "create Secret registry", "create RoleBinding copier", "RoleBinding copier of this plan gives")
	})
	s.Run("a patch's target and a copy's source", func(s *scenario.Scenario) {
		exits(s.T, planAll(s, []string{
			"user", lines("resources:", "- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: [{name: pull}]}}",
				"- copy: {kind: ConfigMap, namespace: "+platform+", name: ca}"),
			"maker", lines("resources:", "- manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}",
				"- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: ca, namespace: "+platform+"}, data: {from: maker}}"),
		}), 1, "change ServiceAccount app", "create ConfigMap ca in", "Plan: 3 to create, 1 to change")
	})
	s.Run("a label", func(s *scenario.Scenario) {
		exits(s.T, planAll(s, []string{
			"meshed", "namespaceSelector: {matchLabels: {mesh: 'yes'}}" + account,
			"labeller", "resources: [{mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {mesh: 'yes'}}}}]",
		}), 1, "create ServiceAccount app")
	})
	s.Run("one object twice", func(s *scenario.Scenario) {
		exits(s.T, planAll(s, []string{"one", account, "two", account}), 1, "Plan: 1 to create, in")
		exits(s.T, planAll(s, []string{"one", account, "two", strings.Replace(account, "name: app", "name: app, labels: {a: b}", 1)}), 2, "Conflict", "belongs to Component "+s.Name("one"))
	})
}

func TestAPlanOfARenameShowsAHandOverAndNoDeletion(t *testing.T) {
	s := scenario.Shared(t)
	config, _ := fleet(s, 12)

	result := plan(s, "renamed", settings("v1"), "--delete", config)
	s.Must(scenario.Contains(result.Stdout, "hand over ConfigMap settings in 12 namespaces", "To Component "+s.Name("renamed"), "Plan: 12 to hand over, in 12 namespaces."))
	if result.ExitCode != 1 || strings.Contains(result.Stdout, "Warning") {
		t.Errorf("exit code %d, and:\n%s", result.ExitCode, result.Stdout)
	}
	s.Must(scenario.Contains(plan(s, "renamed", settings("v2"), "--delete", config).Stdout, "12 to hand over, 12 to change, in"))
	s.Must(scenario.Contains(plan(s, "rival", settings("v2")).Stdout, "fail with Conflict in 12 namespaces"))
}

func TestAPlanOfAHandOverTellsOfWhatWaitsForARestore(t *testing.T) {
	s := scenario.Shared(t)
	config, name := s.Component("config", settings("v1")+lines(account("extra", ""))), s.Namespace("team")
	s.WaitPart(name, config, harness.Active)
	s.SetAnnotation(scenario.Namespace(name), harness.RestoringAnnotation, "yes")

	result := plan(s, "renamed", settings("v1"), "--delete", config)

	s.Must(scenario.Contains(result.Stdout, "hand over ConfigMap settings", "undecided", "/extra stays as it is until the restore is over"))
}

func TestNamespacesOfOnePlanSeeTheObjectThatTheyShare(t *testing.T) {
	s := scenario.Shared(t)
	_, names := fleet(s, 2)
	shared := "resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: " + s.PlainNamespace("platform") + "}, data: {of: '%s'}}]"

	exits(t, plan(s, "alike", fmt.Sprintf(shared, "all")), 1, "create ConfigMap")
	exits(t, plan(s, "unlike", fmt.Sprintf(shared, "${ns.name}")), 2, "fail with Conflict in 1 namespace ("+names[1]+")", names[0]+" renders it differently", "1 to create")
}

func TestAPlanFoldsOnlyWhatIsAlike(t *testing.T) {
	s := scenario.Shared(t)
	const object = "- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: "
	config := s.Component("config", lines("resources:", object+"{value: old, precious: data}}", `- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'of-${ns.labels.n}'}}`))
	for i := range 8 {
		s.WaitPart(s.Namespace(fmt.Sprint("team-", i), labels.Set{"n": fmt.Sprint("n", i)}), config, harness.Active)
	}

	result := plan(s, "config", lines("resources:", object+`{value: '${ns.labels.n}', precious: "${ns.labels.n == 'n7' ? dyn(null) : 'data'}"}}`))

	exits(t, result, 1, "change ConfigMap: 2 more", "-   precious: data", "delete ConfigMap of-n5", "delete ConfigMap of-n6", "delete ConfigMap of-n7")
}

func TestAPlanTellsAMissingLabelFromAHooksOutput(t *testing.T) {
	s := scenario.Shared(t)
	fleet(s, 1)
	const hook = "hooks: [{name: vault, url: 'https://vault.invalid', secretRef: {name: key}}]"

	exits(t, plan(s, "config", hook+settings("${hooks.vault.role}")), 1, "undecided", "what the hooks answer")
	exits(t, plan(s, "config", hook+settings("${ns.labels.owner}")), 2, "fail with RenderFailed", "no such key: owner")
	exits(t, plan(s, "config", hook+settings("${ns.labels.owner + hooks.vault.role}")), 2, "fail with RenderFailed", "no such key: owner")
}
