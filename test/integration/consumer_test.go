package integration

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAConsumerComesAndGoesWithItsComponent(t *testing.T) {
	s := scenario.Shared(t)
	js := s.JetStream()
	config := s.Component("config", settings("one"))
	s.Eventually("the durable", func() error {
		consumer, err := js.Consumer(s.Context(), harness.WorkStream, config)
		if err != nil {
			return err
		}
		return equal("durable", consumer.CachedInfo().Config.Durable, config)
	})
	unavailable(s, "configmaps", s.Name("team"))
	name := s.Namespace("team")
	waitRedelivered(s, name, config, 2)

	s.Delete(scenario.Component(config))

	s.WaitGone(scenario.Component(config))
	s.Eventually("the durable to go", func() error {
		_, err := js.Consumer(s.Context(), harness.WorkStream, config)
		return equal("it is gone", errors.Is(err, jetstream.ErrConsumerNotFound), true)
	})
	waitDrained(s, name)
}

func TestADeletedConsumerIsMadeAgain(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	onboarded(s, "before")

	s.Must(s.JetStream().DeleteConsumer(s.Context(), harness.WorkStream, config))

	onboarded(s, "after")
}

func TestAMessageIsACloudEvent(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	unavailable(s, "configmaps", s.Name("team"))
	name := s.Namespace("team")
	waitRedelivered(s, name, config, 2)

	stream, err := s.JetStream().Stream(s.Context(), harness.WorkStream)
	s.Must(err)
	message, err := stream.GetLastMsgForSubject(s.Context(), "nsonboard.work."+config+"."+name)
	s.Must(err)

	var event struct {
		SpecVersion, ID, Source, Type string
		Data                          struct{ Namespace, Component string }
	}
	s.Must(json.Unmarshal(message.Data, &event))
	if event.SpecVersion != "1.0" || event.ID == "" || event.Source == "" || event.Type == "" || event.Data.Namespace != name || event.Data.Component != config {
		t.Errorf("the message is %s", message.Data)
	}
}

func TestAMalformedMessageIsTerminated(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	name := onboarded(s, "team")
	waitDrained(s, name)
	untouched := s.Unchanged(scenario.Namespace(name), settingsIn(name))

	_, err := s.JetStream().Publish(s.Context(), "nsonboard.work."+config+"."+name, []byte("not JSON"))
	s.Must(err)

	s.WaitMetric("nsonboard_messages_terminated_total", labels.Set{"component": config}, 1, 1)
	waitDrained(s, name)
	s.Must(untouched())
}
