package objects

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAPolicysWordsCauseNoDelete(t *testing.T) {
	s := scenario.Shared(t)
	spec := func(value string) string {
		return resources(
			manifest("RoleBinding", "team", viewRole+", subjects: [{kind: Group, name: "+value+"}]"),
			"recreate: true, "+manifest("ConfigMap", "settings", "data: {a: "+value+"}"))
	}
	config, name := s.Component("config", spec("one")), active(s, "team")
	s.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: ['*'], apiVersions: [v1], resources: [rolebindings, configmaps], operations: [UPDATE]}]}
  matchConditions: [{name: ours, expression: "request.namespace == '%[1]s'"}]
  validations: [{expression: 'false', message: 'subjects may not be changed: field is immutable'}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, name)
	s.Eventually("the policy to be in force", func() error {
		_, err := s.Admin.Kubectl(s.Context(), "-n", name, "label", "configmap", "settings", "a=b", "--dry-run=server")
		return scenario.Contains(fmt.Sprint(err), "may not be changed")
	})
	untouched := s.Unchanged(scenario.RoleBinding(name, "team"), scenario.ConfigMap(name, "settings"))

	s.Component("config", spec("two"))

	s.Consistently("both objects to stay", untouched)
	s.WaitPart(name, config, harness.Failed, "Denied", "RoleBinding", "ConfigMap", "may not be changed")
	s.Must(untouched())
}

func TestAClashWithAnotherWritersFieldCausesNoDelete(t *testing.T) {
	s := scenario.Shared(t)
	spec := func(data string) string {
		return resources("recreate: true, " + manifest("ConfigMap", "settings", data))
	}
	config, name := s.Component("config", spec("")), active(s, "team")
	s.Patch(scenario.ConfigMap(name, "settings"), "binaryData: {key: eA==}")
	untouched := s.Unchanged(scenario.ConfigMap(name, "settings"))

	s.Component("config", spec("data: {key: ours}"))

	s.WaitPart(name, config, harness.Failed, "InvalidObject", "binaryData")
	s.Must(untouched())
}

func TestNoErrorQuotesASecretsExpression(t *testing.T) {
	const dsn = `"${'postgres://app:hunter2@' + ns.labels.db}"`
	for place, entry := range map[string]string{
		"a value":       manifest("Secret", "db", "stringData: {dsn: "+dsn+"}"),
		"the whole map": manifest("Secret", "db", `stringData: "${{'a': 'hunter2', 'b': ns.labels.db}}"`),
		"forEach":       `forEach: "['hunter2' + ns.labels.db]", ` + manifest("Secret", "db", "stringData: {dsn: '${item}'}"),
		"CEL's words":   manifest("Secret", "db", `stringData: {dsn: "${ns.labels['hunter' + '2']}"}`),
		"readyWhen":     `readyWhen: "self.data.a == 'hunter2'", ` + manifest("Secret", "db", ""),
	} {
		t.Run(place, func(t *testing.T) {
			s := scenario.Shared(t)
			spec := resources(entry)
			config, name := s.Component("config", spec), s.Namespace("team")
			if place == "readyWhen" {
				s.WaitPart(name, config, harness.Pending, "WaitingForObject")
			} else {
				s.WaitPart(name, config, harness.Failed, "RenderFailed", "spec.resources[0]")
				s.WaitEvent(name, "PartFailed")
				s.WaitField(scenario.Component(config), ".status.namespaces.failed", "1")
			}

			for where, text := range map[string]string{
				"the Namespace":      s.Kubectl("get", "namespace", name, "-o", "yaml").Stdout,
				"an Event":           s.Kubectl("get", "events", "-n", name, "-o", "yaml").Stdout,
				"the Component":      s.Field(scenario.Component(config), ".status"),
				"the log":            fmt.Sprint(s.Logs(name)),
				"the output of plan": run(s, "config", spec, "plan").Stdout,
				"that of audit":      run(s, "config", spec, "audit", "-l", scenario.Label+"="+s.ID).Stdout,
			} {
				if strings.Contains(text, "hunter2") {
					t.Errorf("the password is in %s: %s", where, text)
				}
			}
		})
	}
}
