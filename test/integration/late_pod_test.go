package integration

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAPodOnItsWayWhenNsonboardDiesDoesNotMissItsDefaults(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Component("guardrails", `
holdPods: true
parameters: [{name: team, label: team}]
resources: [{manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, default: {cpu: 500m}}]}}}]`)
	name := s.WaitPhase(s.Namespace("team"), harness.Failed).Name
	s.WaitObject(scenario.ServiceAccount(name, "default"))
	create := func(options ...client.CreateOption) (limit string, err error) {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "app-", Namespace: name},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app.invalid/app"}}},
		}
		err = s.Admin.Create(s.Context(), pod, options...)
		return pod.Spec.Containers[0].Resources.Limits.Cpu().String(), err
	}
	arrived, release := delayPods(s)
	s.Eventually("the delaying webhook to be called", func() error {
		_, err := create(client.DryRunAll)
		if err == nil {
			t.Fatal("a pod passed the closed gate")
		}
		return scenario.Contains(err.Error(), "delay.example.com")
	})
	early := make(chan error, 1)
	go func() {
		_, err := create()
		early <- err
	}()
	s.Eventually("the pod to be on its way", func() error { return equal("arrived", arrived.Load(), true) })

	s.SetLabel(scenario.Namespace(name), "team", "blue")
	s.WaitPhase(name, harness.Active)
	s.Server.Kill()
	s.SetLabel(scenario.Namespace(name), harness.GateLabel, "open") // on a busy machine its 5 s may be over
	release()

	s.Refused(<-early, "create it again")
	limit, err := create()
	s.Must(err)
	s.Must(equal("the next pod's limit", limit, "500m"))
}

// delayPods registers a webhook that holds pods between the built-in plugins and nsonboard's webhooks. It refuses dry runs.
func delayPods(s *scenario.Scenario) (arrived *atomic.Bool, release func()) {
	arrived, released := &atomic.Bool{}, make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
			s.T.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: !*review.Request.DryRun}
		if review.Response.Allowed {
			arrived.Store(true)
			<-released
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(review); err != nil {
			s.T.Error(err)
		}
	}))
	release = sync.OnceFunc(func() { close(released) })
	s.T.Cleanup(server.Close)
	s.T.Cleanup(release)
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	s.Must(err)
	s.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: a-delay}
webhooks:
- name: delay.example.com
  clientConfig: {url: %q, caBundle: %s}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  sideEffects: None
  timeoutSeconds: 30
  admissionReviewVersions: [v1]`, server.URL, authority)
	return arrived, release
}
