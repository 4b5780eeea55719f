package integration

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestANewNamespaceGetsEveryComponent(t *testing.T) {
	s := scenario.Shared(t)
	access := s.Component("access", resources(serviceAccount("fetcher"), roleBinding("fetcher", "view")))
	config := s.Component("config", settings("one"))
	name := s.Namespace("team")

	s.Kubectl("wait", "--for=condition=Onboarded", "--timeout=1m", "namespace/"+name)

	// No more waiting: Onboarded promises all of this already.
	namespace := s.GetNamespace(name)
	s.Must(equal("phase", namespace.Labels[harness.PhaseLabel], harness.Active))
	s.Must(none("finalizers", namespace.Finalizers))
	s.Must(equal("spec.finalizers", fmt.Sprint(namespace.Spec.Finalizers), "[kubernetes]"))
	s.Must(s.HasField(scenario.RoleBinding(name, "fetcher"), ".subjects[0].namespace", name))
	for ref, component := range map[scenario.Ref]string{
		scenario.ServiceAccount(name, "fetcher"): access,
		scenario.RoleBinding(name, "fetcher"):    access,
		settingsIn(name):                         config,
	} {
		s.Must(partIs(s, name, component, harness.Active))
		s.Must(s.HasField(ref, keeperPath, component))
		s.Must(s.HasField(ref, ".metadata.ownerReferences[*].uid", string(namespace.UID)))
	}
	waitDrained(s, name)
}

func TestAGeneratedNameIsOnboarded(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	namespace := s.NewNamespace("team")
	namespace.GenerateName, namespace.Name = namespace.Name+"-", ""

	name := s.Create(namespace)

	s.WaitPhase(name, harness.Active)
	s.Get(settingsIn(name))
}

func TestAnExistingNamespaceIsOnboardedWhenItGainsTheLabel(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name := s.PlainNamespace("team")
	s.Consistently("nothing before the label", func() error { return errors.Join(unmarked(s, name), s.Absent(settingsIn(name))) })

	optIn(s, name)

	s.WaitPhase(name, harness.Active)
	s.Get(settingsIn(name))
}

func TestANamespaceIsPendingUntilAComponentAppears(t *testing.T) {
	s := scenario.Shared(t)
	name := s.Namespace("team")
	s.Consistently("Pending with no part", func() error {
		namespace := s.GetNamespace(name)
		if harness.Condition(namespace, harness.OnboardedCondition).Status == corev1.ConditionTrue {
			return errors.New(harness.Describe(namespace))
		}
		return equal("phase", namespace.Labels[harness.PhaseLabel], harness.Pending)
	})

	s.Component("config", settings("one"))

	s.WaitPhase(name, harness.Active)
	s.Get(settingsIn(name))
}

func TestANamespaceIsPendingWhileAPartIsOutstanding(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	s.Component("access", resources(serviceAccount("fetcher")))
	slow := writesOf("serviceaccounts", s.Name("team"))
	release := s.Inject(harness.Fault{Match: slow, Hang: true})

	name := s.Namespace("team")

	s.WaitObject(settingsIn(name))
	s.Consistently("Pending", func() error { return equal("phase", s.GetNamespace(name).Labels[harness.PhaseLabel], harness.Pending) })
	release()
	s.WaitPhase(name, harness.Active)
	s.Get(scenario.ServiceAccount(name, "fetcher"))
}

func TestAnEditIsNotActiveBeforeItIsApplied(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	name := onboarded(s, "team")
	release := s.Inject(harness.Fault{Match: writesOf("configmaps", name), Hang: true})

	s.Component("config", settings("two"))

	s.WaitField(scenario.Component(config), ".status.namespaces.active", "0")
	release()
	s.WaitField(scenario.Component(config), ".status.namespaces.active", "1")
	s.Must(s.HasField(settingsIn(name), versionPath, "two"))
}

func TestNamespaceSelectorFollowsTheLabels(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	gold := s.Component("gold", "namespaceSelector: {matchExpressions: [{key: tier, operator: In, values: [gold]}]}"+resources(serviceAccount("gold")))
	name := onboarded(s, "team", labels.Set{"tier": "silver"})
	account := scenario.ServiceAccount(name, "gold")
	s.Must(errors.Join(partIs(s, name, gold, ""), s.Absent(account)))

	s.SetLabel(scenario.Namespace(name), "tier", "gold")
	s.WaitPart(name, gold, harness.Active)
	s.Get(account)

	s.SetLabel(scenario.Namespace(name), "tier", "silver")
	s.WaitPart(name, gold, "")
	s.Must(s.Absent(account))
	s.WaitPhase(name, harness.Active)
}

func TestAKindIsProvisionedOnceItsCRDExists(t *testing.T) {
	s := scenario.Shared(t)
	group := s.ID + ".example.com"
	widgets := s.Component("widgets", resources("manifest: {apiVersion: "+group+"/v1, kind: Widget, metadata: {name: main}, spec: {size: 3}}"))
	name := s.Namespace("team")
	s.WaitPart(name, widgets, harness.Failed, "UnknownKind", "Widget")

	s.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, group)

	s.WaitPhase(name, harness.Active)
	widget := scenario.Ref{APIVersion: group + "/v1", Kind: "Widget", Namespace: name, Name: "main"}
	s.WaitField(widget, ".spec.size", "3")
	s.Patch(widget, "spec: {size: 4}")
	s.WaitField(widget, ".spec.size", "3")
}

func TestReservedNamespacesAreNeverOnboarded(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	system := s.Namespace("kube-team")
	s.Patch(scenario.Namespace("nsonboard"), "metadata: {labels: {%s: 'true', %s: %s}}", harness.EnabledLabel, scenario.Label, s.ID)

	onboarded(s, "team")

	for _, name := range []string{system, "nsonboard"} {
		s.Consistently("nothing in "+name, func() error { return errors.Join(unmarked(s, name), s.Absent(settingsIn(name))) })
	}
}
