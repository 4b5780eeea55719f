package integration

import (
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestPausedLeavesTheNamedComponentsAlone(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	s.Component("access", resources(serviceAccount("fetcher")))
	name, other := onboarded(s, "team"), onboarded(s, "other")
	account := scenario.ServiceAccount(name, "fetcher")

	s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, config)
	// The repair of another Component's object shows that the annotation has been seen.
	s.Delete(account)
	s.WaitObject(account)
	s.Patch(settingsIn(name), "data: {version: emergency}")
	s.Component("config", settings("two"))

	s.WaitField(settingsIn(other), versionPath, "two")
	s.Consistently("the emergency edit to stay", func() error { return s.HasField(settingsIn(name), versionPath, "emergency") })
	s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, "")
	s.WaitField(settingsIn(name), versionPath, "two")
	s.WaitPhase(name, harness.Active)
}

func TestPausingEverythingKeepsANewPartPending(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	namespace := s.NewNamespace("team")
	namespace.Annotations = map[string]string{harness.PausedAnnotation: "*"}

	name := s.Create(namespace)

	s.WaitPart(name, config, harness.Pending, "Paused")
	s.Consistently("no object", func() error { return s.Absent(settingsIn(name)) })
	s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, "")
	s.WaitPhase(name, harness.Active)
}

func TestOnlySomeoneWhoMayEditComponentsCanPause(t *testing.T) {
	s := scenario.Shared(t)
	tenant := s.User("tenant", namespaceRights)
	operator := s.User("operator", namespaceRights)
	s.Grant(s.Name("operator"), "[{apiGroups: [nsonboard.dev], resources: [components], verbs: [update, patch]}]")
	in, out := s.Namespace("in"), s.PlainNamespace("out")
	pause := func(user *harness.User, namespace string, more ...string) error {
		_, err := user.Kubectl(s.Context(), append([]string{"annotate", "namespace", namespace, harness.PausedAnnotation + "=*"}, more...)...)
		return err
	}
	s.Eventually("the policy to load", func() error {
		return equal("a dry run is refused", pause(tenant, in, "--dry-run=server") != nil, true)
	})

	s.Refused(pause(tenant, in), harness.PausedAnnotation, "Components")
	s.Refused(pause(tenant, out), harness.PausedAnnotation)
	born := s.NewNamespace("born")
	born.Annotations = map[string]string{harness.PausedAnnotation: "*"}
	s.Refused(tenant.Create(s.Context(), born), harness.PausedAnnotation)

	s.Must(pause(operator, in))
	_, err := tenant.Kubectl(s.Context(), "label", "namespace", in, "unrelated=edit")
	s.Must(err)
}

func TestAKeptPartThatLosesAnObjectIsNotActive(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	config := s.Component("config", settings("one"))
	seen, unseen, suspended := onboarded(s, "seen"), onboarded(s, "unseen"), onboarded(s, "suspended")
	for _, name := range []string{seen, unseen} {
		s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, "*")
	}
	onboarded(s, "later") // so the annotations have been seen

	s.Delete(settingsIn(seen))
	s.WaitPart(seen, config, harness.Pending, "Paused", "settings is missing")
	untouched := s.Unchanged(scenario.Namespace(seen))
	s.Must(s.Server.Stop())
	s.Delete(settingsIn(unseen))
	s.Must(s.Server.Start(s.Context()))
	s.WaitPart(unseen, config, harness.Pending, "Paused", "settings is missing")
	s.Must(untouched())
	s.Component("config", "suspend: true"+settings("one"))
	s.Delete(settingsIn(suspended))
	s.WaitPart(suspended, config, harness.Pending, "Suspended", "settings is missing")

	s.Component("config", settings("one"))
	s.SetAnnotation(scenario.Namespace(seen), harness.PausedAnnotation, "")
	s.WaitPhase(seen, harness.Active)
	s.WaitPhase(suspended, harness.Active)
}
