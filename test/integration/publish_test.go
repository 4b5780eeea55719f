package integration

import (
	"encoding/json"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestTheWebhookPublishesWhenTheLabelComesAndGoes(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	conn := s.JetStream().Conn()
	heard, err := conn.SubscribeSync("nsonboard.work." + config + "." + s.Name("team"))
	s.Must(err)
	s.Must(conn.Flush())
	waitFor := func(eventType string) {
		t.Helper()
		for {
			message, err := heard.NextMsg(scenario.Timeout)
			s.Must(err)
			var event struct {
				Type string
				Data struct{ Trigger string }
			}
			s.Must(json.Unmarshal(message.Data, &event))
			if event.Data.Trigger == "admission" {
				s.Must(equal("type", event.Type, eventType))
				return
			}
		}
	}

	name := onboarded(s, "team")
	waitFor("dev.nsonboard.provision")

	optOut(s, name)
	waitFor("dev.nsonboard.remove")

	s.WaitPhase(name, "")
	optIn(s, name)
	waitFor("dev.nsonboard.provision")
}
