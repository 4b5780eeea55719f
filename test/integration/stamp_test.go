package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const namespaceRights = `[{apiGroups: [""], resources: [namespaces], verbs: [get, create, update, patch]}]`

type stamp struct{ by, at, id string }

func stampOf(namespace *corev1.Namespace) stamp {
	return stamp{
		by: namespace.Annotations[harness.RequestedByAnnotation],
		at: namespace.Annotations[harness.RequestedAtAnnotation],
		id: namespace.Annotations[harness.OnboardingIDAnnotation],
	}
}

// check wants a whole stamp by the requester, made since the given time.
func (st stamp) check(requester string, since time.Time) error {
	at, err := time.Parse(time.RFC3339, st.at)
	if err != nil || st.by != requester || st.id == "" || at.Before(since.Truncate(time.Second)) || at.After(time.Now()) {
		return fmt.Errorf("the stamp is %+v, want one by %s since %s", st, requester, since.Format(time.RFC3339))
	}
	return nil
}

func TestCreationIsStampedOverWhatTheUserSent(t *testing.T) {
	s := scenario.Shared(t)
	alice, start := s.User("alice", namespaceRights), time.Now()
	namespace := s.NewNamespace("team")
	namespace.Annotations = map[string]string{
		harness.RequestedByAnnotation:  "bob",
		harness.RequestedAtAnnotation:  "2001-01-01T00:00:00Z",
		harness.OnboardingIDAnnotation: "mine",
	}

	s.Must(alice.Create(s.Context(), namespace))

	s.Must(stampOf(namespace).check(s.Name("alice"), start))
	s.Must(equal("the user's id was kept", stampOf(namespace).id == "mine", false))
	s.Must(equal("phase", namespace.Labels[harness.PhaseLabel], harness.Pending))
}

func TestWhoeverAddsTheLabelIsTheRequester(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	alice, start := s.User("alice", namespaceRights), time.Now()
	name := onboarded(s, "team")
	first := stampOf(s.GetNamespace(name))
	optOut(s, name)
	s.WaitPhase(name, "")

	_, err := alice.Kubectl(s.Context(), "label", "namespace", name, harness.EnabledLabel+"=true")
	s.Must(err)

	second := stampOf(s.WaitPhase(name, harness.Active))
	s.Must(second.check(s.Name("alice"), start))
	s.Must(equal("the id was used again", second.id == first.id, false))
}

func TestOnlyAnAdministratorChangesAStampAndNoOneDropsOne(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	tenant := s.User("tenant", namespaceRights)
	name := onboarded(s, "team")
	want := stampOf(s.GetNamespace(name))
	keys := []string{harness.RequestedByAnnotation, harness.RequestedAtAnnotation, harness.OnboardingIDAnnotation}

	for _, key := range keys {
		for _, change := range []string{"=forged", "-"} {
			_, err := tenant.Kubectl(s.Context(), "annotate", "--overwrite", "namespace", name, key+change)
			s.Must(err)
		}
		s.SetAnnotation(scenario.Namespace(name), key, "")
		s.Must(equal("stamp after attempts on "+key, stampOf(s.GetNamespace(name)), want))
	}
	for _, key := range keys {
		s.SetAnnotation(scenario.Namespace(name), key, "corrected")
	}
	s.Must(equal("the administrator's stamp", stampOf(s.GetNamespace(name)), stamp{"corrected", "corrected", "corrected"}))
}

func TestAGitOpsManifestShowsNoDrift(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name, file := s.Name("team"), filepath.Join(t.TempDir(), "namespace.yaml")
	s.Must(os.WriteFile(file, fmt.Appendf(nil, "apiVersion: v1\nkind: Namespace\nmetadata: {name: %s, labels: {%s: 'true', %s: %s}}",
		name, harness.EnabledLabel, scenario.Label, s.ID), 0o600))
	s.Kubectl("apply", "-f", file)
	want := stampOf(s.WaitPhase(name, harness.Active))
	untouched := s.Unchanged(scenario.Namespace(name))

	s.Kubectl("diff", "-f", file)
	s.Kubectl("apply", "-f", file)
	s.Must(untouched())

	s.Kubectl("replace", "-f", file)
	replaced := s.GetNamespace(name)
	s.Must(equal("stamp after replace", stampOf(replaced), want))
	s.Must(equal("phase after replace", replaced.Labels[harness.PhaseLabel], harness.Active))
}
