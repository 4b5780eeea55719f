package integration

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestNamespacesAreAdmittedWhileNATSIsAway(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	s.Component("config", settings("one"))
	onboarded(s, "before")
	start := func() { s.Must(s.NATS.Start(s.Context())) }

	for _, c := range []struct {
		title       string
		leave, back func()
	}{
		{"frozen", s.NATS.Freeze, s.NATS.Thaw},
		{"killed", s.NATS.Kill, start},
		{"emptied", func() { s.Must(s.NATS.Wipe()) }, start},
	} {
		c.leave()
		// A stamp shows that the webhook answered, and was not passed over after its timeout.
		// Its own clock must show 250 ms; of several tries, a busy machine may delay some.
		quick, names := admittedWithin(s, 0.25), []string{}
		for i := range 5 {
			namespace := s.NewNamespace(fmt.Sprint(c.title, i))
			names = append(names, s.Create(namespace))
			s.Must(equal("requester while NATS is "+c.title, stampOf(namespace).by, "admin"))
		}
		s.Must(equal("an admission took under 250 ms while NATS was "+c.title, admittedWithin(s, 0.25) > quick, true))
		s.Must(s.Server.Readyz(s.Context()))
		s.Must(equal("phase with no queue", s.GetNamespace(names[0]).Labels[harness.PhaseLabel], harness.Pending))

		c.back()
		for _, name := range names {
			s.WaitPhase(name, harness.Active)
		}
	}
}

// admittedWithin counts the admissions that took at most so many seconds.
func admittedWithin(s *scenario.Scenario, seconds float64) (count uint64) {
	metrics, err := s.Server.Metrics(s.Context())
	s.Must(err)
	for _, series := range metrics["nsonboard_admission_duration_seconds"].GetMetric() {
		for _, bucket := range series.GetHistogram().GetBucket() {
			if bucket.GetUpperBound() == seconds {
				count += bucket.GetCumulativeCount()
			}
		}
	}
	return count
}

func TestLostMessagesLoseNoWork(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	config := s.Component("config", settings("v0"))
	var names []string
	for i := range 40 {
		names = append(names, s.Namespace(fmt.Sprint("team", i)))
	}
	s.WaitField(scenario.Component(config), ".status.namespaces.active", "40")
	js := s.JetStream()

	for i, c := range []struct {
		title string
		lose  func() error
	}{
		{"the stream is purged", func() error {
			stream, err := js.Stream(s.Context(), harness.WorkStream)
			if err != nil {
				return err
			}
			return stream.Purge(s.Context())
		}},
		{"the streams are deleted", func() error {
			return errors.Join(js.DeleteStream(s.Context(), harness.WorkStream), js.DeleteStream(s.Context(), harness.FailureStream))
		}},
		{"the store is wiped", func() error { return errors.Join(s.NATS.Wipe(), s.NATS.Start(s.Context())) }},
	} {
		s.Run(c.title, func(s *scenario.Scenario) {
			version := fmt.Sprint("v", i+1)
			lift := unavailable(s, "configmaps", "")
			s.Component("config", settings(version))
			waitRedelivered(s, names[0], config, 2)

			s.Must(c.lose())
			lift()

			for _, name := range names {
				s.WaitField(settingsIn(name), versionPath, version)
				s.WaitPhase(name, harness.Active)
			}
			waitDrained(s, "*")
		})
	}

	s.Run("an edit is made while NATS is down", func(s *scenario.Scenario) {
		s.Must(s.NATS.Wipe())
		s.WaitMetric("nsonboard_nats_connected", nil, 0, 0)
		s.Must(s.Admin.ApplyObject(s.Context(), s.NewComponent("config", settings("last"))))
		s.Consistently("all work to wait for JetStream", func() error { return s.HasField(settingsIn(names[0]), versionPath, "v3") })

		s.Must(s.NATS.Start(s.Context()))

		for _, name := range names {
			s.WaitField(settingsIn(name), versionPath, "last")
		}
		s.WaitMetric("nsonboard_nats_connected", nil, 1, 1)
	})
}

func TestTheServerWaitsForNATSAtStart(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{NoStart: true})
	s.NATS.Kill()
	s.Must(s.Server.Launch())
	s.Eventually("/healthz", func() error {
		_, err := harness.Fetch(s.Context(), "http://"+s.Server.HealthAddress+"/healthz")
		return errors.Join(err, s.Server.Crashed())
	})
	name := s.Namespace("team")

	s.Must(s.NATS.Start(s.Context()))

	s.Must(s.Server.WaitReady(s.Context()))
	s.Component("config", settings("one"))
	s.WaitPhase(name, harness.Active)
}
