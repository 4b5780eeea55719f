package integration

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestTheSweepRepublishesWhatHasNoMessageAndSaysSo(t *testing.T) {
	const failing, mostListed = 30, 20
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	config := s.Component("config", settings("one"))
	onboarded(s, "healthy")
	var mend func()
	var mended string
	for i := range failing {
		base := fmt.Sprint("team", i)
		mend, mended = unavailable(s, "configmaps", s.Name(base)), s.Namespace(base)
	}
	// By then the delay is several seconds, so it is the sweep that comes next.
	waitRedelivered(s, mended, config, 6)
	s.Must(none("word of a sweep while every message is on its way", s.Logs("Sweep")))
	stream, err := s.JetStream().Stream(s.Context(), harness.WorkStream)
	s.Must(err)

	mend()
	s.Must(stream.Purge(s.Context()))

	s.Must(equal("the namespace that succeeded", s.WaitLog("Resync succeeded").Namespace, mended))
	s.WaitPhase(mended, harness.Active)
	s.Eventually("each outcome", func() error { return equal("entries", len(s.Logs("Resync still fails", config)), failing-1) })
	republished := 0
	for _, entry := range s.Logs("Sweep") {
		var sweep struct {
			Count int
			Parts []string
		}
		s.Must(json.Unmarshal([]byte(entry.Line), &sweep))
		s.Must(equal("parts listed", len(sweep.Parts), min(sweep.Count, mostListed)))
		s.Must(scenario.Contains(sweep.Parts[0], "team", config))
		republished += sweep.Count
	}
	s.Must(equal("parts republished", republished, failing))
}

// A NATS server that is killed just after an ack can keep the message and never send it again.
// A NAK for a day leaves one in the same state.
func TestTheSweepDropsAStrandedMessage(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	config := s.Component("config", settings("one"))
	onboarded(s, "team")
	waitDrained(s, "*")
	s.Must(s.Server.Stop())
	js := s.JetStream()
	_, err := js.Publish(s.Context(), "nsonboard.work."+config+".gone", []byte("{}"))
	s.Must(err)
	consumer, err := js.Consumer(s.Context(), harness.WorkStream, config)
	s.Must(err)
	message, err := consumer.Next()
	s.Must(err)
	s.Must(message.NakWithDelay(24 * time.Hour))
	s.Must(js.Conn().Flush())

	s.Must(s.Server.Start(s.Context()))

	waitDrained(s, "gone")
}
