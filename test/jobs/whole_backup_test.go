package jobs

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const (
	defaultDeny = "\n- {mode: CreateOnce, manifest: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}}"
	patchedPath = `.metadata.annotations.nsonboard\.dev/patched`
)

func inNamespace(namespace, kind, name string) scenario.Ref {
	return scenario.Ref{APIVersion: map[bool]string{true: "networking.k8s.io/"}[kind == "NetworkPolicy"] + "v1", Kind: kind, Namespace: namespace, Name: name}
}

func addPod(s *scenario.Scenario, namespace string) scenario.Ref {
	s.WaitObject(scenario.ServiceAccount(namespace, "default"))
	s.Apply("{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: %s}, spec: {containers: [{name: a, image: a.invalid/a, resources: {limits: {memory: 1Gi}}}]}}", namespace)
	return inNamespace(namespace, "Pod", "bare")
}

func addClaim(s *scenario.Scenario, namespace string) scenario.Ref {
	s.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}", namespace)
	return claimIn(namespace)
}

func TestABackupBringsWhatTenantsHaveAddedToOurObjects(t *testing.T) {
	s := scenario.Shared(t)
	name := s.PlainNamespace("shop")
	adopted, ours, binding := scenario.ConfigMap(name, "adopted"), scenario.ConfigMap(name, "ours"), scenario.RoleBinding(name, "bob")
	s.Kubectl("create", "configmap", "-n", name, "adopted", "--from-literal=tenant=mine")
	s.Kubectl("create", "rolebinding", "-n", name, "bob", "--clusterrole=admin", "--user=bob")
	component := s.Component("base", configMap("adopted", "a: b")+`  adopt: true
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: ours}, data: {a: b}}`+admin("alice")+admin("bob")+"\n  adopt: true")
	s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "true")
	s.WaitPhase(name, harness.Active)
	s.Patch(ours, "data: {tenant: mine}")
	saved := lose(s, name, adopted, ours, binding)

	restore(s, saved[0])
	s.WaitPart(name, component, harness.Pending, "to be restored")
	s.Get(scenario.RoleBinding(name, "alice")) // which holds nobody's data
	restore(s, saved[1:]...)
	endRestore(s, name)

	s.WaitPhase(name, harness.Active)
	s.Must(errors.Join(s.HasField(adopted, ".data.tenant", "mine"), s.HasField(ours, ".data.tenant", "mine")))
	offboard(s, name)
	s.Must(errors.Join(s.HasField(adopted, ".data.tenant", "mine"), s.HasField(binding, ".roleRef.name", "admin"), s.Absent(ours)))
}

func TestNoLimitOfOursRefusesWhatABackupBrings(t *testing.T) {
	s := scenario.Shared(t)
	const limits = `
resources:
- manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {requests.storage: %s}}}
- manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: range}, spec: {limits: [{type: Container, max: {memory: %s}}, {type: PersistentVolumeClaim, max: {storage: %[1]s}}]}}
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {pod-security.kubernetes.io/enforce: %[3]s}}}}`
	const enforce = `.metadata.labels.pod-security\.kubernetes\.io/enforce`
	component, name := s.Component("limits", fmt.Sprintf(limits, "20Gi", "2Gi", "baseline")), active(s, "shop")
	quota, limitRange := inNamespace(name, "ResourceQuota", "quota"), inNamespace(name, "LimitRange", "range")
	s.WaitField(quota, `.status.hard.requests\.storage`, "20Gi")
	claim, pod := addClaim(s, name), addPod(s, name)
	saved := lose(s, name, claim, limitRange, pod, quota)
	s.Component("limits", fmt.Sprintf(limits, "5Gi", "512Mi", "restricted"))

	restore(s, saved[0])
	s.WaitPart(name, component, harness.Pending, "to be restored")
	s.WaitObject(scenario.ServiceAccount(name, "default"))
	restore(s, saved[1:3]...)
	s.Consistently("the limits of the backup", func() error {
		return errors.Join(s.Absent(quota), s.HasField(limitRange, ".spec.limits[0].max.memory", "2Gi"), s.HasField(scenario.Namespace(name), enforce, "baseline"))
	})
	restore(s, saved[3:]...)
	s.WaitPart(name, component, harness.Pending, "until the restore is over", harness.RestoringAnnotation)
	endRestore(s, name)

	s.WaitPhase(name, harness.Active)
	s.Must(errors.Join(s.HasField(quota, `.spec.hard.requests\.storage`, "5Gi"), s.HasField(limitRange, ".spec.limits[0].max.memory", "512Mi"),
		s.HasField(scenario.Namespace(name), enforce, "restricted"), s.HasField(claim, ".spec.resources.requests.storage", "10Gi")))
}

func TestTheGateOfARestoreLetsOnlyTheBackupToolsPodsThrough(t *testing.T) {
	byPolicy, flags, err := harness.MutatingPolicies(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s := scenario.Private(t, harness.StackOptions{ControlPlane: harness.ControlPlaneOptions{APIServerArgs: flags}})
	component := s.Component("guardrails", "holdPods: true\nresources:"+defaultDeny)
	tenant := s.User("tenant", `[{apiGroups: [""], resources: [pods], verbs: [create]}]`)
	// With no policy, a namespace that is made while nsonboard is stopped gets no gate.
	for _, stopped := range slices.Compact([]bool{false, byPolicy}) {
		name := active(s, fmt.Sprint("stopped-", stopped))
		s.WaitField(scenario.Namespace(name), gatePath, "")
		saved := lose(s, name, addPod(s, name), inNamespace(name, "NetworkPolicy", "deny"))
		if stopped {
			s.Must(s.Server.Stop())
		}

		restore(s, saved[0])
		s.Must(s.HasField(scenario.Namespace(name), gatePath, "restoring"))
		s.WaitObject(scenario.ServiceAccount(name, "default"))
		restore(s, saved[1])
		posing := backUp(s, inNamespace(name, "Pod", "bare"))
		posing.SetName("posing")
		s.Refused(tenant.Create(s.Context(), posing), "pods.nsonboard.dev")

		if stopped {
			s.Must(s.Server.Start(s.Context()))
		}
		s.WaitPart(name, component, harness.Pending, "NetworkPolicy")
		restore(s, saved[2])
		s.WaitPhase(name, harness.Active)
		s.Eventually("the tenant's pod to get in", func() error { return tenant.Create(s.Context(), posing) })
	}
}

func TestAGateThatOutlastsItsRestoreHoldsEveryonesPods(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("team", needsTeam)
	saved := lose(s, active(s, "shop", labels.Set{"team": "blue"}))
	name := saved[0].GetName()
	saved[0].SetLabels(s.NewNamespace("shop").Labels) // with no team

	restore(s, saved...)
	endRestore(s, name)

	s.WaitField(scenario.Namespace(name), gatePath, "closed")
}

func TestACloneIsANewTenantThatKeepsItsData(t *testing.T) {
	s := withNoSweep(t)
	hooks := newReceiver(s, reply(http.StatusOK, `{"outputs": {"role": "reader"}}`))
	data := s.Component("data", "hooks: [{"+hooks.hook("vault")+"}]"+keepsData+`
- {mode: CreateOnce, manifest: {apiVersion: v1, kind: Secret, metadata: {name: password}}}
- manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: "5"}}}
- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'of-${ns.name}'}}`)
	access := s.Component("access", "resources:"+admin("'${ns.name}'"))
	s.Component("only-blog", "match: ns.name == '"+s.Name("blog")+"'\nresources:"+admin("editor"))
	s.Component("later", "dependsOn: ["+access+"]"+configMap("later", "of: '${ns.name}'"))
	blog, clone := active(s, "blog"), s.Name("blog2")
	s.Patch(scenario.Secret(blog, "password"), "stringData: {value: secret}")
	originals := []scenario.Ref{
		claimIn(blog), scenario.Secret(blog, "password"), scenario.ConfigMap(blog, "vault"), inNamespace(blog, "ResourceQuota", "quota"),
		scenario.RoleBinding(blog, blog), scenario.RoleBinding(blog, "editor"), scenario.ConfigMap(blog, "later"),
	}
	saved := backUpAll(s, blog, originals...)
	untouched := s.Unchanged(scenario.Namespace(blog), originals[0], originals[1], originals[4])

	restore(s, mapped(saved, clone)...)
	s.WaitPart(clone, data, harness.Active)
	s.WaitGone(scenario.RoleBinding(clone, blog), scenario.RoleBinding(clone, "editor"))
	endRestore(s, clone)

	_, err := s.Admin.Nsonboard(s.Context(), "status", "--wait", clone)
	s.Must(errors.Join(err, s.HasField(scenario.Namespace(clone), `.metadata.annotations.nsonboard\.dev/restored-from`, "")))
	stamps := s.WaitPhase(clone, harness.Active).Annotations
	id := stamps[harness.OnboardingIDAnnotation]
	equal(s, "an ID of its own", id != "" && id != saved[0].GetAnnotations()[harness.OnboardingIDAnnotation], true)
	s.Must(errors.Join(untouched(), hooks.saw(clone, "vault:onboard")(), hooks.saw(blog, "vault:onboard")(),
		s.HasField(scenario.Secret(clone, "password"), ".data.value", "c2VjcmV0"), s.HasField(scenario.ConfigMap(clone, "later"), ".data.of", clone)))
	audit, err := s.Admin.Nsonboard(s.Context(), "audit", clone)
	if err != nil {
		t.Errorf("audit: %v\n%s", err, audit.Stdout)
	}

	// From now on a copy from the original is the tenant's, like any other.
	restore(s, mapped(saved[6:7], clone)...)
	offboard(s, clone)
	s.Must(errors.Join(s.Absent(scenario.ConfigMap(clone, "vault"), scenario.RoleBinding(clone, clone)), s.HasField(scenario.Namespace(clone), ".metadata.labels.mesh", "")))
	s.Get(scenario.RoleBinding(clone, "editor"))
	s.Get(claimIn(clone))
}

func TestACloneIsKnownWithoutItsOriginalOrFromAnOlderBackup(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("data", configMap("data", "")+`  mode: CreateOnce
- manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: "5"}}}`)
	blog := active(s, "blog")
	saved := backUpAll(s, blog, scenario.ConfigMap(blog, "data"), inNamespace(blog, "ResourceQuota", "quota"))
	clone := func(backup []*unstructured.Unstructured) {
		restore(s, backup...)
		id := s.WaitPhase(backup[0].GetName(), harness.Active).Annotations[harness.OnboardingIDAnnotation]
		equal(s, "the ID is the original's", id == saved[0].GetAnnotations()[harness.OnboardingIDAnnotation], false)
	}

	older := mapped(saved, s.Name("older"))
	unstructured.RemoveNestedField(older[0].Object, "metadata", "annotations", harness.Prefix+"onboarded-as")
	clone(older)
	lose(s, blog)
	clone(mapped(saved, s.Name("alone")))
}

func TestPatchesAreTakenBackAfterARestoreWithNoRecord(t *testing.T) {
	s := scenario.Shared(t)
	first := s.Component("first", configMap("not-backed-up", "")+`- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {first: ours}}}}
- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, annotations: {role: ours}}}}`)
	mesh := s.Component("mesh", "dependsOn: ["+first+`]
resources:
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {added: ours, replaced: ours, had: ours}}}}
- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: registry}]}}`)
	name := s.PlainNamespace("shop")
	namespace, account, record := scenario.Namespace(name), scenario.ServiceAccount(name, "default"), recordOf(s, mesh, name)
	s.WaitObject(account)
	s.SetAnnotation(account, "role", "theirs")
	s.Patch(namespace, "metadata: {labels: {replaced: theirs, had: ours, nsonboard.dev/enabled: 'true'}}")
	s.WaitPhase(name, harness.Active)
	saved := lose(s, name, account)
	s.WaitGone(record)

	restore(s, saved[0])
	s.WaitPart(name, mesh, harness.Pending, first)
	s.WaitObject(account)
	s.Consistently("the account to be left to the backup", func() error { return s.HasField(account, ".metadata.annotations", "") })
	restore(s, saved[1])
	endRestore(s, name)
	s.WaitPhase(name, harness.Active)
	offboard(s, name)

	left := s.GetNamespace(name)
	equal(s, "the labels", fmt.Sprintf("%q", []string{left.Labels["first"], left.Labels["added"], left.Labels["replaced"], left.Labels["had"]}), `["" "" "theirs" "ours"]`)
	equal(s, "the annotations", len(left.Annotations), 0)
	s.Must(errors.Join(s.HasField(account, ".imagePullSecrets", ""), s.HasField(account, ".metadata.annotations", `{"role":"theirs"}`)))
}

func TestATenantsNoteOfPatchesIsNeitherBelievedNorFoughtOver(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("mesh", `resources:
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {mesh: 'on'}}}}
- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, labels: {mesh: 'on'}}}}`)
	tenant := s.User("tenant", `[{apiGroups: [""], resources: [namespaces, namespaces/status], verbs: [get, create, patch]}]`)
	forged := `{"` + component + `":{"edits":[{"path":["metadata","labels","mesh"],"value":"on","replaced":"forged"}]}}`
	s.Must(tenant.Create(s.Context(), annotated(s, "shop", map[string]string{harness.Prefix + "patched": forged}, labels.Set{"mesh": "on"})))
	name := s.WaitPhase(s.Name("shop"), harness.Active).Name
	account := scenario.ServiceAccount(name, "default")
	_, err := tenant.Kubectl(s.Context(), "patch", "namespace", name, "--subresource=status", "-p", fmt.Sprintf(`{"metadata": {"annotations": {"nsonboard.dev/patched": %q}}}`, forged))
	s.Refused(err, "nsonboard.dev/patched")

	note := s.Field(account, patchedPath)
	s.SetAnnotation(account, harness.Prefix+"patched", forged)
	s.WaitField(account, patchedPath, note)
	s.SetAnnotation(account, harness.Prefix+"patched", "")
	s.Consistently("the note to stay away", func() error { return s.HasField(account, patchedPath, "") })

	offboard(s, name)
	s.Must(errors.Join(s.HasField(scenario.Namespace(name), ".metadata.labels.mesh", "on"), s.HasField(account, ".metadata.labels.mesh", "")))
}

// patchesByName patches the Namespace and two objects of the tenant's, which patchedTenant makes.
const patchesByName = `resources:
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {'of-${ns.name}': 'yes'}}}}
- {mode: Patch, manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: mine}, subjects: [{kind: Group, name: 'ops-${ns.name}'}]}}
- {mode: Patch, selector: {matchLabels: {mine: 'yes'}}, manifest: {apiVersion: v1, kind: ConfigMap, data: {key: '${ns.name}'}}}`

func patchedTenant(s *scenario.Scenario, base string) (name string, objects []scenario.Ref) {
	name = s.Namespace(base)
	s.Kubectl("create", "rolebinding", "-n", name, "mine", "--clusterrole=view", "--user=alice")
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: mine, namespace: %s, labels: {mine: 'yes'}}, data: {key: theirs}}", name)
	s.WaitField(scenario.ConfigMap(name, "mine"), ".data.key", name)
	s.WaitNamespace(name, "its notes", func(ns *corev1.Namespace) bool {
		return scenario.Contains(ns.Labels[harness.PhaseLabel]+ns.Annotations[harness.Prefix+"patched"], harness.Active, "ConfigMap", "RoleBinding") == nil
	})
	return name, []scenario.Ref{scenario.RoleBinding(name, "mine"), scenario.ConfigMap(name, "mine")}
}

func TestPatchesThatABackupBringsAndNoComponentWantsAreTakenBack(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("base", "resources:"+admin("bob"))
	component := s.Component("patches", patchesByName)
	name, objects := patchedTenant(s, "shop")
	saved := lose(s, name, objects...)
	has := func(namespace, subjects, key string) {
		t.Helper()
		restore(s, mapped(saved, namespace)...)
		endRestore(s, namespace)
		_, err := s.Admin.Nsonboard(s.Context(), "status", "--wait", namespace)
		s.Must(errors.Join(err, s.HasField(scenario.Namespace(namespace), ".metadata.labels.of-"+name, ""),
			s.HasField(scenario.RoleBinding(namespace, "mine"), ".subjects[*].name", subjects), s.HasField(scenario.ConfigMap(namespace, "mine"), ".data.key", key)))
	}

	has(s.Name("clone"), "alice ops-"+s.Name("clone"), s.Name("clone"))
	s.Component("patches", "match: ns.name != '"+s.Name("unserved")+"'\nresources:"+admin("carol"))
	has(s.Name("unserved"), "alice", "theirs")
	has(name, "alice", "theirs")
	s.Must(errors.Join(s.HasField(objects[1], patchedPath, ""), s.HasField(scenario.Namespace(name), patchedPath, "")))
	s.WaitPart(s.Name("unserved"), component, "")
}

func TestThePatchesOfAComponentThatIsGoneKeepARestoredNamespaceFromBeingActive(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("base", "resources:"+admin("bob"))
	old := s.Component("old", patchesByName)
	name, objects := patchedTenant(s, "shop")
	saved := lose(s, name, objects...)
	s.Delete(scenario.Component(old))
	s.WaitGone(scenario.Component(old))
	s.Component("heir", "resources:\n"+strings.Split(patchesByName, "\n")[3])

	restore(s, saved...)
	endRestore(s, name)

	s.WaitPart(name, old, harness.Pending, "LeftOver", "left: the patch of metadata.labels.of-"+name, "the patch of subjects in RoleBinding "+name+"/mine.")
	s.Patch(objects[0], "subjects: null")
	s.SetLabel(scenario.Namespace(name), "of-"+name, "")
	s.WaitPhase(name, harness.Active)
	offboard(s, name)
	s.Must(errors.Join(s.HasField(objects[1], ".data.key", "theirs"), s.HasField(objects[1], patchedPath, ""), s.HasField(scenario.Namespace(name), patchedPath, "")))
}

func TestAWaitOutlastsTheSearchAfterARestore(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("base", "resources:"+admin("bob"))
	old := s.Component("old", "resources:"+admin("alice"))
	name := s.Namespace("shop")
	s.WaitPart(name, old, harness.Active)
	saved := lose(s, name)
	s.Delete(scenario.Component(old))
	s.WaitGone(scenario.Component(old))
	restore(s, saved...)
	s.WaitPart(name, old, harness.Pending, "does not exist")

	endRestore(s, name)

	_, err := s.Admin.Nsonboard(s.Context(), "status", "--wait", name)
	s.Must(err)
}

func TestARestoreIntoANamespaceThatStillExists(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("data", configMap("data", "")+"  mode: CreateOnce"+admin("bob"))
	name := active(s, "shop")
	data, bob := scenario.ConfigMap(name, "data"), scenario.RoleBinding(name, "bob")
	s.Patch(data, "data: {tenant: mine}")
	saved := backUpAll(s, name, data, bob)
	s.Component("data", configMap("data", "")+"  mode: CreateOnce")
	s.WaitField(scenario.Component(component), ".status.kinds", `["ConfigMap"]`)

	s.SetAnnotation(scenario.Namespace(name), harness.RestoringAnnotation, time.Now().Add(time.Hour).UTC().Format(time.RFC3339))
	s.WaitField(scenario.Namespace(name), `.metadata.annotations.nsonboard\.dev/restored-from`, name)
	s.Delete(data)
	s.WaitPart(name, component, harness.Pending, "to be restored")
	// The search finds the binding, but can't start the watch that it takes.
	lift := s.Inject(harness.Fault{Status: http.StatusServiceUnavailable, Match: harness.Match{
		Resource: "rolebindings", Where: func(r harness.Request) bool { return strings.Contains(r.URL, "%3D"+component) },
	}})
	restore(s, saved...)
	endRestore(s, name)
	s.WaitLog("Cannot search", component)
	s.Consistently("the search to stay open", func() error {
		return s.HasField(scenario.Namespace(name), `.metadata.annotations.nsonboard\.dev/restored-from`, name)
	})
	lift()

	s.WaitGone(bob)
	equal(s, "the stamps", stampsOf(s.WaitPhase(name, harness.Active)), stampsOf(saved[0]))
	s.Must(s.HasField(data, ".data.tenant", "mine"))
}
