package objects

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// underOurName edits objects as a tenant can, so that managedFields still gives their fields to nsonboard.
func underOurName(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	patch := func(kind, name, patch string) {
		s.Kubectl("-n", namespace, "patch", kind, name, "--type=merge", "--field-manager=nsonboard-create", "-p", patch)
	}
	patch("quota", "quota", `{"spec": {"hard": {"pods": "100"}}}`)
	patch("role", "read", `{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "delete"]}]}`)

	policy := s.Get(ref("NetworkPolicy", namespace, "deny"))
	policy.SetManagedFields(nil)
	policy.Object["spec"] = map[string]any{"podSelector": map[string]any{}, "ingress": []any{map[string]any{}}}
	text, err := policy.MarshalJSON()
	s.Must(err)
	kubectl(s, "apply --server-side --field-manager nsonboard", namespace, string(text))
}

func TestDriftIsJudgedByValues(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	spec := resources(
		manifest("ResourceQuota", "quota", "spec: {hard: {pods: 1}}"),
		manifest("Role", "read", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"),
		manifest("NetworkPolicy", "deny", "spec: {podSelector: {}, ingress: []}"))
	s.Component("config", spec)
	// Two are tampered with, so that neither order of the check after a restart hides a fault.
	early, watched, late := active(s, "a"), active(s, "b"), active(s, "c")
	awaitRepairs := func(namespace string) {
		s.WaitField(ref("ResourceQuota", namespace, "quota"), ".spec.hard.pods", "1")
		s.WaitField(ref("Role", namespace, "read"), ".rules[0].verbs", `["get"]`)
		s.WaitField(ref("NetworkPolicy", namespace, "deny"), ".spec.ingress", "")
	}

	underOurName(s, watched)
	awaitRepairs(watched)

	s.Must(s.Server.Stop())
	underOurName(s, early)
	underOurName(s, late)
	s.Must(scenario.Contains(run(s, "config", spec, "audit", "-l", scenario.Label).Stdout, "6 findings in 2 of 3"))
	s.Must(s.Server.Start(s.Context()))
	awaitRepairs(early)
	awaitRepairs(late)
}

func TestARestartReadsTheObjectsOfOneNamespaceAtMost(t *testing.T) {
	const count = 6
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Component("config", resources(
		manifest("ConfigMap", "settings", "data: {of: '${ns.name}'}"),
		manifest("ResourceQuota", "quota", "spec: {hard: {pods: 1, cpu: 1000m}}"),
		manifest("RoleBinding", "team", viewRole+", subjects: [{kind: Group, name: '${ns.name}'}]"),
		manifest("Service", "web", "spec: {ports: [{port: 80}]}"),
		manifest("Deployment", "app", "spec: {replicas: 0, "+fmt.Sprintf(podsOf, "{name: app, image: app}")+"}"),
		manifest("ServiceAccount", "last", "")))
	var names []string
	for i := range count {
		names = append(names, s.Namespace(fmt.Sprint("team", i)))
	}
	for _, name := range names {
		s.WaitPhase(name, harness.Active)
	}
	for _, name := range names[1:] { // so that the first has shown what the API server adds, before the others run
		s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, "*")
	}
	s.Must(s.Server.Stop())
	for _, name := range names {
		s.Delete(scenario.ServiceAccount(name, "last"))
	}
	s.Proxy.Forget()

	s.Must(s.Server.Start(s.Context()))
	for _, name := range names {
		s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, "")
		s.WaitObject(scenario.ServiceAccount(name, "last")) // so the run has been through the others
	}

	for _, resource := range []string{"configmaps", "resourcequotas", "rolebindings", "services", "deployments"} {
		for _, request := range s.Proxy.Requests(harness.Match{Resource: resource, Where: func(r harness.Request) bool { return r.Name != "" }}) {
			if request.Namespace != names[0] || (request.Verb != "get" && !request.DryRun) {
				t.Errorf("a restart made the request %v", request)
			}
		}
	}
}

func TestAForgedMarkReachesNoOtherNamespace(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", resources(manifest("ConfigMap", "settings", "")))
	forger, member, outsider := active(s, "forger"), active(s, "member"), s.PlainNamespace("outsider")
	component := scenario.Component(config)
	s.WaitField(component, ".status.namespaces.active", "2")
	unchanged := s.Unchanged(component, scenario.Namespace(member), scenario.Namespace(outsider))
	// Whoever took the forger's objects for theirs would fail to delete them.
	s.Inject(harness.Fault{Match: harness.Match{Verbs: []string{"delete"}, Namespace: forger}, Status: 403})

	for i, mark := range []string{
		"x,for=BAD.NAME", "x,for=", "x,for=*", "x,for=" + strings.Repeat("a", 300),
		"x,for=" + member, "x,shared,for=" + member, "x,for=" + outsider, "x,for=" + s.Name("absent"),
	} {
		s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: forged%[1]d, namespace: %[2]s,
  labels: {nsonboard.dev/component: %[3]s},
  annotations: {nsonboard.dev/owner: %[3]s/%[2]s/ConfigMap/forged%[1]d, nsonboard.dev/applied: %[4]q}}}`, i, forger, config, mark)
	}

	s.Consistently("nobody else to notice", unchanged)
	s.Delete(scenario.ConfigMap(member, "settings"))
	s.WaitObject(scenario.ConfigMap(member, "settings"))
	optOut(s, member)
}

func TestAnObjectOfOursThatIsMarkedForAnotherNamespaceIsTakenBack(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources(manifest("ConfigMap", "settings", "")))
	forger, other := active(s, "forger"), active(s, "other")
	s.SetAnnotation(scenario.Namespace(other), harness.PausedAnnotation, "*")
	object := scenario.ConfigMap(forger, "settings")
	const path = `.metadata.annotations.nsonboard\.dev/applied`
	mark := s.Field(object, path)

	for _, forged := range []string{mark + ",for=" + other, mark + ",for=BAD.NAME"} {
		s.SetAnnotation(object, harness.Prefix+"applied", forged)
		s.WaitField(object, path, mark)
	}
}

func TestAManifestsOwnOwnerReferencesStay(t *testing.T) {
	s := scenario.Shared(t)
	parent := s.PlainNamespace("parent")
	config := s.Component("config", resources(`manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: owned, ownerReferences: [
  {apiVersion: v1, kind: Namespace, name: '${ns.name}', uid: '${ns.uid}', controller: true, blockOwnerDeletion: true},
  {apiVersion: v1, kind: Namespace, name: `+parent+`, uid: `+s.Field(scenario.Namespace(parent), uidPath)+`}]}}`))
	name := active(s, "team")
	object := scenario.ConfigMap(name, "owned")

	s.Must(errors.Join(
		s.HasField(object, ".metadata.ownerReferences[*].name", name+" "+parent),
		s.HasField(object, ".metadata.ownerReferences[0]['controller','blockOwnerDeletion']", "true true")))
	if part := harness.PartOf(s.GetNamespace(name), config); part.Message != "Provisioned 1 object" {
		t.Errorf("the part says %q", part.Message)
	}
	s.Consistently("no further write", s.Unchanged(object))
}
