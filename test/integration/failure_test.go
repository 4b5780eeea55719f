package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// failureReport is the data of a message in the failure stream.
type failureReport struct {
	Namespace, Component, Reason, Message string
	Attempt                               int
}

// waitRedelivered waits until NATS shows at least so many attempts at a part.
func waitRedelivered(s *scenario.Scenario, namespace, component string, attempts int) failureReport {
	s.T.Helper()
	stream, err := s.JetStream().Stream(s.Context(), harness.FailureStream)
	s.Must(err)
	var event struct{ Data failureReport }
	s.Eventually("redelivery", func() error {
		message, err := stream.GetLastMsgForSubject(s.Context(), "nsonboard.failure."+component+"."+namespace)
		if err != nil {
			return err
		}
		s.Must(json.Unmarshal(message.Data, &event))
		if event.Data.Attempt < attempts {
			return fmt.Errorf("the last failure is %s", message.Data)
		}
		return nil
	})
	return event.Data
}

func TestAFailedServiceAccountIsReportedRedeliveredAndHealed(t *testing.T) {
	const policyMessage = "no fetchers until the audit is done"
	for title, c := range map[string]struct {
		reason, cause string
		inject        func(s *scenario.Scenario, namespace string) (lift func())
	}{
		"503": {"APIUnavailable", harness.FaultMessage, func(s *scenario.Scenario, namespace string) func() {
			return unavailable(s, "serviceaccounts", namespace)
		}},
		"admission denial": {"Denied", policyMessage, func(s *scenario.Scenario, namespace string) func() {
			return s.Deny(scenario.ServiceAccount(namespace, "fetcher"), policyMessage)
		}},
	} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			access := s.Component("access", resources(serviceAccount("fetcher")))
			config := s.Component("config", settings("one"))
			name := s.PlainNamespace("team")
			lift := c.inject(s, name)

			optIn(s, name)

			s.WaitPart(name, access, harness.Failed, c.reason, "ServiceAccount", "fetcher", c.cause)
			s.WaitPart(name, config, harness.Active)
			namespace := s.GetNamespace(name)
			s.Must(equal("phase", namespace.Labels[harness.PhaseLabel], harness.Failed))
			s.Must(equal("Onboarded", harness.Condition(namespace, harness.OnboardedCondition).Status, corev1.ConditionFalse))

			report := waitRedelivered(s, name, access, 3)
			s.Must(errors.Join(equal("namespace", report.Namespace, name), equal("component", report.Component, access),
				equal("reason", report.Reason, c.reason), scenario.Contains(report.Message, c.cause)))
			entry := s.WaitLog(name, c.cause, `"attempt"`)
			s.Must(errors.Join(equal("logged namespace", entry.Namespace, name), equal("logged component", entry.Component, access)))
			for _, metric := range []string{"nsonboard_part_failures_total", "nsonboard_redeliveries_total"} {
				s.WaitMetric(metric, labels.Set{"component": access, "reason": c.reason}, 2, math.Inf(1))
			}
			s.Must(partIs(s, name, config, harness.Active))

			lift()

			s.WaitPhase(name, harness.Active)
			s.Get(scenario.ServiceAccount(name, "fetcher"))
			waitDrained(s, name)
		})
	}
}

func TestANamespaceIsNeverActiveWhileAWriteFails(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	s.Component("access", resources(serviceAccount("fetcher"), roleBinding("fetcher", "view")))
	name := s.PlainNamespace("team")
	unavailable(s, "rolebindings", name)
	ctx, cancel := context.WithTimeout(s.Context(), scenario.Timeout)
	defer cancel()
	// A watch sees even a state that lasts a moment.
	changes, err := s.Admin.Watch(ctx, &corev1.NamespaceList{}, client.MatchingFields{"metadata.name": name})
	s.Must(err)
	defer changes.Stop()

	optIn(s, name)
	s.WaitRequests(writesOf("rolebindings", name), 4)
	s.SetAnnotation(scenario.Namespace(name), "last", "yes")

	for change := range changes.ResultChan() {
		namespace, ok := change.Object.(*corev1.Namespace)
		if !ok {
			t.Fatalf("the watch gave %v", change)
		}
		if namespace.Labels[harness.PhaseLabel] == harness.Active || harness.Condition(namespace, harness.OnboardedCondition).Status == corev1.ConditionTrue {
			t.Fatal(harness.Describe(namespace))
		}
		if namespace.Annotations["last"] != "" {
			return
		}
	}
	t.Fatal("the watch ended early")
}

func TestRetriesBackOffAndTheSweepDoesNotResetThem(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("access", resources(serviceAccount("fetcher")))
	unavailable(s, "serviceaccounts", s.Name("team"))

	attempts := s.WaitRequests(writesOf("serviceaccounts", s.Namespace("team")), 7)

	// Only a lower bound, which a slow machine cannot break.
	if gap := attempts[6].Time.Sub(attempts[5].Time); gap < 2*scenario.SweepInterval {
		t.Errorf("the seventh attempt came %s after the sixth", gap)
	}
}

func TestARepeatedErrorChangesNothingAndPilesUpNothing(t *testing.T) {
	s := scenario.Shared(t)
	access := s.Component("access", resources(configMap("settings", "version: one"), serviceAccount("fetcher")))
	unavailable(s, "serviceaccounts", s.Name("team"))
	name := s.Namespace("team")
	s.WaitPhase(name, harness.Failed)
	s.WaitField(scenario.Component(access), ".status.namespaces.failed", "1")
	untouched := s.Unchanged(scenario.Namespace(name), scenario.Component(access), settingsIn(name))

	attempts := writesOf("serviceaccounts", name)
	s.WaitRequests(attempts, len(s.Proxy.Requests(attempts))+2)

	s.Must(untouched())
	stream, err := s.JetStream().Stream(s.Context(), harness.WorkStream)
	s.Must(err)
	subject := "nsonboard.work." + access + "." + name
	info, err := stream.Info(s.Context(), jetstream.WithSubjectFilter(subject))
	s.Must(err)
	s.Must(equal("messages on "+subject, info.State.Subjects[subject], 1))
}

func TestPassingFaultsHeal(t *testing.T) {
	for title, fault := range map[string]harness.Fault{
		"a write's answer is lost":  {Match: harness.Match{Resource: "configmaps"}, Status: http.StatusServiceUnavailable, AfterEffect: true},
		"a write is throttled":      {Match: harness.Match{Resource: "configmaps"}, Status: http.StatusTooManyRequests},
		"the status write fails":    {Match: harness.Match{Resource: "namespaces/status"}, Status: http.StatusServiceUnavailable},
		"the status write is stale": {Match: harness.Match{Resource: "namespaces/status"}, Status: http.StatusConflict},
		"the status answer is lost": {Match: harness.Match{Resource: "namespaces/status"}, Status: http.StatusInternalServerError, AfterEffect: true},
	} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			s.Component("config", settings("one"))
			fault.Namespace, fault.Verbs, fault.Times = s.Name("team"), harness.Writes, 2
			s.Inject(fault)

			name := onboarded(s, "team")

			// A write can take effect before the proxy has answered it.
			s.Eventually("the fault", func() error { return equal("the first answer", s.WaitRequests(fault.Match, 1)[0].Code, fault.Status) })
			s.Must(s.HasField(settingsIn(name), versionPath, "one"))
			waitDrained(s, name)
		})
	}
}

func TestFailureAndRecoveryAreEvents(t *testing.T) {
	s := scenario.Shared(t)
	access := s.Component("access", resources(serviceAccount("fetcher")))
	healthy := onboarded(s, "healthy")
	lift := unavailable(s, "serviceaccounts", s.Name("team"))
	name := s.Namespace("team")

	failed := s.WaitEvent(name, "PartFailed", access, harness.FaultMessage)
	s.WaitRequests(writesOf("serviceaccounts", name), 4)
	lift()
	recovered := s.WaitEvent(name, "PartRecovered", access)

	s.Must(equal("type", failed.Type, corev1.EventTypeWarning))
	s.Must(equal("type", recovered.Type, corev1.EventTypeNormal))
	s.Must(equal("object", failed.InvolvedObject.UID, s.GetNamespace(name).UID))
	failures := s.Events(name, "PartFailed")
	s.Must(equal("Events for one repeated error", len(failures), 1))
	s.Must(equal("that Event was updated", failures[0].Count > 1, false))
	s.Must(none("recoveries of a healthy namespace", s.Events(healthy, "PartRecovered")))
}
