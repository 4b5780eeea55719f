package jobs

import (
	"errors"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const (
	guardrails = `
holdPods: true
resources:
- manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, default: {cpu: 500m}}]}}
- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: registry}]}}
`
	gatePath = `.metadata.labels.nsonboard\.dev/gate`
)

// needsTeam holds pods until the namespace has the label "team".
var needsTeam = "holdPods: true\nparameters: [{name: team, label: team}]" + configMap("team", "")

// createPod tries until the default ServiceAccount exists: without it Kubernetes refuses a pod before any webhook.
func createPod(s *scenario.Scenario, namespace string) (pod *corev1.Pod, err error) {
	for s.Context().Err() == nil {
		pod = &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "app-", Namespace: namespace},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app.invalid/app"}}},
		}
		if err = s.Admin.Create(s.Context(), pod); err == nil || scenario.Contains(err.Error(), "error looking up service account") != nil {
			break
		}
	}
	return pod, err
}

func TestNoPodWinsARaceWithItsGuardrails(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{NoProxy: true})
	s.Component("guardrails", guardrails)
	var races errgroup.Group
	races.SetLimit(8)
	for i := range 200 {
		races.Go(func() error {
			namespace := s.NewNamespace(fmt.Sprint("race", i))
			if err := s.Admin.Create(s.Context(), namespace); err != nil {
				return err
			}
			pod, err := createPod(s, namespace.Name)
			if err != nil {
				return err
			}
			if pod.Spec.Containers[0].Resources.Limits.Cpu().String() != "500m" || len(pod.Spec.ImagePullSecrets) != 1 {
				return fmt.Errorf("the pod in %s is unguarded: %+v", namespace.Name, pod.Spec)
			}
			return nil
		})
	}
	s.Must(races.Wait())
}

// The API server gives a pod its LimitRange defaults, then waits a while for the default ServiceAccount,
// and only then chooses webhooks. Here the gate opens during that wait.
func TestAPodThatIsOnItsWayWhenTheGateOpensGetsItsDefaults(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	s.ControllerManager.Freeze()
	defer s.ControllerManager.Thaw()
	s.Component("guardrails", `
holdPods: true
parameters: [{name: team, label: team}]
resources: [{manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, default: {cpu: 500m}}]}}}]`)
	name := s.WaitPhase(s.Namespace("team"), harness.Failed).Name
	var pod *corev1.Pod
	var creating errgroup.Group
	creating.Go(func() (err error) {
		pod, err = createPod(s, name)
		return err
	})

	s.SetLabel(scenario.Namespace(name), "team", "blue")
	s.WaitPhase(name, harness.Active)
	s.Kubectl("-n", name, "create", "serviceaccount", "default")

	s.Must(creating.Wait())
	equal(s, "the pod's limit", pod.Spec.Containers[0].Resources.Limits.Cpu().String(), "500m")
}

func TestAHeldPodIsRefusedWithTheCauseAndTheGateOpensOnce(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("guardrails", needsTeam)
	name := s.Namespace("team")
	_, err := createPod(s, name)
	s.Refused(err, "takes no pods yet", "part "+component+" is Failed", "the label team is missing")

	s.SetLabel(scenario.Namespace(name), "team", "blue")
	_, err = createPod(s, name)
	s.Must(err)

	s.SetLabel(scenario.Namespace(name), "team", "")
	s.WaitPhase(name, harness.Failed)
	s.WaitField(scenario.Namespace(name), gatePath, "")
	s.SetLabel(scenario.Namespace(name), harness.GateLabel, "closed")
	s.Must(s.HasField(scenario.Namespace(name), gatePath, ""))
	_, err = createPod(s, name)
	s.Must(err)
}

func TestTheGateNeverClosesOnANamespaceThatExisted(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("guardrails", needsTeam)
	name := s.PlainNamespace("old")
	s.Kubectl("label", "--overwrite", "namespace", name, scenario.Label+"="+s.ID, harness.EnabledLabel+"=true")
	s.WaitPhase(name, harness.Failed)
	_, err := createPod(s, name)
	s.Must(err)
}

func TestOnlyAnAdministratorOpensTheGate(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("guardrails", needsTeam)
	name := s.Namespace("team")
	tenant := s.User("tenant", `[{apiGroups: [""], resources: [namespaces, namespaces/status], verbs: [get, patch]}]`)
	label := func(change string) error {
		_, err := tenant.Kubectl(s.Context(), "label", "--overwrite", "namespace", name, change)
		return err
	}
	s.Eventually("the policy is in force", func() error {
		_, err := tenant.Kubectl(s.Context(), "label", "--overwrite", "--dry-run=server", "namespace", name, harness.GateLabel+"=open")
		if err == nil {
			return errors.New("the tenant may open the gate")
		}
		return scenario.Contains(err.Error(), "only someone who may update Components")
	})

	s.Must(label(harness.GateLabel + "-"))
	s.Refused(tenant.Status().Patch(s.Context(), scenario.Namespace(name).Object(),
		client.RawPatch("application/merge-patch+json", []byte(`{"metadata": {"labels": {"nsonboard.dev/gate": null}}}`))), "only someone")
	s.Must(label(harness.EnabledLabel + "-"))
	s.WaitPhase(name, "")
	s.Refused(label(harness.GateLabel+"-"), "only someone")
	_, err := createPod(s, name)
	s.Refused(err, "opted out before its gate opened", "nsonboard.dev/gate=open")

	s.Kubectl("label", "--overwrite", "namespace", name, harness.GateLabel+"=open")
	_, err = createPod(s, name)
	s.Must(err)
}

func TestAComponentCannotWaitForItsOwnPods(t *testing.T) {
	s := scenario.Shared(t)
	const job = "\nresources: [{readyWhen: self.status.succeeded > 0, manifest: {apiVersion: batch/v1, kind: Job, metadata: {name: seed}}}]"
	refused(s, "own", "holdPods: true"+job, "spec.resources[0]", "a deadlock", "Job seed")
	refused(s, "own", "{holdPods: true, resources: [{manifest: {apiVersion: v1, kind: Pod, metadata: {name: p}}}]}", "a deadlock")

	holder := s.Component("holder", "holdPods: true\ndependsOn: ["+s.Name("seed")+"]"+configMap("x", ""))
	refused(s, "seed", job, "a deadlock", holder)
	s.Component("other", job)
	refused(s, "holder", "holdPods: true\ndependsOn: ["+s.Name("other")+"]"+configMap("x", ""), "spec.dependsOn", "a deadlock")
}

func TestAnOutageHoldsOnlyClosedGatesAndIsOwnedUpTo(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	answer, err := s.Shell(s.Context(), "kubectl apply -f docs/examples/team.yaml")
	s.Must(err)
	byPolicy := s.StampsByPolicy()
	equal(s, "a warning", scenario.Contains(answer.Stderr, "Warning", "holdPods", "Ignore") == nil, !byPolicy)
	const guaranteed = `.status.conditions[?(@.type=="GateGuaranteed")].status`
	s.WaitField(scenario.Component("registry"), guaranteed, map[bool]string{true: "True", false: "False"}[byPolicy])
	held, open := s.Namespace("held"), s.Namespace("open")
	s.Kubectl("label", "--overwrite", "namespace", open, harness.GateLabel+"=open")
	s.WaitField(scenario.Namespace(open), gatePath, "")

	s.Must(s.Server.Stop())
	_, err = createPod(s, held)
	s.Refused(err, "pods.nsonboard.dev")
	_, err = createPod(s, open)
	s.Must(err)
	missed := s.Namespace("missed")

	s.Server.Command.Args = append(s.Server.Command.Args, "--webhook-failure-policy=Fail")
	s.Must(s.Server.Start(s.Context()))
	if !byPolicy {
		s.WaitEvent(missed, "GateMissed", "registry")
	}
	s.WaitField(scenario.Component("registry"), guaranteed, "True")
	equal(s, "events where the webhook was not missed", len(s.Events(held, "GateMissed")), 0)

	s.Must(s.Server.Stop())
	s.Refused(s.Admin.Create(s.Context(), s.NewNamespace("refused")), "namespaces.nsonboard.dev")
	s.PlainNamespace("unlabelled")
}
