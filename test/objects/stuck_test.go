package objects

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestADefaultDoesNotStandInAnEditsWay(t *testing.T) {
	s := scenario.Shared(t)
	pods := fmt.Sprintf(podsOf, "{name: app, image: 'app:1'}")
	spec := func(deployment, set, policy string) string {
		return resources(manifest("Deployment", "app", "spec: {"+pods+deployment+"}"), "adopt: true, "+manifest("Deployment", "adopted", "spec: {"+pods+deployment+"}"),
			manifest("StatefulSet", "db", "spec: {serviceName: db, "+pods+set+"}"), manifest("NetworkPolicy", "deny", "spec: {podSelector: {}"+policy+"}"))
	}
	name := s.PlainNamespace("team")
	kubectl(s, "create", name, object("Deployment", "adopted", "spec: {replicas: 3, "+pods+"}"))
	s.Component("config", spec("", "", ""))
	optIn(s, name)
	uid := s.Field(ref("Deployment", name, "app"), uidPath)

	edit(s, spec(", strategy: {type: Recreate}", ", updateStrategy: {type: OnDelete}", ", egress: [{ports: [port: 53]}]"), name)

	s.Must(errors.Join(
		s.HasField(ref("Deployment", name, "app"), ".spec.strategy", `{"type":"Recreate"}`), s.HasField(ref("Deployment", name, "app"), uidPath, uid),
		s.HasField(ref("Deployment", name, "adopted"), ".spec['replicas','strategy']", `3 {"type":"Recreate"}`),
		s.HasField(ref("StatefulSet", name, "db"), ".spec.updateStrategy", `{"type":"OnDelete"}`),
		s.HasField(ref("NetworkPolicy", name, "deny"), ".spec.policyTypes[*]", "Ingress Egress")))
}

func TestAnObjectIsRecreatedUnderAFullQuota(t *testing.T) {
	s := scenario.Shared(t)
	spec := func(version string) string {
		return resources(manifest("RoleBinding", "team", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "+version+"}"),
			"recreate: true, "+manifest("Secret", "frozen", "immutable: true, stringData: {version: "+version+"}"))
	}
	config := s.Component("config", spec("admin"))
	name := active(s, "team")
	limit := func(count string) {
		kubectl(s, "apply", name, object("ResourceQuota", "quota", "spec: {hard: {count/rolebindings.rbac.authorization.k8s.io: "+count+", secrets: 1}}"))
		s.WaitField(ref("ResourceQuota", name, "quota"), `.status['hard','used'].count/rolebindings\.rbac\.authorization\.k8s\.io`, count+" 1")
	}

	limit("1")
	edit(s, spec("view"), name)
	s.Must(s.HasField(scenario.RoleBinding(name, "team"), ".roleRef.name", "view"))

	limit("0")
	s.Eventually("the quota to be in force", func() error {
		_, err := s.Admin.Kubectl(s.Context(), "-n", name, "create", "rolebinding", "x", "--clusterrole=view", "--dry-run=server")
		return scenario.Contains(fmt.Sprint(err), "authorization.k8s.io=0")
	})
	s.Component("config", spec("edit"))
	s.WaitPart(name, config, harness.Failed, "not recreated", "exceeded quota")
	s.Must(s.HasField(scenario.RoleBinding(name, "team"), ".roleRef.name", "view"))
}

func TestOneFailureDoesNotStopTheRest(t *testing.T) {
	s := scenario.Shared(t)
	s.Inject(harness.Fault{Match: harness.Match{Verbs: harness.Writes, Resource: "configmaps", Namespace: s.Name("team")}, Status: http.StatusInternalServerError})
	config := s.Component("config", resources(manifest("ResourceQuota", "first", "spec: {hard: {pods: 1}}"),
		"manifest: {apiVersion: missing.example.com/v1, kind: Widget, metadata: {name: a}}", "manifest: {apiVersion: apps/v9, kind: Deployment, metadata: {name: a}}",
		manifest("ConfigMap", "a", ""), manifest("ConfigMap", "b", ""), manifest("ConfigMap", "c", ""), manifest("ResourceQuota", "last", "spec: {hard: {pods: 1}}")))

	name := s.Namespace("team")

	s.WaitPart(name, config, harness.Failed, "UnknownKind", "Widget")
	for _, quota := range []scenario.Ref{ref("ResourceQuota", name, "first"), ref("ResourceQuota", name, "last")} {
		s.Patch(quota, "spec: {hard: {pods: 100}}")
		s.WaitField(quota, ".spec.hard.pods", "1")
	}
}

func TestAnObjectThatLostItsMarksWhileWeWereDownIsStillOurs(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	s.Component("config", resources(manifest("ResourceQuota", "quota", "spec: {hard: {pods: 1}}")))
	stripped, forged := active(s, "stripped"), active(s, "forged")
	s.Must(s.Server.Stop())
	s.Patch(ref("ResourceQuota", stripped, "quota"), "{metadata: {labels: null, annotations: null}, spec: {hard: {pods: 100}}}")
	s.Patch(ref("ResourceQuota", forged, "quota"), "{metadata: {annotations: {nsonboard.dev/owner: other/%s/ResourceQuota/quota}}, spec: {hard: {pods: 100}}}", forged)

	s.Must(s.Server.Start(s.Context()))

	for _, name := range []string{stripped, forged} {
		s.WaitField(ref("ResourceQuota", name, "quota"), ".spec.hard.pods", "1")
		optOut(s, name)
		s.Must(s.Absent(ref("ResourceQuota", name, "quota")))
	}
}

func TestARoleThatGrantsMoreThanWeHoldNamesTheRights(t *testing.T) {
	s := scenario.Shared(t)
	account := "system:serviceaccount:default:" + s.Name("roles")
	s.Grant(account, "[{apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [get, list, watch, create, patch, delete]}]")
	config := scenario.Component(s.Component("config", "serviceAccountRef: {namespace: default, name: "+s.Name("roles")+"}"+resources(
		manifest("Role", "dev", `rules: [{apiGroups: [""], resources: [pods, pods/log], verbs: [get, list]}, {apiGroups: [apps], resources: [deployments], resourceNames: [a], verbs: [patch]}]`),
		manifest("ClusterRole", "${ns.name}", "rules: [{nonResourceURLs: [/metrics], verbs: [get]}]"))))

	name := s.Namespace("team")

	s.WaitPart(name, config.Name, harness.Failed, "MissingRights", `add the rule {apiGroups: [""], resources: ["pods", "pods/log"], verbs: ["get", "list"]}`)
	s.WaitField(config, `.status.conditions[?(@.type=="Ready")].reason`, "MissingRights")
	s.Grant(account, s.Field(config, ".status.missingRules"))
	s.WaitPhase(name, harness.Active)
}

func TestAPlanSaysWhatWouldWaitForABackup(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources(manifest("ConfigMap", "a", "")))
	name := active(s, "team")
	s.SetAnnotation(scenario.Namespace(name), harness.RestoringAnnotation, "until further notice")

	planned := run(s, "later", "resources: [{mode: CreateOnce, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: later}}}]", "plan")

	s.Must(scenario.Contains(planned.Stdout, "to be restored"))
}

func TestAQuotaThatIsNarrowedIsRepaired(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", `resources: [manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: "0"}, scopeSelector: {}}}]`)
	quota := scenario.Ref{APIVersion: "v1", Kind: "ResourceQuota", Namespace: active(s, "team"), Name: "quota"}

	s.Patch(quota, "spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [none]}]}}")

	s.WaitField(quota, ".spec.scopeSelector.matchExpressions", "")
}
