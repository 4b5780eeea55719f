package integration

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// These pin behaviour of Kubernetes and JetStream that nsonboard relies on and that their
// documentation does not promise. If one fails on a new version, the product needs a change.

func TestFactApplyWithAStaleVersionCreatesButNeverOverwrites(t *testing.T) {
	s := scenario.Shared(t)
	name := s.PlainNamespace("team")
	for _, ref := range []scenario.Ref{settingsIn(name), scenario.ServiceAccount(name, "a")} {
		apply := func() error {
			object := ref.Object()
			object.SetResourceVersion("1")
			return s.Admin.ApplyObject(s.Context(), object)
		}
		s.Must(apply())
		if err := apply(); !apierrors.IsConflict(err) {
			t.Errorf("the second apply of %s gave %v, want a conflict", ref, err)
		}
	}
}

func TestFactAStatusPatchSetsLabelsUnseenByTheWebhook(t *testing.T) {
	s := scenario.Shared(t)
	namespace := s.GetNamespace(s.PlainNamespace("team"))
	patch := `{"metadata": {"labels": {"nsonboard.dev/enabled": "maybe"}}, "status": {"conditions": [{"type": "A", "status": "True"}]}}`

	result := s.Kubectl("patch", "namespace", namespace.Name, "--subresource=status", "-p", patch)

	s.Must(equal("warnings", result.Stderr, ""))
	namespace = s.GetNamespace(namespace.Name)
	s.Must(equal("label", namespace.Labels[harness.EnabledLabel], "maybe"))
	s.Must(equal("condition", harness.Condition(namespace, "A").Status, corev1.ConditionTrue))
}

func TestFactAWriteSaysThatItsNamespaceIsGoingOrGone(t *testing.T) {
	s := scenario.Shared(t)
	name := s.PlainNamespace("team")
	s.Delete(scenario.Namespace(name))
	s.Eventually("NamespaceTerminating", func() error {
		err := s.Admin.Create(s.Context(), settingsIn(name).Object(), client.DryRunAll)
		return equal(fmt.Sprintf("%v has the cause", err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), true)
	})

	err := s.Admin.Create(s.Context(), settingsIn(s.Name("missing")).Object())

	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || status.ErrStatus.Details.Kind != "namespaces" {
		t.Errorf("got %v, want NotFound for the namespace", err)
	}
}

func TestFactANewerMessageEndsTheOlderOneAndItsDelay(t *testing.T) {
	s := scenario.Shared(t)
	js, subject := s.JetStream(), s.Name("fact")
	stream, err := js.CreateStream(s.Context(), jetstream.StreamConfig{Name: subject, Retention: jetstream.WorkQueuePolicy, MaxMsgsPerSubject: 1})
	s.Must(err)
	consumer, err := stream.CreateConsumer(s.Context(), jetstream.ConsumerConfig{Durable: "worker"})
	s.Must(err)
	roundTrip := func(text string) jetstream.Msg {
		_, err := js.Publish(s.Context(), subject, []byte(text))
		s.Must(err)
		message, err := consumer.Next()
		s.Must(err)
		s.Must(equal("message", string(message.Data()), text))
		return message
	}
	s.Must(roundTrip("older").NakWithDelay(time.Hour))

	newer := roundTrip("newer")

	metadata, err := newer.Metadata()
	s.Must(err)
	s.Must(equal("deliveries", metadata.NumDelivered, 1))
	s.Must(newer.DoubleAck(s.Context()))
	s.Eventually("an empty stream", func() error {
		subjects, err := harness.Subjects(s.Context(), js, subject, subject)
		return errors.Join(err, none("messages", subjects))
	})
}
