package integration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// The webhook runs before validation and storage, so it sees namespaces that never come to be.

func TestADryRunPublishesNothing(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	namespace := s.NewNamespace("team")
	published := listenForWork(s, namespace.Name)

	s.Must(s.Admin.Create(s.Context(), namespace, client.DryRunAll))
	s.Must(equal("requester", stampOf(namespace).by, "admin"))
	name := s.PlainNamespace("team")
	s.Kubectl("label", "--dry-run=server", "namespace", name, harness.EnabledLabel+"=true")

	s.Consistently("no work", func() error {
		return errors.Join(none("messages", published()), unmarked(s, name), s.Absent(settingsIn(name)))
	})
	optIn(s, name)
	s.WaitPhase(name, harness.Active)
	s.Must(equal("a real write publishes", len(published()) > 0, true))
}

func TestADeniedCreateProvisionsNothing(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name := s.Name("team")
	s.Deny(scenario.Namespace(name), "not this one")

	s.Refused(s.Admin.Create(s.Context(), s.NewNamespace("team")), "not this one")

	waitDrained(s, name)
	s.Must(s.Absent(scenario.Namespace(name)))
	s.Must(none("writes", s.Proxy.Requests(writesOf("", name))))
}

func TestACreateOfAnExistingNameProvisionsNothing(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name := s.PlainNamespace("team")

	s.Refused(s.Admin.Create(s.Context(), s.NewNamespace("team")), "already exists")

	waitDrained(s, name)
	s.Must(errors.Join(unmarked(s, name), none("writes", s.Proxy.Requests(writesOf("", name)))))
}

func TestAnInvalidNameBecomesNoSubject(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	published := listenForWork(s, ">")

	for _, base := range []string{"invalid.b", "invalid *>", "invalid_B"} {
		s.Refused(s.Admin.Create(s.Context(), s.NewNamespace(base)), "metadata.name: Invalid value")
	}

	onboarded(s, "team")
	s.Must(none("subjects", slices.DeleteFunc(published(), func(subject string) bool { return !strings.Contains(subject, "invalid") })))
}

// A durable is a queue. If waiting took a worker, a real namespace would start only after most of the ghosts ahead
// of it had given up. So the test looks at the order in which they end, and a busy machine only makes it try again.
func TestNamespacesThatNeverAppearHoldNoWorker(t *testing.T) {
	const ghosts = 500
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	config := s.Component("config", settings("one"))
	onboarded(s, "first")
	js, ghost := s.JetStream(), s.NewNamespace("ghost", labels.Set{"bad": "not a value"})
	subject := "nsonboard.work." + config + "." + ghost.Name
	published, err := js.Conn().SubscribeSync(subject)
	s.Must(errors.Join(err, js.Conn().Flush()))
	s.Refused(s.Admin.Create(s.Context(), ghost), "Invalid value")
	message, err := published.NextMsg(scenario.Timeout)
	s.Must(err)

	round := 0
	s.Eventually("a namespace to overtake the ghosts", func() error {
		round++
		waitDrained(s, "*")
		// Copies of the webhook's message come faster than the API server could refuse namespaces.
		for i := range ghosts {
			rename := strings.NewReplacer(ghost.Name, fmt.Sprint("ghost-", i)).Replace
			_, err := js.Publish(s.Context(), rename(subject), []byte(rename(string(message.Data))))
			s.Must(err)
		}
		onboarded(s, fmt.Sprint("team", round))
		waiting, err := harness.Subjects(s.Context(), js, harness.WorkStream, "nsonboard.work.>")
		if err == nil && len(waiting) < ghosts/2 {
			return fmt.Errorf("it was Active only when %d of %d were left", len(waiting), ghosts)
		}
		return err
	})

	waitDrained(s, "*")
}
