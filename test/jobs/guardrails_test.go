package jobs

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const noPods = "\nresources: [manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: '0'}}}]"

func TestAPartThatHoldsPodsWaitsUntilItsQuotaIsInForce(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	s.ControllerManager.Freeze()
	defer s.ControllerManager.Thaw()
	own := s.Component("own", "holdPods: true\nnamespaceSelector: {matchLabels: {quota: own}}"+noPods)
	dependency := s.Component("dependency", "namespaceSelector: {matchLabels: {quota: dependency}}"+noPods)
	s.Component("holder", "holdPods: true\nnamespaceSelector: {matchLabels: {quota: dependency}}\ndependsOn: ["+dependency+"]"+configMap("x", ""))

	names := []string{s.Namespace("a", labels.Set{"quota": "own"}), s.Namespace("b", labels.Set{"quota": "dependency"})}

	s.WaitPart(names[0], own, harness.Pending, "WaitingForObject", "ResourceQuota", "in force")
	s.WaitPart(names[1], dependency, harness.Pending, "WaitingForObject", "ResourceQuota", "in force")
	s.ControllerManager.Thaw()
	for _, name := range names {
		_, err := createPod(s, name)
		s.Refused(err, "exceeded quota")
		s.WaitPhase(name, harness.Active)
	}
}

func TestAPartThatHoldsPodsWaitsForItsAdmissionPolicy(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("policy", `
holdPods: true
resources:
- manifest: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: '${ns.name}'}, spec: {
    matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: '${ns.name}'}},
      resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]},
    validations: [{expression: 'false', message: no pods here}]}}
- manifest: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: '${ns.name}'},
    spec: {policyName: '${ns.name}', validationActions: [Deny]}}`)

	for i := range 3 {
		_, err := createPod(s, active(s, fmt.Sprint("team", i)))
		s.Refused(err, "no pods here")
	}
}

func TestAPodThatSetOutEarlyEqualsOneMadeLater(t *testing.T) {
	for _, heldBy := range []string{"nsonboard", "another"} {
		t.Run("held by "+heldBy, func(t *testing.T) {
			s := scenario.Shared(t)
			s.Component("mesh", `
holdPods: true
parameters: [{name: team, label: team}]
resources:
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {inject: 'yes'}}}}
- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}}`)
			s.Webhook("a-injector", "pods", "namespaceSelector: {matchLabels: {inject: 'yes'}}", func(*http.Request, *unstructured.Unstructured) string {
				return "[{op: add, path: /spec/containers/-, value: {name: sidecar, image: sidecar.invalid/proxy}}]"
			})
			var arrived atomic.Bool
			ready := make(chan struct{})
			s.Webhook("b-slow", "pods", "timeoutSeconds: 30", func(request *http.Request, pod *unstructured.Unstructured) string {
				if arrived.Store(true); heldBy == "another" && pod.GetNamespace() == s.Name("team") {
					select {
					case <-ready:
					case <-request.Context().Done():
					}
				}
				return ""
			})
			probe := s.PlainNamespace("probe")
			s.Eventually("the webhooks to be called", func() error {
				if _, err := createPod(s, probe); err != nil || !arrived.Swap(false) {
					return errors.Join(errors.New("they were not"), err)
				}
				return nil
			})
			name := s.WaitPhase(s.Namespace("team"), harness.Failed).Name

			var early *corev1.Pod
			var creating errgroup.Group
			creating.Go(func() (err error) {
				early, err = createPod(s, name)
				return err
			})
			s.Eventually("the pod to be on its way", func() error { return scenario.Contains(fmt.Sprint(arrived.Load()), "true") })
			s.SetLabel(scenario.Namespace(name), "team", "blue")
			s.WaitPhase(name, harness.Active)
			close(ready)

			s.Must(creating.Wait())
			later, err := createPod(s, name)
			s.Must(err)
			equal(s, "the later pod's containers and volumes", [2]int{len(later.Spec.Containers), len(later.Spec.Volumes)}, [2]int{2, 0})
			equal(s, "the early pod", fmt.Sprint(early.Labels, early.Spec.String()), fmt.Sprint(later.Labels, later.Spec.String()))
		})
	}
}

func TestANewComponentThatHoldsPodsReachesANewNamespaceAheadOfItsWaves(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("base", configMap("base", ""))
	first, second := active(s, "a"), active(s, "b")
	const slowly = "rollout: {waves: [{size: 1}], pause: 1h}\n"
	dependency := s.Component("dependency", slowly+configMap("dependency", ""))
	quota := s.Component("quota", slowly+"holdPods: true\ndependsOn: ["+dependency+"]"+noPods)
	s.WaitPart(first, quota, harness.Active)

	created := active(s, "c")

	equal(s, "the new namespace's part", harness.PartOf(s.GetNamespace(created), quota).State, harness.Active)
	_, err := createPod(s, created)
	s.Refused(err, "exceeded quota")
	equal(s, "the part of one that waits for its wave", harness.PartOf(s.GetNamespace(second), quota).State, "")
}

func TestAPolicyStampsAndGatesWhileTheWebhookIsDown(t *testing.T) {
	has, flags, err := harness.MutatingPolicies(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s := scenario.Private(t, harness.StackOptions{ControlPlane: harness.ControlPlaneOptions{APIServerArgs: flags}})
	component := s.Component("guardrails", `namespaceSelector: {matchExpressions: [{key: tier, operator: In, values: [a, b]}, {key: env, operator: NotIn, values: [test]},
  {key: owner, operator: Exists}, {key: retired, operator: DoesNotExist}]}
`+needsTeam)
	s.WaitField(scenario.Component(component), `.status.conditions[?(@.type=="GateGuaranteed")].status`, map[bool]string{true: "True", false: "False"}[has])
	alice := s.User("alice", `[{apiGroups: [""], resources: [namespaces], verbs: [create]}]`)
	selected := labels.Set{"tier": "a", "owner": "x"}
	s.Must(s.Server.Stop())
	if !has {
		forged := annotated(s, "forged", map[string]string{harness.RequestedByAnnotation: "bob"})
		s.Refused(alice.Create(s.Context(), forged), harness.RequestedByAnnotation)
		return
	}
	try := func(namespace *corev1.Namespace) string {
		s.Must(alice.Create(s.Context(), namespace, client.DryRunAll))
		return namespace.Labels[harness.GateLabel] + "/" + namespace.Annotations[harness.RequestedByAnnotation]
	}
	s.Eventually("the policies to be in force", func() error { return scenario.Contains(try(s.NewNamespace("x", selected)), "closed/alice") })

	for change, gate := range map[string]string{"tier=b": "closed", "env=prod": "closed", "tier=c": "", "env=test": "", "retired=": "", scenario.Label + "=other": ""} {
		more, err := labels.ConvertSelectorToLabelsMap(change)
		s.Must(err)
		equal(s, "with "+change, try(s.NewNamespace("x", selected, more)), gate+"/"+s.Name("alice"))
	}
	equal(s, "with no owner", try(s.NewNamespace("x", labels.Set{"tier": "a"})), "/"+s.Name("alice"))
	equal(s, "opted out", try(s.NewNamespace("x", selected, labels.Set{harness.EnabledLabel: "false"})), "/")
	equal(s, "reserved", try(s.NewNamespace("kube-x", selected)), "/")

	forged := annotated(s, "team", map[string]string{
		harness.RequestedByAnnotation: "bob", harness.OnboardingIDAnnotation: "mine", harness.Prefix + "parts": "a=b.c",
	}, selected, labels.Set{"team": "blue", harness.PhaseLabel: harness.Active})
	s.Must(alice.Create(s.Context(), forged))
	equal(s, "the marks", fmt.Sprint(forged.Labels[harness.PhaseLabel], forged.Annotations), "Pendingmap["+harness.RequestedByAnnotation+":"+s.Name("alice")+"]")
	_, err = createPod(s, forged.Name)
	s.Refused(err, "pods.nsonboard.dev")
	backup := annotated(s, "restored", map[string]string{harness.RequestedByAnnotation: "bob"}, selected)
	s.Create(backup)
	equal(s, "an administrator's stamp", backup.Labels[harness.GateLabel]+"/"+backup.Annotations[harness.RequestedByAnnotation], "closed/bob")

	s.Must(s.Server.Start(s.Context()))
	equal(s, "the requester", s.WaitPhase(forged.Name, harness.Active).Annotations[harness.RequestedByAnnotation], s.Name("alice"))
	_, err = createPod(s, forged.Name)
	s.Must(err)
	equal(s, "missed gates", len(s.Events(forged.Name, "GateMissed")), 0)
}
