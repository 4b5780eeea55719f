package integration

import (
	"slices"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAHangingComponentDelaysNoOther(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("access", resources(serviceAccount("fetcher")))
	s.Component("config", settings("one"))
	hung := writesOf("serviceaccounts", s.Name("team"))
	s.Inject(harness.Fault{Match: hung, Hang: true})

	name := s.Namespace("team")

	first := s.WaitRequests(hung, 1)[0]
	s.WaitObject(settingsIn(name))
	s.Must(equal("the first request still hangs", slices.Contains(s.Proxy.InFlight(hung), first), true))
}

func TestAHangingNamespaceDelaysNoOther(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("access", resources(serviceAccount("fetcher")))
	hung := writesOf("serviceaccounts", s.Name("stuck"))
	s.Inject(harness.Fault{Match: hung, Hang: true})
	s.Namespace("stuck")
	first := s.WaitRequests(hung, 1)[0]

	onboarded(s, "team")

	s.Must(equal("the first request still hangs", slices.Contains(s.Proxy.InFlight(hung), first), true))
}

func TestAHangingWriteEndsAsAFailure(t *testing.T) {
	s := scenario.Shared(t)
	access := s.Component("access", resources(serviceAccount("fetcher")))
	release := s.Inject(harness.Fault{Match: writesOf("serviceaccounts", s.Name("team")), Hang: true})

	name := s.Namespace("team")

	s.WaitPart(name, access, harness.Failed, "Timeout", "fetcher")
	release()
	s.WaitPhase(name, harness.Active)
}

// JetStream stops delivering at 1,000 unacknowledged messages unless told otherwise, and a
// delayed NAK counts as one.
func TestFailingNamespacesCannotFillTheConsumer(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	onboarded(s, "team")

	consumer, err := s.JetStream().Consumer(s.Context(), harness.WorkStream, config)
	s.Must(err)

	got := consumer.CachedInfo().Config
	s.Must(equal("MaxAckPending", got.MaxAckPending, -1))
	s.Must(equal("MaxDeliver", got.MaxDeliver, -1))
	s.Must(none("BackOff, which would distort the delay of a NAK", got.BackOff))
}
