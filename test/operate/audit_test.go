package operate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// guardrails are manifests to which the API server adds defaults, or that it spells otherwise.
var guardrails = []string{
	`{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {cpu: 1000m, pods: 10}}}`,
	`{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: Container, max: {memory: 1024Mi}}]}}`,
	`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, egress: [{ports: [{port: 53}]}]}}`,
	`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Group, name: web}]}`,
	`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}`,
	`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`,
	`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {app: web}},
	  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web, ports: [{containerPort: 80}]}]}}}}`,
}

func guardrailsSpec(options string) string {
	return "resources: [{" + options + "manifest: " + strings.Join(guardrails, "}, {"+options+"manifest: ") + "}]"
}

// createGuardrails makes them as kubectl create does, so that their maker owns the defaults too.
func createGuardrails(s *scenario.Scenario, namespace string) {
	objects, err := harness.ParseYAML("---\n" + strings.Join(guardrails, "\n---\n"))
	s.Must(err)
	for _, object := range objects {
		object.SetNamespace(namespace)
		s.Create(object)
	}
}

func networkPolicy(namespace string) scenario.Ref {
	return scenario.Ref{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: namespace, Name: "deny"}
}

// audited runs audit on a Component from a file, and wants exactly these findings and notes.
func audited(s *scenario.Scenario, user *harness.User, spec string, args []string, want ...string) {
	s.T.Helper()
	manifest, err := yaml.Marshal(s.NewComponent("base", spec).Object)
	s.Must(err)
	result := run(s.T, harness.Command{Args: append([]string{"audit", "-f", "-", "-o", "json", ours(s)}, args...), Env: user.Env(), Stdin: string(manifest)})
	var report map[string]json.RawMessage
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		s.T.Fatal(err, result.Stderr)
	}
	var got []string
	for _, list := range []string{"findings", "notes"} {
		var findings []struct {
			Namespace, Kind, State string
			Fields                 []string
		}
		s.Must(json.Unmarshal(report[list], &findings))
		for _, f := range findings {
			got = append(got, strings.Join(strings.Fields(fmt.Sprint(strings.TrimSuffix(f.Namespace, "-"+s.ID), " ", f.State, " ", f.Kind, " ", strings.Join(f.Fields, ","))), " "))
		}
	}
	if code := min(len(report["findings"])-len("[]"), 1); !slices.Equal(got, want) || result.ExitCode != code {
		s.T.Fatalf("exit code %d and:\n%s\nwant %d and:\n%s", result.ExitCode, strings.Join(got, "\n"), code, strings.Join(want, "\n"))
	}
	for _, secret := range []string{"correct-horse", "Y29ycmVjdC1ob3Jz", "c3RvbGVu"} {
		if strings.Contains(result.Stdout, secret) {
			s.T.Errorf("a Secret's value shows in %s", result.Stdout)
		}
	}
}

func TestAuditFindsWhatHasDriftedAndNothingElse(t *testing.T) {
	s := scenario.Shared(t)
	auditor := s.User("auditor", `[{apiGroups: ["*"], resources: ["*"], verbs: [list]}]`)
	clean, drifted := s.PlainNamespace("clean"), s.PlainNamespace("drifted")
	createGuardrails(s, clean)
	createGuardrails(s, drifted)
	adopting, onboard := guardrailsSpec("adopt: true, "), []string{"--onboard", scenario.Label}
	audited(s, auditor, adopting, onboard)
	audited(s, auditor, adopting, nil, "clean NotOnboarded", "drifted NotOnboarded")
	audited(s, auditor, "resources: [manifest: "+guardrails[0]+"]", onboard, "clean Foreign ResourceQuota", "drifted Foreign ResourceQuota")
	audited(s, auditor, "match: ns.name.startsWith('clean')\n"+settings("${ns.labels.none}"), onboard, "clean Missing", "drifted NotOnboarded")

	s.Delete(scenario.Ref{APIVersion: "v1", Kind: "LimitRange", Namespace: drifted, Name: "limits"})
	s.Patch(networkPolicy(drifted), "spec: {ingress: [{}], podSelector: {matchLabels: {only: this}}}")
	s.Patch(scenario.RoleBinding(drifted, "view"), "subjects: [{kind: User, name: mallory}, {kind: Group, name: web}]")
	s.Patch(scenario.Secret(drifted, "login"), "data: {password: c3RvbGVu, extra: c3RvbGVu}")
	audited(s, auditor, adopting, onboard, "drifted Missing LimitRange", "drifted Differs NetworkPolicy spec.podSelector.matchLabels",
		"drifted Differs RoleBinding subjects[0]", "drifted Differs Secret data.password", "drifted NetworkPolicy spec.ingress", "drifted Secret data.extra")
	requested := "resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: by}, data: {by: \"${ns.annotations['nsonboard.dev/requested-by']}\"}}]"
	exits(t, plan(s, "by", requested, "--onboard", scenario.Label+"="+s.ID), 1, "by: admin")
	exits(t, plan(s, "base", adopting, "--onboard", scenario.Label+"="+s.ID), 1, "adopt RoleBinding view", "name: mallory", "create LimitRange")

	// What audit has found is what an adoption changes, and tells of.
	s.Component("base", adopting)
	setEnabled(s, "true", clean, drifted)
	s.WaitPhase(clean, harness.Active)
	s.WaitPhase(drifted, harness.Active)
	audited(s, auditor, adopting, nil, "drifted NetworkPolicy spec.ingress", "drifted Secret data.extra")
	s.WaitEvent(drifted, "Adopted", "changed data.password, last set by")
	s.Kubectl("-n", clean, "patch", "secret", "login", "-p", `{"stringData": {"password": "other"}, "metadata": {"labels": {"a": "b"}}}`)
	s.WaitEvent(clean, "Repaired", "put back data.password, last set by kubectl-patch")
	if events := s.Events(clean, "Adopted"); len(events) != len(guardrails) {
		t.Errorf("%d objects were adopted, with the Events %v", len(guardrails), events)
	}
	for _, event := range s.Events(clean, "Adopted") {
		s.Must(scenario.Contains(event.Message, "as it was"))
	}
}

func TestATakeoverFromAnotherComponentIsToldOf(t *testing.T) {
	s := scenario.Shared(t)
	config, name := s.Component("config", settings("v1")+"  protect: true"), s.Namespace("team")
	s.WaitPart(name, config, harness.Active)
	adopting := settings("v1") + "  adopt: true"
	exits(t, plan(s, "later", adopting, "--delete", config), 1, "taken over from Component "+config, "no longer be protected")
	exits(t, plan(s, "later", settings("v1"), "--delete", config), 2, "Conflict", "adopt: true")
	audited(s, s.Admin, adopting, nil)
	audited(s, s.Admin, settings("v2")+"  adopt: true", nil, "team Foreign ConfigMap")
}

func TestAuditTrustsNoCondition(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.Name("platform")
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: team, namespace: %[1]s}, data: {size: large}}", platform)
	spec := "lookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: " + platform + ", name: team}}]" + settings("${lookups.team.data.size}") + lines(
		"- copy: {kind: ConfigMap, namespace: "+platform+", name: team}",
		"- {mode: Initial, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: welcome}}}",
		"- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {mesh: 'on'}}}}")
	config, name := s.Component("base", spec), s.Namespace("team")
	s.WaitPart(name, config, harness.Active)
	s.Delete(scenario.ConfigMap(name, "welcome"))
	audited(s, s.Admin, spec, nil)

	s.Inject(harness.Fault{Match: harness.Match{Verbs: harness.Writes, Resource: "namespaces", Name: name}, Hang: true})
	holdWrites(s, name)
	s.Patch(scenario.ConfigMap(name, "team"), "data: {size: small}")
	s.SetLabel(scenario.Namespace(name), "mesh", "")
	audited(s, s.Admin, spec, nil, "team Differs ConfigMap data.size", "team Differs Namespace metadata.labels.mesh")
	s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, "*")
	audited(s, s.Admin, spec, nil, "team Paused", "team Paused ConfigMap data.size", "team Paused Namespace metadata.labels.mesh")
}

func TestEachRepairAndPruneLeavesAnEventAndALogLine(t *testing.T) {
	s := scenario.Shared(t)
	const patch = "- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, labels: {mesh: 'on'}}}}"
	config, name := s.Component("config", settings("v1")+patch), s.Namespace("team")
	s.WaitPart(name, config, harness.Active)
	s.Component("config", settings("v2")+patch)
	waitValue(s, "v2", name)
	if events := slices.Concat(s.Events(name, "Repaired"), s.Events(name, "Adopted"), s.Events(name, "Pruned")); len(events) > 0 {
		t.Errorf("a first onboarding and an edit have left %v", events)
	}

	s.Kubectl("-n", name, "patch", "configmap", "settings", "--field-manager=meddler", "-p", `{"data": {"value": "mine"}}`)
	event := s.WaitEvent(name, "Repaired", "put back data.value, last set by meddler")
	s.Must(s.HasField(settingsIn(name), ".metadata.uid", string(event.InvolvedObject.UID)))
	s.WaitLog(name, `"fields":["data.value"]`, `"managers":["meddler"]`)
	s.SetLabel(settingsIn(name), harness.ComponentLabel, "")
	s.WaitEvent(name, "Repaired", "put back metadata.labels")
	s.Delete(settingsIn(name))
	s.WaitEvent(name, "Repaired", "made it again")
	s.Kubectl("-n", name, "label", "serviceaccount", "default", "mesh=off", "--overwrite")
	s.WaitEvent(name, "Repaired", "put back metadata.labels.mesh")
	s.WaitMetric("nsonboard_repairs_total", labels.Set{"component": config}, 4, 4)

	s.Component("config", "resources:\n"+patch)
	if object := s.WaitEvent(name, "Pruned", config).InvolvedObject; object.APIVersion+" "+object.Kind+" "+object.Name != "v1 ConfigMap settings" {
		t.Errorf("the Event is on %v", object)
	}
}

func TestAuditFindsWhatIsLeftOverAndWhatIsUnmanaged(t *testing.T) {
	s := scenario.Shared(t)
	spec := settings("v1") + lines(account("kept", "prune: false"), account("held", ""))
	base, names := s.Component("base", spec), teams(s, 2)
	waitAll(s, names, base, harness.Active)
	audited(s, s.Admin, spec, []string{"--unmanaged", "cm,ServiceAccount,rolebindings.rbac.authorization.k8s.io"})

	s.Apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: allow-all, namespace: %s}, spec: {podSelector: {}, ingress: [{}]}}", names[1])
	s.Patch(scenario.ServiceAccount(names[0], "held"), "metadata: {finalizers: [example.com/mine]}")
	s.Component("base", settings("v1"))
	s.WaitPart(names[0], base, harness.Pending, "LeftOver", "example.com/mine")
	s.WaitGone(scenario.ServiceAccount(names[1], "held"))
	s.WaitPart(names[1], base, harness.Active)
	left := []string{"team-00 LeftOver ServiceAccount", "team-00 LeftOver ServiceAccount", "team-01 LeftOver ServiceAccount"}
	audited(s, s.Admin, settings("v1"), nil, left...)
	audited(s, s.Admin, settings("v1"), []string{"--unmanaged=netpol"}, slices.Insert(left, 2, "team-01 Unmanaged NetworkPolicy")...)

	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: extra, namespace: %s}, roleRef: {kind: ClusterRole, name: admin}}`, names[0])
	s.Must(scenario.Contains(nsonboard(s, "audit", names[0], "--unmanaged=rolebindings").Stdout, "Unmanaged RoleBinding extra", "a finalizer holds it. Take that off"))

	// By name, and once it has opted out.
	setEnabled(s, "", names[1])
	s.WaitPhase(names[1], "")
	result := nsonboard(s, "audit", names[1])
	s.Must(scenario.Contains(result.Stdout, "LeftOver "+base+": ServiceAccount kept in 1 namespace", "annotation nsonboard.dev/owner", "in 1 of 1 namespace"))
	s.SetAnnotation(scenario.ServiceAccount(names[1], "kept"), "nsonboard.dev/owner", "")
	s.Must(scenario.Contains(nsonboard(s, "audit", names[1]).Stdout, "NotOnboarded", "1 finding in"))

	for arguments, want := range map[string]string{
		names[0] + " no-such": "namespace no-such does not exist", names[0] + " -l a=b": "not both", "components.yaml": "put -f before",
		"--unmanaged rolebindngs": `no kind "rolebindngs"`, "--unmanaged nodes": "a Node is in no namespace",
	} {
		if result := nsonboard(s, append([]string{"audit"}, strings.Fields(arguments)...)...); result.ExitCode != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("audit %s: exit code %d and %q, want 2 and %q", arguments, result.ExitCode, result.Stderr, want)
		}
	}
}
