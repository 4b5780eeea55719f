package integration

import (
	"fmt"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestOnlyTheLeaderWritesAndAnotherTakesOver(t *testing.T) {
	elect := []string{"--leader-elect"}
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{NoWebhook: true, Args: elect}})
	s.Component("config", settings("one"))
	first := onboarded(s, "first")
	proxy, err := s.StartProxy(s.Admin)
	s.Must(err)
	t.Cleanup(proxy.Close)
	standby, err := s.NewServer(s.Context(), harness.ServerOptions{As: proxy.User, NATSURL: s.NATS.URL, NoInstall: true, Args: elect})
	s.Must(err)
	t.Cleanup(standby.Kill)

	s.Must(standby.Start(s.Context()))

	for i := range 6 {
		onboarded(s, fmt.Sprint("team", i))
	}
	s.Must(none("writes by the standby", proxy.Requests(harness.Match{
		Verbs: harness.Writes, Where: func(r harness.Request) bool { return r.Resource != "leases" },
	})))
	untouched := s.Unchanged(scenario.Namespace(first), settingsIn(first))
	s.Must(s.Server.Stop())
	onboarded(s, "after")
	s.Must(untouched())
}

// A process that stood still, as on a stalled node, wakes with no sign that its lease has run out.
func TestALeaderThatWakesAfterItsLeaseDoesNothing(t *testing.T) {
	elect := []string{"--leader-elect"}
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{NoWebhook: true, Args: elect}})
	s.Component("config", settings("one"))
	name := onboarded(s, "team")
	standby, err := s.NewServer(s.Context(), harness.ServerOptions{NATSURL: s.NATS.URL, NoInstall: true, Args: elect})
	s.Must(err)
	t.Cleanup(standby.Kill)
	s.Must(standby.Start(s.Context()))
	s.WaitField(scenario.Component(s.Name("config")), ".status.namespaces.active", "1")
	s.Server.Freeze()
	s.Component("config", settings("two"))
	s.WaitField(settingsIn(name), versionPath, "two")
	onboarded(s, "meanwhile")
	s.Proxy.Forget()

	s.Server.Thaw()

	s.Eventually("the old leader to exit", func() error { return equal("running", s.Server.Running(), false) })
	s.Must(scenario.Contains(s.Server.Tail(1), "leader election lost"))
	s.Must(none("writes by the old leader", s.Proxy.Requests(harness.Match{
		Verbs: harness.Writes, Where: func(r harness.Request) bool { return r.Resource != "leases" && r.Resource != "events" },
	})))
	s.Must(s.Server.Start(s.Context()))
}
