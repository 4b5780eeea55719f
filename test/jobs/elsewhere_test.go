package jobs

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func elsewhere(namespace, name, data string) string {
	return "\nresources:\n- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: " + namespace + ", name: '" + name + "'}, data: {" + data + "}}\n"
}

func TestObjectsElsewhereGoWithTheirNamespace(t *testing.T) {
	s := scenario.Shared(t)
	hub := s.PlainNamespace("hub")
	s.Component("outside", elsewhere(hub, "${ns.name}", "")+
		"- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: '${ns.name}'}}\n"+
		"- {prune: false, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: "+hub+", name: '${ns.name}'}}}")
	leaves, deleted := active(s, "leaves"), active(s, "deleted")
	role := func(name string) scenario.Ref {
		return scenario.Ref{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: name}
	}
	s.Delete(role(leaves))
	s.WaitObject(role(leaves))

	offboard(s, leaves)
	s.Must(s.Absent(scenario.ConfigMap(hub, leaves), role(leaves)))
	s.Get(role(deleted))

	s.Delete(scenario.Namespace(deleted))
	s.WaitGone(scenario.ConfigMap(hub, deleted), role(deleted), scenario.Namespace(deleted))
	s.Consistently("what is never pruned outlives its namespace", func() error {
		return s.HasField(scenario.ServiceAccount(hub, deleted), ".metadata.ownerReferences", "")
	})
}

func TestTheLastNamespaceToLeavePrunesASharedObject(t *testing.T) {
	s := scenario.Shared(t)
	hub := s.PlainNamespace("hub")
	spec := func(version string) string { return elsewhere(hub, "team-${ns.labels.team}", "version: "+version) }
	s.Component("shared", spec("one"))
	blue := labels.Set{"team": "blue"}
	first, second, third := active(s, "first", blue), active(s, "second", blue), active(s, "third", blue)
	shared := scenario.ConfigMap(hub, "team-blue")
	uid := s.Field(shared, ".metadata.uid")

	s.Component("shared", spec("two"))
	s.WaitField(shared, ".data.version", "two")
	s.Delete(scenario.Namespace(first))
	s.WaitGone(scenario.Namespace(first))
	s.SetLabel(scenario.Namespace(second), "team", "red")
	s.WaitObject(scenario.ConfigMap(hub, "team-red"))
	s.Consistently("the object stays for the third", func() error { return s.HasField(shared, ".metadata.uid", uid) })
	equal(s, "failures", len(s.Events(second, "PartFailed"))+len(s.Events(third, "PartFailed")), 0)

	offboard(s, third)
	s.Must(s.Absent(shared))
}

func TestASharerThatCannotBeRenderedKeepsTheObject(t *testing.T) {
	s := scenario.Shared(t)
	hub := s.PlainNamespace("hub")
	component := s.Component("shared", elsewhere(hub, "team-${ns.labels.team}", ""))
	first, second := active(s, "first", labels.Set{"team": "blue"}), active(s, "second", labels.Set{"team": "blue"})
	s.SetLabel(scenario.Namespace(second), "team", "")
	s.WaitPart(second, component, harness.Failed)

	offboard(s, first)
	s.Get(scenario.ConfigMap(hub, "team-blue"))

	offboard(s, second)
	s.Must(s.Absent(scenario.ConfigMap(hub, "team-blue")))
}

func TestDifferingRendersAreAConflictAndNoFight(t *testing.T) {
	s := scenario.Shared(t)
	hub := s.PlainNamespace("hub")
	component := s.Component("single", elsewhere(hub, "single", "for: '${ns.name}'"))
	first := active(s, "first")
	single := scenario.ConfigMap(hub, "single")
	untouched := s.Unchanged(single)

	second := s.Namespace("second")
	s.WaitPart(second, component, harness.Failed, "Conflict", "namespace "+first+" renders it differently")
	s.Consistently("nobody writes", untouched)
	s.WaitPhase(first, harness.Active)

	offboard(s, first)
	s.WaitField(single, ".data.for", second)
	s.WaitPhase(second, harness.Active)
}
