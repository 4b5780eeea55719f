package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestComponentStatusCountsItsNamespaces(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	lift := unavailable(s, "configmaps", s.Name("broken"))
	onboarded(s, "a")
	onboarded(s, "b")
	broken := s.Namespace("broken")
	component := scenario.Component(config)

	s.WaitField(component, ".status.namespaces", `{"active":2,"failed":1,"pending":0,"removing":0,"total":3}`)

	s.Must(s.HasField(component, readyStatus, "True"))
	s.Must(s.HasField(component, ".status.failures[*].namespace", broken))
	s.Must(scenario.Contains(s.Field(component, ".status.failures[0].message"), harness.FaultMessage))
	table := strings.Join(strings.Fields(s.Kubectl("get", "components", config).Stdout), " ")
	s.Must(scenario.Contains(table, "NAME READY ACTIVE PENDING FAILED", config+" True 2 0 1"))

	lift()
	s.WaitField(component, ".status.namespaces.active", "3")
	s.Must(s.HasField(component, ".status.failures", ""))
}

func TestTheSampleOfFailuresIsBounded(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", "rollout: {maxRemovals: 100%}"+settings("'${ns.labels.missing}'"))
	for i := range 15 {
		s.Namespace(fmt.Sprint("team", i))
	}

	s.WaitField(scenario.Component(config), ".status.namespaces.failed", "15")

	s.Must(equal("failures listed", len(strings.Fields(s.Field(scenario.Component(config), ".status.failures[*].namespace"))), 10))
}

func TestAComponentThatCannotWorkIsNotReady(t *testing.T) {
	s := scenario.Shared(t)

	gadgets := scenario.Component(s.Component("gadgets", resources("manifest: {apiVersion: nowhere.example.com/v1, kind: Gadget, metadata: {name: a}}")))

	s.WaitField(gadgets, readyStatus, "False")
	s.Must(scenario.Contains(s.Field(gadgets, `.status.conditions[?(@.type=="Ready")].message`), "Gadget"))
	s.Component("gadgets", settings("one"))
	s.WaitField(gadgets, readyStatus, "True")
}

func TestAKindWhoseCRDIsDeletedIsUnknownUntilItReturns(t *testing.T) {
	s := scenario.Shared(t)
	group := s.ID + ".example.com"
	install := func() {
		s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
  names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, group)
	}
	install()
	gadgets := s.Component("gadgets", resources("manifest: {apiVersion: "+group+"/v1, kind: Gadget, metadata: {name: a}}"))
	name := onboarded(s, "team")
	crd := scenario.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "gadgets." + group}

	s.Delete(crd)

	s.WaitGone(crd)
	s.WaitPart(name, gadgets, harness.Failed, "UnknownKind", "Gadget")
	s.WaitField(scenario.Component(gadgets), readyStatus, "False")
	install()
	s.WaitPhase(name, harness.Active)
	s.Get(scenario.Ref{APIVersion: group + "/v1", Kind: "Gadget", Namespace: name, Name: "a"})
	s.WaitField(scenario.Component(gadgets), readyStatus, "True")
}
