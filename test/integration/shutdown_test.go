package integration

import (
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestShutdownFinishesTheWorkInHand(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Component("config", settings("one"))
	writes := writesOf("configmaps", s.Name("team"))
	release := s.Inject(harness.Fault{Match: writes, Hang: true})
	name := s.Namespace("team")
	s.WaitRequests(writes, 1)

	stopped := make(chan error, 1)
	go func() { stopped <- s.Server.Stop() }()
	s.Eventually("/readyz to fail", func() error { return equal("ready", s.Server.Readyz(s.Context()) == nil, false) })
	release()

	s.Must(<-stopped)
	s.Get(settingsIn(name))
	s.Must(none("errors in the log", s.Logs(`"level":"error"`)))
	s.Must(s.Server.Start(s.Context()))
	s.WaitPhase(name, harness.Active)
}
