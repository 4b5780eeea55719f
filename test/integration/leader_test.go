package integration

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const holderPath = ".spec.holderIdentity"

var lease = scenario.Ref{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: "nsonboard", Name: "nsonboard"}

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
	holder := s.Field(lease, holderPath)
	s.Must(standby.Restart(s.Context()))
	s.Must(none("writes of the lease by a standby that stops", proxy.Requests(harness.Match{Verbs: harness.Writes, Resource: "leases"})))
	untouched := s.Unchanged(scenario.Namespace(first), settingsIn(first))
	s.Must(s.Server.Stop())
	s.Must(equal("the stopped leader holding the lease", s.Field(lease, holderPath) == holder, false))
	onboarded(s, "after")
	s.Must(untouched())
}

// A process that stood still, as on a stalled node, wakes with no sign that its lease has run out. One that was
// in the middle of a renewal gives up at once, and must not release the lease, which is another's by now.
func TestALeaderThatWakesAfterItsLeaseDoesNothing(t *testing.T) {
	elect := []string{"--leader-elect"}
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{NoWebhook: true}})
	s.Must(s.Server.Stop())
	nats, err := harness.StartRelay(s.Context())
	s.Must(err)
	t.Cleanup(func() { s.Must(nats.Close()) })
	nats.Add(strings.TrimPrefix(s.NATS.URL, "nats://"))
	start := func(as *harness.User, natsURL string) *harness.Server {
		server, err := s.NewServer(s.Context(), harness.ServerOptions{As: as, NATSURL: natsURL, NoInstall: true, Args: elect})
		s.Must(err)
		t.Cleanup(server.Kill)
		s.Must(server.Start(s.Context()))
		return server
	}
	old := start(s.Proxy.User, "nats://"+nats.Address)
	s.Component("config", settings("one"))
	name := onboarded(s, "team")
	start(s.Admin, s.NATS.URL)
	s.WaitField(scenario.Component(s.Name("config")), ".status.namespaces.active", "1")
	renewals := harness.Match{Resource: "leases"}
	s.Proxy.Forget()
	lift := s.Proxy.Inject(harness.Fault{Match: renewals, Status: http.StatusServiceUnavailable})
	s.Eventually("a renewal to fail", func() error {
		return equal("a 503", slices.ContainsFunc(s.Proxy.Requests(renewals), func(r harness.Request) bool { return r.Code == http.StatusServiceUnavailable }), true)
	})
	old.Freeze()
	lift()
	s.Component("config", settings("two"))
	s.WaitField(settingsIn(name), versionPath, "two")
	onboarded(s, "meanwhile")
	s.Proxy.Forget()
	sent := nats.Received()

	old.Thaw()

	s.Eventually("the old leader to exit", func() error { return equal("running", old.Running(), false) })
	s.Must(scenario.Contains(old.Output(), "\nnsonboard: leader election lost")) // its work may log after that line
	s.Must(errors.Join(
		none("writes by the old leader", s.Proxy.Requests(harness.Match{
			Verbs: harness.Writes, Where: func(r harness.Request) bool { return r.Resource != "events" },
		})),
		equal("bytes that it sent to NATS", nats.Received()-sent, 0),
	))
	s.Must(old.Start(s.Context()))
}
