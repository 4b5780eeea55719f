package objects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// patchedKinds have one value that changes, at path.
var patchedKinds = []struct{ kind, body, path string }{
	{"ConfigMap", "data: {a: '%d', b: same}", ".data.a"},
	{"Secret", "stringData: {b: same}, data: {a: '%d000'}", ".data.a"},
	{"ResourceQuota", "spec: {hard: {pods: %d}}", ".spec.hard.pods"},
	{"LimitRange", "spec: {limits: [{type: Container, default: {cpu: %d}}]}", ".spec.limits[0].defaultRequest.cpu"},
	{"Role", `rules: [{apiGroups: [""], resources: [pods], resourceNames: ['%d'], verbs: [get]}]`, ".rules[0].resourceNames[0]"},
	{"RoleBinding", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: Group, name: '%d'}]", ".subjects[0].name"},
}

func TestANewValueCostsOneWriteAndNoRead(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	spec := func(value int) string {
		var all []string
		for _, k := range patchedKinds {
			all = append(all, manifest(k.kind, "it", fmt.Sprintf(k.body, value)))
		}
		return resources(all...)
	}
	s.Component("config", spec(1))
	namespace := active(s, "team")
	config := ref("ConfigMap", namespace, "it")
	change := func(s *scenario.Scenario, value int) {
		s.Proxy.Forget()
		edit(s, spec(value), namespace)
		for _, k := range patchedKinds {
			if got := s.Field(ref(k.kind, namespace, "it"), k.path); strings.TrimSuffix(got, "000") != fmt.Sprint(value) {
				s.T.Errorf("the %s has %q, want %d", k.kind, got, value)
			}
			requests := s.Proxy.Requests(harness.Match{Namespace: namespace, Resource: strings.ToLower(k.kind) + "s"})
			if len(requests) != 1 || requests[0].Verb != "patch" {
				s.T.Errorf("the %s took %v, want one patch", k.kind, requests)
			}
		}
	}

	change(s, 2)
	s.WaitLog(`"msg":"Changed"`, `"fields":["data.a"]`)
	s.Run("also after a restart, and beside another's field", func(s *scenario.Scenario) {
		s.Must(s.Server.Stop())
		s.Patch(config, "{data: {theirs: kept}, metadata: {labels: {theirs: kept}}}")
		s.Must(s.Server.Start(s.Context()))
		s.Consistently("the check after the restart to be over", s.Unchanged(config))
		change(s, 3)
		s.Must(s.HasField(config, ".data", `{"a":"3","b":"same","theirs":"kept"}`))
		s.Must(s.HasField(config, ".metadata.labels.theirs", "kept"))
	})
	s.Run("the value is kept", func(s *scenario.Scenario) {
		s.Patch(config, "data: {a: theirs}")
		s.WaitField(config, ".data.a", "3")
	})
	s.Run("and goes when it is dropped", func(s *scenario.Scenario) {
		edit(s, spec(4), namespace)
		edit(s, resources(manifest("ConfigMap", "it", "data: {b: same}"), manifest("Secret", "it", "stringData: {b: same}")), namespace)
		s.Must(s.HasField(config, ".data", `{"b":"same","theirs":"kept"}`))
		s.Must(s.HasField(ref("Secret", namespace, "it"), ".data", `{"b":"c2FtZQ=="}`))
	})
}
