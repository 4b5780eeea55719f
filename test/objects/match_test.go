package objects

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestWhatWeAdoptIsOursFromThenOn(t *testing.T) {
	for _, verb := range []string{"create", "apply", "apply --server-side"} {
		t.Run(verb, func(t *testing.T) {
			s := scenario.Shared(t)
			name, platform := s.PlainNamespace("team"), s.PlainNamespace("platform")
			const open, closed = "spec: {podSelector: {}, policyTypes: [Ingress], ingress: [{}]}", "spec: {podSelector: {}, policyTypes: [Ingress]}"
			kubectl(s, verb, name, object("NetworkPolicy", "deny", open))
			kubectl(s, verb, name, object("ConfigMap", "ca", "data: {old: a, new: b, theirs: c}"))
			kubectl(s, verb, platform, object("ConfigMap", "ca", "data: {old: a, new: b}"))
			spec := func(policy string) string {
				return resources("adopt: true, "+manifest("NetworkPolicy", "deny", policy), "adopt: true, copy: {kind: ConfigMap, name: ca, namespace: "+platform+"}")
			}
			s.Component("config", spec(open))
			optIn(s, name)

			s.Must(scenario.Contains(run(s, "config", spec(closed), "plan").Stdout, "change NetworkPolicy deny", "-   ingress:"))
			edit(s, spec(closed), name)
			s.Patch(scenario.ConfigMap(platform, "ca"), "data: {old: null}")

			s.Must(s.HasField(ref("NetworkPolicy", name, "deny"), ".spec.ingress", ""))
			s.WaitField(scenario.ConfigMap(name, "ca"), ".data", `{"new":"b","theirs":"c"}`)
		})
	}
}

func TestAFieldThatAnotherHasAppliedOnPurposeOutlivesOurs(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources(manifest("ConfigMap", "settings", "data: {both: a}")))
	name := active(s, "team")
	kubectl(s, "apply --server-side", name, object("ConfigMap", "settings", "data: {both: a}"))

	edit(s, resources(manifest("ConfigMap", "settings", "data: {ours: b}")), name)

	s.Must(s.HasField(scenario.ConfigMap(name, "settings"), ".data", `{"both":"a","ours":"b"}`))
}

func TestAPartTellsWhatAdmissionChangesAndStartsNoFight(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	s.Webhook("override", "resourcequotas, serviceaccounts, secrets", "", func(_ *http.Request, object *unstructured.Unstructured) string {
		switch {
		case object.GetKind() == "ResourceQuota":
			return "[{op: add, path: /spec/hard/pods, value: '99'}]"
		case object.GetKind() == "Secret":
			return "[{op: add, path: /data/password, value: b3RoZXI=}]"
		case object.Object["automountServiceAccountToken"] != nil:
			return "[{op: remove, path: /automountServiceAccountToken}]"
		default:
			return ""
		}
	})
	probe := s.PlainNamespace("probe")
	s.Eventually("the webhook to be called", func() error {
		return scenario.Contains(s.Kubectl("-n", probe, "create", "quota", "q", "--hard=pods=1", "--dry-run=server", "-o", "yaml").Stdout, `"99"`)
	})
	config := s.Component("config", resources(manifest("ResourceQuota", "quota", "spec: {hard: {pods: 5, cpu: 1000m}}"), manifest("ConfigMap", "plain", ""),
		manifest("ServiceAccount", "app", "automountServiceAccountToken: false"), manifest("Secret", "db", "stringData: {password: hunter22}")))

	name := active(s, "team")

	want := fmt.Sprintf("Provisioned 4 objects, but admission changes or drops automountServiceAccountToken of ServiceAccount %[1]s/app; "+
		"data.password of Secret %[1]s/db; spec.hard.pods of ResourceQuota %[1]s/quota", name)
	s.WaitPart(name, config, harness.Active, want)
	s.WaitField(ref("ResourceQuota", name, "quota"), ".status.hard.pods", "99")
	untouched := s.Unchanged(ref("ResourceQuota", name, "quota"), scenario.ServiceAccount(name, "app"), scenario.Secret(name, "db"))
	s.Delete(scenario.ConfigMap(name, "plain"))
	s.WaitObject(scenario.ConfigMap(name, "plain"))
	s.Must(s.Server.Stop())
	s.Must(s.Server.Start(s.Context()))
	s.WaitPhase(name, harness.Active)
	s.Consistently("the message to stay, and no write", func() error {
		return errors.Join(untouched(), scenario.Contains(harness.PartOf(s.GetNamespace(name), config).Message, want))
	})
	status, err := s.Admin.Nsonboard(s.Context(), "status")
	s.Must(errors.Join(err, scenario.Contains(status.Stdout, "admission changes or drops")))
}

func TestWhatAdmissionHasAddedIsToldOfAndMendedOnceItStops(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	var stopped atomic.Bool
	s.Webhook("widen", "networkpolicies, roles, configmaps, serviceaccounts, deployments", "", func(_ *http.Request, object *unstructured.Unstructured) string {
		if stopped.Load() {
			return ""
		}
		return map[string]string{
			"NetworkPolicy":  "[{op: add, path: /spec/podSelector, value: {matchLabels: {of: none}}}, {op: add, path: /spec/ingress, value: [{}]}]",
			"Role":           "[{op: add, path: /rules/0/verbs, value: [get, delete]}]",
			"ConfigMap":      "[{op: add, path: /data, value: {proxy: theirs}}]",
			"ServiceAccount": "[{op: add, path: /automountServiceAccountToken, value: true}]",
			"Deployment":     "[{op: add, path: /spec/template/spec/containers, value: [{name: app, image: app}, {name: sidecar, image: sidecar}]}]",
		}[object.GetKind()]
	})
	probe := s.PlainNamespace("probe")
	s.Eventually("the webhook to be called", func() error {
		return scenario.Contains(s.Kubectl("-n", probe, "create", "configmap", "c", "--dry-run=server", "-o", "yaml").Stdout, "theirs")
	})
	spec := resources(manifest("NetworkPolicy", "deny", "spec: {podSelector: {}, ingress: []}"), manifest("ConfigMap", "settings", "data: {proxy: ''}"),
		manifest("Role", "read", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"), "mode: Patch, "+manifest("ServiceAccount", "default", "automountServiceAccountToken: false"),
		manifest("Deployment", "app", "spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: app}]}}}"))
	config, name := s.Component("config", spec), active(s, "team")

	// A sidecar is the other's own entry, and takes nothing from ours.
	s.WaitPart(name, config, harness.Active, fmt.Sprintf("drops automountServiceAccountToken of ServiceAccount %[1]s/default; data.proxy of ConfigMap %[1]s/settings; "+
		"rules[0].verbs[1] of Role %[1]s/read; spec.ingress[0], spec.podSelector.matchLabels of NetworkPolicy %[1]s/deny", name))
	s.Must(scenario.Contains(run(s, "config", spec, "audit").Stdout, "data.proxy", "rules[0].verbs[1]", "spec.podSelector.matchLabels"))

	stopped.Store(true)
	s.Must(scenario.Contains(run(s, "config", spec, "plan").Stdout, "change Role read", "change NetworkPolicy deny"))
	s.Kubectl("annotate", "namespace", name, "nsonboard.dev/retry="+config)

	s.WaitNamespace(name, "the part to be whole", func(ns *corev1.Namespace) bool { return harness.PartOf(ns, config).Message == "Provisioned 5 objects" })
	s.Must(errors.Join(s.HasField(ref("NetworkPolicy", name, "deny"), ".spec", `{"podSelector":{},"policyTypes":["Ingress"]}`),
		s.HasField(ref("Role", name, "read"), ".rules[0].verbs", `["get"]`), s.HasField(scenario.ConfigMap(name, "settings"), ".data", `{"proxy":""}`)))
	s.WaitEvent(name, "Repaired", "put back data.proxy")
}

func TestALastingFightIsAConflict(t *testing.T) {
	s := scenario.Shared(t)
	role := func(rules string) string {
		return resources(manifest("ClusterRole", "${ns.name}", "aggregationRule: {clusterRoleSelectors: [matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}]}"+rules))
	}
	config := s.Component("config", role(", rules: []"))

	name := s.Namespace("team")

	s.WaitPart(name, config, harness.Failed, "Conflict", "clusterrole-aggregation-controller keeps changing rules")
	s.WaitField(ref("ClusterRole", "", name), ".rules[0].verbs[0]", "get")
	s.Consistently("no more writes", s.Unchanged(scenario.Namespace(name), ref("ClusterRole", "", name)))
	edit(s, role(""), name)
	s.Must(s.HasField(ref("ClusterRole", "", name), ".rules[0].verbs[0]", "get"))
}

func TestAFightHealsWhenTheOtherWriterStops(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", resources(manifest("ConfigMap", "settings", "data: {value: ours}")))
	name := active(s, "team")

	s.Eventually("a conflict", func() error {
		s.Patch(scenario.ConfigMap(name, "settings"), "data: {value: theirs}")
		return scenario.Contains(harness.PartOf(s.GetNamespace(name), config).Message, "keeps changing data.value")
	})

	s.WaitPart(name, config, harness.Active)
	s.Must(s.HasField(scenario.ConfigMap(name, "settings"), ".data.value", "ours"))
}

func TestAManifestThatIsMostLikelyAMistakeGetsAWarning(t *testing.T) {
	s := scenario.Shared(t)
	spec := resources(
		"manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: tenant-a}}",
		`manifest: {apiVersion: rbac.authorization.k8s.io/v1beta1, kind: RoleBinding, metadata: {name: a, namespace: tenant-a},
  roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Group, name: '{{ .Team }}'}]}`)
	component, err := s.NewComponent("pasted", spec).MarshalJSON()
	s.Must(err)
	path := filepath.Join(t.TempDir(), "component.json")
	s.Must(os.WriteFile(path, component, 0o600))

	for _, said := range []string{run(s, "pasted", spec, "render").Stderr, run(s, "pasted", spec, "plan").Stdout, s.Kubectl("apply", "-f", path).Stderr} {
		s.Must(scenario.Contains(said, "Warning: spec.resources[0].manifest.metadata.namespace: every object has a constant namespace",
			"Warning: spec.resources[1].manifest.apiVersion: Kubernetes has removed", `Warning: spec.resources[1].manifest.subjects[0].name: "{{ .Team }}"`))
	}
}
