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
