package integration

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestATerminatingNamespaceCausesNoRetries(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	name := onboarded(s, "team")
	s.Apply("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: hold, finalizers: [example.com/hold]}", name)

	s.Delete(scenario.Namespace(name))
	s.WaitPhase(name, harness.Removing)
	before := len(s.Proxy.Requests(writesOf("", name)))
	s.WaitGone(settingsIn(name))
	s.Component("config", settings("two"))

	s.Consistently("no write and no failure", func() error {
		return errors.Join(none("writes", s.Proxy.Requests(writesOf("", name))[before:]),
			equal("failures", s.Metric("nsonboard_part_failures_total", labels.Set{"component": config}), 0))
	})
	waitDrained(s, name)
	s.Patch(scenario.Secret(name, "hold"), "metadata: {finalizers: null}")
	s.WaitGone(scenario.Namespace(name))
}

func TestDeletingAFailedNamespaceEndsItsRetries(t *testing.T) {
	s := scenario.Shared(t)
	access := s.Component("access", resources(serviceAccount("fetcher")))
	unavailable(s, "serviceaccounts", s.Name("team"))
	name := s.Namespace("team")
	waitRedelivered(s, name, access, 2)

	s.Delete(scenario.Namespace(name))

	waitDrained(s, name)
	s.WaitField(scenario.Component(access), ".status.namespaces.total", "0")
}

func TestAWriteThatMeetsTheDeletionIsNoFailure(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	writes := writesOf("configmaps", s.Name("team"))
	release := s.Inject(harness.Fault{Match: writes, Hang: true})
	name := s.Namespace("team")
	s.WaitRequests(writes, 1)

	s.Delete(scenario.Namespace(name))
	release()

	waitDrained(s, name)
	s.Must(equal("redeliveries", s.Metric("nsonboard_redeliveries_total", labels.Set{"component": config}), 0))
}

func TestAReusedNameStartsClean(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources(configMap("settings", "owner: '${ns.uid}'")))
	gold := s.Component("gold", "namespaceSelector: {matchLabels: {tier: gold}}"+resources(serviceAccount("gold")))
	unavailable(s, "serviceaccounts", s.Name("team"))
	name := s.Namespace("team", labels.Set{"tier": "gold"})
	old := s.WaitPhase(name, harness.Failed)
	s.Delete(scenario.Namespace(name))
	s.WaitGone(scenario.Namespace(name))

	reborn := s.WaitPhase(s.Namespace("team"), harness.Active)

	s.Must(partIs(s, name, gold, ""))
	s.Must(s.HasField(settingsIn(name), ".data.owner", string(reborn.UID)))
	s.Must(equal("the id was used again", stampOf(reborn).id == stampOf(old).id, false))
}

func TestLateMessagesOfAnOldNamespaceDoNothingToTheNewOne(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	js := s.JetStream()
	heard := make(chan *nats.Msg, 1000)
	listener, err := js.Conn().ChanSubscribe("nsonboard.work.*."+s.Name("team"), heard)
	s.Must(err)
	s.Must(js.Conn().Flush())
	name := onboarded(s, "team")
	optOut(s, name)
	s.WaitPhase(name, "")
	s.Delete(scenario.Namespace(name))
	s.WaitGone(scenario.Namespace(name))
	s.Must(listener.Unsubscribe())
	s.Must(equal("onboarding and offboarding were both heard", len(heard) >= 2, true))
	onboarded(s, "team")
	untouched := s.Unchanged(scenario.Namespace(name), settingsIn(name))

	for len(heard) > 0 {
		old := <-heard
		_, err := js.Publish(s.Context(), old.Subject, old.Data)
		s.Must(err)
		waitDrained(s, name)
	}

	s.Must(untouched())
}

func TestLateWritesStayOutOfAReusedName(t *testing.T) {
	for _, resource := range []string{"configmaps", "namespaces/status"} {
		t.Run(resource, func(t *testing.T) {
			s := scenario.Shared(t)
			s.Component("config", settings("one"))
			late := writesOf(resource, s.Name("team"))
			release := s.Inject(harness.Fault{Match: late, Hang: true})
			name := s.Namespace("team")
			s.WaitRequests(late, 1)
			// Finalizing by hand spares the namespace controller's five seconds, so the write is still waiting.
			s.Delete(scenario.Namespace(name))
			s.Eventually("finalizing", func() error {
				doomed := s.GetNamespace(name)
				doomed.Spec.Finalizers = nil
				return s.Admin.SubResource("finalize").Update(s.Context(), doomed)
			})
			s.WaitGone(scenario.Namespace(name))
			s.PlainNamespace("team")

			release()

			s.Eventually("the write to end", func() error { return none("writes", s.Proxy.InFlight(late)) })
			waitDrained(s, name)
			s.WaitGone(settingsIn(name))
			s.Must(unmarked(s, name))
		})
	}
}
