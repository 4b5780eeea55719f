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

func TestNamespacesThatNeverAppearHoldNoWorker(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	for i := range 100 {
		s.Refused(s.Admin.Create(s.Context(), s.NewNamespace(fmt.Sprint("ghost", i), labels.Set{"bad": "not a value"})), "Invalid value")
	}

	onboarded(s, "team")

	waitDrained(s, s.Name("ghost99"))
}
