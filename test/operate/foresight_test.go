package operate

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestRenderFindsWhatTheServerWouldFailWithConflict(t *testing.T) {
	t.Parallel()
	const (
		namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {nsonboard.dev/enabled: 'true'}}}\n"
		component = "---\n{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: %s}, spec: {resources: [{%s}]}}\n"
		object    = "manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings%s}, data: {%s}}"
	)
	own := func(data string) string { return fmt.Sprintf(object, "", data) }
	shared := func(data string) string { return fmt.Sprintf(object, ", namespace: hub", data) }
	for title, c := range map[string]struct {
		resources []string
		code      int
		want      string
	}{
		"two Components":       {[]string{own("a: b"), own("a: c")}, 2, "belongs to Component c0"},
		"one that adopts":      {[]string{own("a: b"), "adopt: true, " + own("a: c")}, 2, "belongs to Component c0"},
		"an initial one first": {[]string{"mode: Initial, " + own("a: b"), own("a: b")}, 2, "Component c0 has released it"},
		"two namespaces":       {[]string{shared("a: '${ns.name}'")}, 2, "namespace shop renders it differently"},
		"two patches":          {[]string{"mode: Patch, " + own("a: b"), "mode: Patch, " + own("a: c")}, 2, "data.a"},
		"an enforced field":    {[]string{"mode: Patch, " + own("a: b"), own("a: c")}, 2, "Component c1 enforces"},
		"two Components alike": {[]string{own("a: b"), own("a: b")}, 0, "a: b"},
		"a bad entry":          {[]string{`forEach: "['a', '']", manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${item}'}}`}, 2, "metadata.name"},
		"shared alike":         {[]string{shared("a: b")}, 0, "namespace: hub"},
		"a patch that adds":    {[]string{own("a: b"), "mode: Patch, " + own("c: d")}, 0, "a patch"},
		"two initial objects":  {[]string{"mode: Initial, " + own("a: b"), "mode: Initial, " + own("a: c")}, 0, "initial"},
	} {
		t.Run(title, func(t *testing.T) {
			files := []string{fmt.Sprintf(namespace, "shop"), fmt.Sprintf(namespace, "blog")}
			for i, resource := range c.resources {
				files = append(files, fmt.Sprintf(component, fmt.Sprint("c", i), resource))
			}
			exits(t, run(t, harness.Command{Args: []string{"render", "-f", "-"}, Stdin: strings.Join(files, "")}), c.code, c.want)
		})
	}
}

func TestAuditCountsANamespaceOnce(t *testing.T) {
	s := scenario.Shared(t)
	name := s.PlainNamespace("team")
	s.WaitObject(scenario.ServiceAccount(name, "default"))
	const patch = "apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: pull}]"
	spec := lines("resources:", "- {mode: Patch, manifest: {"+patch+", metadata: {name: default}}}", "- {mode: Patch, selector: {}, manifest: {"+patch+"}}")

	result := run(t, harness.Command{
		Args: []string{"audit", "-f", "-", ours(s), "--onboard", scenario.Label}, Env: s.Admin.Env(),
		Stdin: string(must(yaml.Marshal(s.NewComponent("base", spec).Object))),
	})

	exits(t, result, 1, "ServiceAccount default in 1 namespace ("+name+")", "1 finding in 1 of 1")
}

func TestADependencyThatDoesNotExistIsToldOf(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	base := s.Name("base")
	spec := "dependsOn: [" + base + "]" + settings("v1")
	const other = "resources: [manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}]"

	exits(t, plan(s, "config", spec), 2, "Component "+base+" does not exist") // with no namespace to show it
	exits(t, planAll(s, []string{"config", spec, "base", other}), 1)

	applied := must(harness.Command{
		Path: must(harness.Tool("kubectl")), Args: []string{"apply", "-f", "-"}, Env: s.Admin.Env(),
		Stdin: string(must(yaml.Marshal(s.NewComponent("config", spec).Object))),
	}.Run(s.Context()))
	s.Must(scenario.Contains(applied.Stderr, "Warning: spec.dependsOn: Component "+base+" does not exist"))
	config, name := s.Name("config"), s.Namespace("team")
	waitCondition(s, config, "Ready", "DependencyMissing", base)
	diagnoses(s, 1, "Component "+base+" does not exist")

	s.Must(s.Admin.ApplyObject(s.Context(), s.NewComponent("base", other)))
	exits(t, nsonboard(s, "status", "--wait"), 0)
	s.WaitPart(name, config, harness.Active)
	waitCondition(s, config, "Ready", "Serving")
	exits(t, nsonboard(s, "plan", "--delete", base), 2, "Component "+config+" depends on it")
	s.Must(scenario.Contains(s.Kubectl("delete", "component", base, "--dry-run=server").Stderr, "Warning: Component "+config+" depends on it"))
}

func TestARoleThatGrantsMoreThanWeHoldPassesNoCheck(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Grant("system:serviceaccount:default:roles",
		`[{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch, delete]}]`)
	const (
		account = "serviceAccountRef: {namespace: default, name: roles}\n"
		rbac    = "resources: [manifest: {apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: it}, "
		role    = account + rbac + "kind: Role, rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]}]"
	)
	binding := func(role, subject string) string {
		return rbac + "kind: RoleBinding, roleRef: {kind: ClusterRole, name: " + role + "}, subjects: [{kind: ServiceAccount, namespace: default, name: " + subject + "}]}]"
	}

	// No namespace is there, so the server has been refused nothing.
	s.Component("role", role)
	s.Component("binding", account+strings.Replace(binding("view", "app"), "name: it", "name: viewers", 1))
	s.Component("typo", account+binding("veiw", "app"))
	diagnoses(s, 1, "ClusterRole veiw, which does not exist", `resources: ["secrets"], verbs: ["get"]`, `resourceNames: ["view"], verbs: ["bind"]`)
	s.Component("role", strings.Replace(strings.TrimSuffix(role, "]"), "[manifest:", "[{when: 'false', manifest:", 1)+"}]")
	for _, base := range []string{"binding", "typo"} {
		s.Delete(scenario.Component(s.Name(base)))
		s.WaitGone(scenario.Component(s.Name(base)))
	}
	diagnoses(s, 0)
	s.Delete(scenario.Component(s.Name("role")))
	s.WaitGone(scenario.Component(s.Name("role")))

	fleet(s, 1)
	exits(t, planAll(s, []string{"access", binding("edit", "someone-else"), "role", role}), 2, "fail with MissingRights")
	exits(t, planAll(s, []string{"access", binding("view", "roles"), "role", role}), 2, "fail with MissingRights")
	exits(t, planAll(s, []string{"access", binding("edit", "roles"), "role", role}), 1, "create Role it", "RoleBinding it of this plan")

	// What a part needs may come later in its own run, which a retry then finds.
	const own = `{manifest: {apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: own}, `
	exits(t, plan(s, "ordered", account+"resources: ["+own+"kind: RoleBinding, roleRef: {kind: Role, name: own}}}, "+own+"kind: Role}}]"), 1, "2 to create")
}

func TestAnUnrelatedCRDInThePlanExcusesNoUnknownKind(t *testing.T) {
	s := scenario.Shared(t)
	fleet(s, 1)
	group := s.ID + ".example.com"
	crd := `resources: [manifest: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.` + group + `},
  spec: {group: ` + group + `, scope: Namespaced, names: {kind: Thing, plural: things},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}]`
	of := func(kind string) string {
		return "resources: [manifest: {apiVersion: " + group + "/v1, kind: " + kind + ", metadata: {name: it}}]"
	}

	exits(t, planAll(s, []string{"kinds", crd, "user", of("Thing")}), 1, "undecided", "things."+group)
	exits(t, planAll(s, []string{"kinds", crd, "user", of("Gadget")}), 2, "fail with UnknownKind")
}
