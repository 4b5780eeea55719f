package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// Kubectl runs kubectl as the administrator. It must succeed.
func (s *Scenario) Kubectl(args ...string) harness.Result {
	s.T.Helper()
	result, err := s.Admin.Kubectl(s.Context(), args...)
	s.Must(err)
	return result
}

// WaitCRDs waits until every CRD is served. It polls, since kubectl wait fails on one that has no conditions yet.
func (s *Scenario) WaitCRDs() {
	s.T.Helper()
	s.Eventually("every CRD to be established", func() error {
		_, err := s.Admin.Kubectl(s.Context(), "wait", "crd", "--all", "--for=condition=Established")
		return err
	})
}

// Inject applies a fault in the proxy until lift is called or the test ends. On the shared
// stack it must match only the scenario's own namespaces.
func (s *Scenario) Inject(fault harness.Fault) (lift func()) {
	lift = s.Proxy.Inject(fault)
	s.T.Cleanup(lift)
	return lift
}

// WaitRequests waits until nsonboard has made at least so many matching requests, and returns them.
func (s *Scenario) WaitRequests(match harness.Match, count int) (requests []harness.Request) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%d requests like %+v", count, match), func() error {
		if requests = s.Proxy.Requests(match); len(requests) < count {
			return fmt.Errorf("there are %d: %v", len(requests), requests)
		}
		return nil
	})
	return requests
}

// JetStream connects to the server's NATS until the test ends.
func (s *Scenario) JetStream() jetstream.JetStream {
	s.T.Helper()
	js, err := harness.ConnectNATS(s.Server.NATSURL)
	s.Must(err)
	s.T.Cleanup(js.Conn().Close)
	return js
}

// Logs returns the server's log entries that have every one of the texts.
func (s *Scenario) Logs(texts ...string) []harness.LogEntry {
	s.T.Helper()
	entries, err := s.Server.Logs()
	s.Must(err)
	return slices.DeleteFunc(entries, func(entry harness.LogEntry) bool { return Contains(entry.Line, texts...) != nil })
}

// WaitLog waits for a log entry that has every one of the texts, and returns the first.
func (s *Scenario) WaitLog(texts ...string) harness.LogEntry {
	s.T.Helper()
	s.Eventually("a log entry", func() error {
		if len(s.Logs(texts...)) == 0 {
			return fmt.Errorf("none has %q", texts)
		}
		return nil
	})
	return s.Logs(texts...)[0]
}

// Metric sums the series of a metric that have the labels.
func (s *Scenario) Metric(name string, with labels.Set) float64 {
	s.T.Helper()
	metrics, err := s.Server.Metrics(s.Context())
	s.Must(err)
	return metrics.Sum(name, with)
}

// WaitMetric waits until Metric is between low and high, both included.
func (s *Scenario) WaitMetric(name string, with labels.Set, low, high float64) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%s{%s} to be from %v to %v", name, with, low, high), func() error {
		if value := s.Metric(name, with); value < low || value > high {
			return fmt.Errorf("it is %v", value)
		}
		return nil
	})
}

// Events lists the Events in a namespace that have the reason.
func (s *Scenario) Events(namespace, reason string) []corev1.Event {
	s.T.Helper()
	var events corev1.EventList
	s.Must(s.Admin.List(s.Context(), &events, client.InNamespace(namespace), client.MatchingFields{"reason": reason}))
	return events.Items
}

// WaitEvent waits for an Event with the reason and every one of the texts in its message.
func (s *Scenario) WaitEvent(namespace, reason string, texts ...string) (found corev1.Event) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("an Event %s in %s", reason, namespace), func() error {
		err := errors.New("there is none")
		for _, found = range s.Events(namespace, reason) {
			if err = Contains(found.Message, texts...); err == nil {
				break
			}
		}
		return err
	})
	return found
}

// StampsByPolicy reports whether the cluster serves MutatingAdmissionPolicy, so that nsonboard has installed its own.
func (s *Scenario) StampsByPolicy() bool {
	s.T.Helper()
	return strings.Contains(s.Kubectl("api-resources", "-o", "name").Stdout, "mutatingadmissionpolicies")
}
