package objects

import (
	"errors"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// Charts leave fields empty, which Kubernetes then drops or fills in. Some such manifests cannot even be applied a second time.
func TestEmptyFieldsRaiseNoAlarmAndARestartLeavesThemAlone(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	const (
		containers = "containers: [{name: app, image: app, livenessProbe: {httpGet: {path: '', port: 80}}}]"
		workload   = "spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: app}]}}}"
	)
	objects := [][3]string{
		{"ConfigMap", "frozen", "immutable: true, data: {a: b}, binaryData: {}"},
		{"Secret", "frozen", "immutable: true, data: {}"},
		{"Service", "web", "spec: {ipFamilies: [], clusterIPs: [], ports: [{port: 80, protocol: '', targetPort: 0}]}"},
		{"Service", "outside", "spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 0, ports: [{port: 80, targetPort: ''}]}"},
		{"Job", "setup", "spec: {suspend: true, selector: {}, template: {spec: {restartPolicy: Never, " + containers + "}}}"},
		{"Pod", "tool", "spec: {serviceAccountName: '', tolerations: [{key: a, operator: Exists}], " + containers + "}"},
		{"NetworkPolicy", "deny", "spec: {podSelector: {}, policyTypes: []}"},
		{"HorizontalPodAutoscaler", "app", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: app}, maxReplicas: 2, metrics: []}"},
	}
	name := s.PlainNamespace("team")
	kubectl(s, "create", name, object("Deployment", "theirs", workload))
	s.Kubectl("-n", name, "create", "rolebinding", "theirs", "--clusterrole=view", "--user=a")
	entries := []string{
		"mode: Patch, " + manifest("Deployment", "theirs", "spec: {paused: false, template: {spec: {hostNetwork: false, dnsPolicy: ''}}}"),
		"mode: Patch, " + manifest("RoleBinding", "theirs", "subjects: [{kind: User, name: b, apiGroup: ''}]"),
	}
	var refs []scenario.Ref
	for _, o := range objects {
		entries, refs = append(entries, "recreate: true, "+manifest(o[0], o[1], o[2])), append(refs, ref(o[0], name, o[1]))
	}
	spec := resources(append(entries, manifest("ConfigMap", "last", ""))...)
	config := s.Component("config", spec)
	optIn(s, name)
	uids := func() (all string) {
		for _, r := range refs {
			all += s.Field(r, ".metadata.uid")
		}
		return all
	}
	before := uids()

	s.Must(s.Server.Stop())
	s.Delete(scenario.ConfigMap(name, "last"))
	s.Must(s.Server.Start(s.Context()))
	s.WaitObject(scenario.ConfigMap(name, "last")) // so the run has been through the others
	s.WaitPart(name, config, harness.Active)

	if message := harness.PartOf(s.GetNamespace(name), config).Message; strings.Contains(message, "admission") || uids() != before {
		t.Errorf("the part says %q, and the objects are the same: %t", message, uids() == before)
	}
	if repairs := s.Events(name, "Repaired"); len(repairs) != 1 {
		t.Errorf("only the deleted object was repaired, but the Events are %v", repairs)
	}
	s.Must(errors.Join(scenario.Contains(run(s, "config", spec, "plan").Stdout, "affects 0 of 1"), scenario.Contains(run(s, "config", spec, "audit", "-l", scenario.Label).Stdout, "No findings")))
}
