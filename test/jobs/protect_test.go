package jobs

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const protectedSpec = `serviceAccountRef: {namespace: default, name: %s}
parameters: [{name: team, label: team, default: none, restricted: true}]
resources:
- {protect: true, manifest: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}}
- {protect: true, manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: '%d'}}}}
- {protect: true, mode: CreateOnce, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: once}}}
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: open}}`

func denyPolicy(namespace string) scenario.Ref {
	return scenario.Ref{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: namespace, Name: "deny"}
}

func mergeAs(s *scenario.Scenario, as *harness.User, ref scenario.Ref, patch string, options ...client.PatchOption) error {
	return as.Patch(s.Context(), ref.Object(), client.RawPatch(types.MergePatchType, []byte(patch)), options...)
}

func TestProtectedObjects(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{
		EmbeddedNATS: true, NoProxy: true,
		ControlPlane: harness.ControlPlaneOptions{ControllerManagerArgs: []string{"--use-service-account-credentials"}},
	})
	const everything = `{apiGroups: ["", networking.k8s.io], resources: [networkpolicies, resourcequotas, resourcequotas/status, configmaps], verbs: ['*']}`
	alice := s.User("alice", "["+everything+", "+writeNamespaces+"]")
	s.Grant("system:serviceaccount:default:first", "["+everything+"]")
	s.Grant("system:serviceaccount:default:second", "["+everything+"]")
	component := s.Component("guard", fmt.Sprintf(protectedSpec, "first", 1))
	name, leaving, doomed := active(s, "team"), active(s, "leaving"), active(s, "doomed")
	const edit = `{"metadata": {"annotations": {"a": "b"}}}`
	refusal := "is protected by Component " + component
	waitRefused(s, func() error { return mergeAs(s, alice, denyPolicy(name), edit, client.DryRunAll) }, "NetworkPolicy deny "+refusal)

	s.Run("the Component's present account passes", func(s *scenario.Scenario) {
		s.Component("guard", fmt.Sprintf(protectedSpec, "second", 2))
		s.WaitField(quota(name, "quota"), ".status.hard.pods", "2")
		first, err := s.ControlPlane.User("system:serviceaccount:default:first")
		s.Must(err)
		s.Refused(mergeAs(s, first, denyPolicy(name), edit), refusal)
	})
	s.Run("offboarding finishes, and what stays is the tenant's", func(s *scenario.Scenario) {
		offboard(s, leaving)
		s.WaitGone(denyPolicy(leaving))
		s.Must(alice.Delete(s.Context(), scenario.ConfigMap(leaving, "once").Object()))
	})

	s.Server.Kill()
	s.Run("a tenant is refused while nsonboard is down", func(s *scenario.Scenario) {
		for _, ref := range []scenario.Ref{denyPolicy(name), quota(name, "quota"), scenario.ConfigMap(name, "once")} {
			s.Refused(mergeAs(s, alice, ref, edit), refusal)
			s.Refused(mergeAs(s, alice, ref, `{"metadata": {"labels": null, "annotations": null}}`), refusal)
			s.Refused(alice.Delete(s.Context(), ref.Object()), refusal)
			s.Refused(alice.DeleteAllOf(s.Context(), ref.Object(), client.InNamespace(name)), refusal)
			s.Must(s.HasField(ref, ".metadata.deletionTimestamp", ""))
		}
		s.Refused(mark(s, alice, name, "labels", "team", "red"), "parameters/team")
		s.Refused(alice.Create(s.Context(), s.NewNamespace("red", labels.Set{"team": "red"})), "parameters/team")
	})
	s.Run("other objects, copies and subresources are left alone", func(s *scenario.Scenario) {
		s.Must(mergeAs(s, alice, scenario.ConfigMap(doomed, "open"), edit))
		s.Must(alice.Status().Patch(s.Context(), quota(name, "quota").Object(), client.RawPatch(types.MergePatchType, []byte(`{"status": {"used": {"pods": "1"}}}`))))
		for namespace, copyName := range map[string]string{name: "mine", leaving: "deny"} {
			mine := s.Get(denyPolicy(name))
			mine.SetNamespace(namespace)
			mine.SetName(copyName)
			mine.SetResourceVersion("")
			s.Must(alice.Create(s.Context(), mine))
			s.Must(alice.Delete(s.Context(), mine))
		}
	})
	s.Run("an author of Components and the garbage collector pass", func(s *scenario.Scenario) {
		author := s.User("author", "["+everything+", {apiGroups: [nsonboard.dev], resources: [components], verbs: [update]}]")
		s.Must(mergeAs(s, author, denyPolicy(name), `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0"}]}}`))
		s.WaitGone(denyPolicy(name))
	})
	s.Run("the namespace can be deleted, also past someone's finalizer", func(s *scenario.Scenario) {
		s.Patch(denyPolicy(doomed), "metadata: {finalizers: [example.com/hold]}")
		s.Must(alice.Delete(s.Context(), scenario.Namespace(doomed).Object()))
		s.Eventually("the finalizer to come off", func() error {
			return mergeAs(s, alice, denyPolicy(doomed), `{"metadata": {"finalizers": null}}`)
		})
		s.WaitGone(scenario.Namespace(doomed))
	})
	s.Run("doctor misses the policies", func(s *scenario.Scenario) {
		s.Kubectl("delete", "validatingadmissionpolicy/nsonboard-protect", "validatingadmissionpolicybinding/nsonboard-restricted")
		_, err := s.Admin.Nsonboard(s.Context(), "doctor")
		s.Refused(err, component+": anyone can set its restricted parameters", component+": tenants can change its protected objects")
	})
}

func TestASubresourceCannotChangeTheMarksOfAProtectedObject(t *testing.T) {
	s := scenario.Shared(t)
	operator := s.User("operator", `[{apiGroups: ["", apps], verbs: [patch],
  resources: [resourcequotas, resourcequotas/status, deployments/status, deployments/scale]}]`)
	component := s.Component("guard", `resources:
- {protect: true, manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: '1'}}}}
- protect: true
  manifest:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: agent}
    spec:
      selector: {matchLabels: {app: agent}}
      template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: agent}]}}`)
	name := active(s, "team")
	limits, agent := quota(name, "quota"), scenario.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: name, Name: "agent"}
	through := func(subresource string, ref scenario.Ref, patch string) error {
		return operator.SubResource(subresource).Patch(s.Context(), ref.Object(), client.RawPatch(types.MergePatchType, []byte(patch)), client.DryRunAll)
	}
	refusal := "is protected by Component " + component
	waitRefused(s, func() error { return mergeAs(s, operator, limits, `{"spec": null}`, client.DryRunAll) }, refusal)

	for _, metadata := range []string{
		`{"labels": null, "annotations": null}`,
		`{"labels": {"nsonboard.dev/protected": "false"}}`,
		`{"labels": {"nsonboard.dev/component": null}}`,
		`{"annotations": {"nsonboard.dev/owner": null}}`,
		`{"annotations": {"nsonboard.dev/applied": "once"}}`,
		`{"annotations": {"nsonboard.dev/budget-group": "other"}}`,
		`{"annotations": {"nsonboard.dev/budget-resources": "cpu"}}`,
		`{"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "0"}]}`,
	} {
		s.Run(metadata, func(s *scenario.Scenario) {
			s.Refused(through("status", limits, `{"metadata": `+metadata+`}`), refusal)
		})
	}
	s.Refused(through("status", agent, `{"metadata": {"annotations": {"nsonboard.dev/owner": null}}}`), refusal)

	s.Must(through("status", limits, `{"status": {"used": {"pods": "1"}}}`))
	s.Must(through("status", agent, `{"metadata": {"annotations": {"example.com/seen": "1"}}, "status": {"collisionCount": 1}}`))
	s.Must(through("scale", agent, `{"spec": {"replicas": 2}}`))
}
