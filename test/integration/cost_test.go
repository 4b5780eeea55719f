package integration

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAStandardNamespaceCostsEightWritesAndNoReads(t *testing.T) {
	const count = 20
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	components := applyStandardWorkload(s)
	onboarded(s, "first")
	s.Proxy.Forget()

	for i := range count {
		onboarded(s, fmt.Sprint("team", i))
	}
	for _, component := range components {
		s.WaitField(component, ".status.namespaces.active", fmt.Sprint(count+1))
	}

	// The eighth write is the namespace's own creation.
	for i := range count {
		name := s.Name(fmt.Sprint("team", i))
		if writes := s.Proxy.Requests(writesOf("", name)); len(writes) != 7 || len(s.Proxy.Requests(writesOf("namespaces/status", name))) != 1 {
			t.Errorf("%s took %d writes, want six objects and one status: %v", name, len(writes), writes)
		}
	}
	s.Must(none("reads", s.Proxy.Requests(harness.Match{Verbs: harness.Reads})))
	s.WaitMetric("nsonboard_namespaces", labels.Set{"phase": harness.Active}, count+1, count+1)
	s.WaitMetric("nsonboard_onboarding_duration_seconds", nil, count+1, count+1)

	s.Run("and no request for an object when a part runs again", func(s *scenario.Scenario) {
		s.Proxy.Forget()
		name := s.Name("team0")
		s.SetAnnotation(scenario.Namespace(name), harness.Prefix+"retry", "*")
		s.WaitRequests(writesOf("", name), 1)
		s.Consistently("no more", func() error {
			return none("reads", s.Proxy.Requests(harness.Match{Verbs: harness.Reads}))
		})
	})
	s.Run("and nothing at rest", func(s *scenario.Scenario) {
		s.Proxy.Forget()
		logged := len(s.Logs())
		s.Consistently("silence", func() error {
			return errors.Join(none("log entries", s.Logs()[logged:]),
				none("requests", s.Proxy.Requests(harness.Match{Verbs: slices.Concat(harness.Reads, harness.Writes)})))
		})
	})
}

// Watching only labelled objects keeps memory from growing with everyone else's.
func TestOnlyOurOwnObjectsAreCached(t *testing.T) {
	s := scenario.Shared(t)
	limits := `manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, default: {cpu: 500m}}]}}`
	s.Component("limits", resources(limits))
	onboarded(s, "team")

	for _, request := range s.WaitRequests(harness.Match{Verbs: []string{"list", "watch"}, Resource: "limitranges"}, 1) {
		s.Must(scenario.Contains(request.URL, "labelSelector="+url.QueryEscape(harness.ComponentLabel)))
	}
}
