//go:build compat

package compat

import (
	"errors"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestDataOutlivesATenantThatIsDeletedDuringAnOutage(t *testing.T) {
	s := onRelease(t)
	extra := s.Component("extra", `resources:
- manifest: {apiVersion: v1, kind: Namespace, metadata: {name: '${ns.name}-extra'}}
- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: '${ns.name}'}}`)
	running, paused := s.Namespace("running"), s.Namespace("paused")
	for _, name := range []string{running, paused} {
		s.WaitPhase(name, harness.Active)
	}
	s.SetAnnotation(scenario.Namespace(paused), harness.PausedAnnotation, "*")
	s.Must(s.Server.Stop())
	upgrade(s)
	s.WaitField(scenario.Component(extra), formatPath, "3")
	s.Must(s.Server.Stop())

	for _, name := range []string{running, paused} {
		s.Delete(scenario.Namespace(name))
	}

	s.WaitGone(clusterRole(running), clusterRole(paused)) // so the garbage collector has been there
	s.Consistently("the other namespaces to stay", func() error {
		return errors.Join(
			s.HasField(scenario.Namespace(running+"-extra"), ".status.phase", "Active"),
			s.HasField(scenario.Namespace(paused+"-extra"), ".status.phase", "Active"))
	})
}

func clusterRole(name string) scenario.Ref {
	return scenario.Ref{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: name}
}

// The releases had no record of objects elsewhere, and none of these namespaces gets a run that would write one.
func TestObjectsElsewhereAreStillRemovedAndShared(t *testing.T) {
	s := onRelease(t)
	hub := s.PlainNamespace("hub")
	inHub := func(name string) string {
		return fmt.Sprintf("manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %q, namespace: %s}}", name, hub)
	}
	s.Component("hub", "resources:\n- "+inHub("${ns.name}")+"\n- "+inHub("shared")+"\n- {when: has(ns.labels.pair), "+inHub("pair")+"}")
	pair := labels.Set{"pair": "yes"}
	leaves := s.WaitPhase(s.Namespace("leaves"), harness.Active).Name // the first, so it answers for the shared object
	deleted, alsoDeleted := s.WaitPhase(s.Namespace("deleted", pair), harness.Active).Name, s.Namespace("also", pair)
	paused := s.Namespace("paused")
	s.WaitPhase(alsoDeleted, harness.Active)
	s.WaitPhase(paused, harness.Active)
	s.SetAnnotation(scenario.Namespace(paused), harness.PausedAnnotation, "*")
	s.Must(s.Server.Stop())
	s.SetLabel(scenario.Namespace(leaves), harness.EnabledLabel, "")
	s.Delete(scenario.Namespace(deleted))
	s.Delete(scenario.Namespace(alsoDeleted))
	s.WaitGone(scenario.Namespace(deleted), scenario.Namespace(alsoDeleted))
	shared := scenario.ConfigMap(hub, "shared")
	uid := s.Field(shared, ".metadata.uid")

	upgrade(s)

	s.WaitPhase(leaves, "")
	s.WaitGone(scenario.ConfigMap(hub, leaves), scenario.ConfigMap(hub, "pair"))
	s.Must(s.HasField(shared, ".metadata.uid", uid))
	s.SetAnnotation(scenario.Namespace(paused), harness.PausedAnnotation, "")
	s.SetLabel(scenario.Namespace(paused), harness.EnabledLabel, "")
	s.WaitGone(shared, scenario.ConfigMap(hub, paused))
	s.Eventually("no record to be left", func() error {
		if left := s.Kubectl("get", "configmaps", "-n", "nsonboard", "-l", harness.Prefix+"record-of", "-o", "name").Stdout; left != "" {
			return errors.New(left)
		}
		return nil
	})
}

func TestAStoredSpecThatAdmissionNowRefusesStillServes(t *testing.T) {
	s := onRelease(t)
	s.Component("typo", `resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: "${params.?typo.orValue('b')}"}}]`)
	s.Must(s.Server.Stop())

	upgrade(s)

	name := s.WaitPhase(s.Namespace("team"), harness.Active).Name
	s.Must(s.HasField(scenario.ConfigMap(name, "settings"), ".data.a", "b"))
}
