package objects

import (
	"fmt"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const viewRole = "roleRef: {kind: ClusterRole, name: view}"

// plainKinds are those that a plain create makes. Each body leaves out the defaults, and less is the body without the field at path.
var plainKinds = []struct{ kind, body, less, edit, path, want string }{
	{"ConfigMap", "data: {a: one}", "", "data: {a: two}", ".data.a", "one"},
	{"ServiceAccount", "automountServiceAccountToken: false, secrets: [{name: a}]", "secrets: [{name: a}]", "automountServiceAccountToken: null", ".automountServiceAccountToken", "false"},
	{"LimitRange", "spec: {limits: [{type: Container, default: {cpu: 0.5}}]}", "", "spec: {limits: [{type: Container}]}", ".spec.limits[0].default.cpu", "500m"},
	{"ResourceQuota", "spec: {hard: {pods: 1, cpu: 1000m}}", "spec: {hard: {cpu: 1}}", "spec: {hard: {pods: null}}", ".spec.hard.pods", "1"},
	{"Role", `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`, "", "rules: null", ".rules[0].verbs[0]", "get"},
	{"RoleBinding", viewRole + ", subjects: [{kind: Group, name: a}]", viewRole, "subjects: [{kind: Group, name: b}]", ".subjects[0].name", "a"},
}

func TestACreatedObjectIsKeptAsAnAppliedOneIs(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	var full, less []string
	for _, k := range plainKinds {
		full, less = append(full, manifest(k.kind, "it", k.body)), append(less, manifest(k.kind, "it", k.less))
	}
	s.Component("config", resources(full...))
	// The first and the last are tampered with, so that neither order of the check after a restart hides a fault.
	early, intact, late, watched, edited := active(s, "a"), active(s, "b"), active(s, "c"), active(s, "d"), active(s, "e")
	writes := func(namespace string, verbs ...string) []harness.Request {
		return s.Proxy.Requests(harness.Match{Verbs: verbs, Namespace: namespace, Where: func(r harness.Request) bool { return !r.DryRun && r.Resource != "events" }})
	}
	if creates := writes(intact, "create"); len(creates) != len(plainKinds) {
		t.Fatalf("want a plain create of each kind, got %v", creates)
	}
	tamper := func(namespace string) {
		for _, k := range plainKinds {
			s.Patch(ref(k.kind, namespace, "it"), "%s", k.edit)
		}
	}
	awaitRepairs := func(namespace string) {
		for _, k := range plainKinds {
			s.WaitField(ref(k.kind, namespace, "it"), k.path, k.want)
		}
	}

	tamper(watched)
	awaitRepairs(watched)

	s.Must(s.Server.Stop())
	tamper(early)
	tamper(late)
	s.Proxy.Forget()
	s.Must(s.Server.Start(s.Context()))
	awaitRepairs(early)
	awaitRepairs(late)
	s.Consistently("no write to what is intact", func() error {
		if needless := writes(intact, harness.Writes...); len(needless) > 0 {
			return fmt.Errorf("got %v", needless)
		}
		return nil
	})

	s.Patch(ref("ConfigMap", edited, "it"), "data: {theirs: kept}")
	edit(s, resources(less...), edited)
	for _, namespace := range []string{edited, watched} {
		for _, k := range plainKinds {
			s.WaitField(ref(k.kind, namespace, "it"), k.path, "")
		}
	}
	s.Must(s.HasField(ref("ConfigMap", edited, "it"), ".data", `{"theirs":"kept"}`))
}

func TestWhatACreateWouldLoseIsApplied(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources(manifest("RoleBinding", "nobody", viewRole+", subjects: []")))
	binding := ref("RoleBinding", active(s, "team"), "nobody")

	s.Patch(binding, "subjects: [{kind: Group, name: intruders}]")
	s.WaitField(binding, ".subjects", "")

	misspelt := s.Component("misspelt", resources(manifest("ServiceAccount", "it", "automountToken: false")))
	s.WaitPart(binding.Namespace, misspelt, harness.Failed, "automountToken")
}
