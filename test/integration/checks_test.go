package integration

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// equal returns an error that shows both values unless they are the same.
func equal[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %#v, want %#v", what, got, want)
	}
	return nil
}

// none returns an error that lists the items, if there are any.
func none[T any](what string, items []T) error {
	if len(items) > 0 {
		return fmt.Errorf("want no %s, got %d: %v", what, len(items), items)
	}
	return nil
}

// unmarked returns an error if a namespace has anything of nsonboard's, the user's own label aside.
func unmarked(s *scenario.Scenario, name string) error {
	namespace := s.GetNamespace(name)
	keys := slices.Concat(slices.Collect(maps.Keys(namespace.Labels)), slices.Collect(maps.Keys(namespace.Annotations)))
	for _, condition := range namespace.Status.Conditions {
		keys = append(keys, string(condition.Type))
	}
	return none("marks on "+name, slices.DeleteFunc(keys, func(key string) bool {
		return key == harness.EnabledLabel || !strings.HasPrefix(key, harness.Prefix) && key != harness.OnboardedCondition
	}))
}

// partIs returns an error unless the part is in that state now.
func partIs(s *scenario.Scenario, namespace, component, state string) error {
	return equal("the part "+component+" of "+namespace, harness.PartOf(s.GetNamespace(namespace), component).State, state)
}

// waitDrained waits until neither stream holds anything about a namespace.
func waitDrained(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	js := s.JetStream()
	for _, stream := range []string{harness.WorkStream, harness.FailureStream} {
		s.Eventually(stream+" to drain", func() error {
			subjects, err := harness.Subjects(s.Context(), js, stream, "nsonboard.*.*."+namespace)
			return errors.Join(err, none("messages", subjects))
		})
	}
}

// listenForWork returns a function that lists the subjects of the work published for a namespace from now on.
func listenForWork(s *scenario.Scenario, namespace string) (published func() []string) {
	s.T.Helper()
	conn := s.JetStream().Conn()
	messages := make(chan *nats.Msg, 1000)
	_, err := conn.ChanSubscribe("nsonboard.work.*."+namespace, messages)
	s.Must(err)
	s.Must(conn.Flush())
	var subjects []string
	return func() []string {
		s.Must(conn.Flush())
		for len(messages) > 0 {
			subjects = append(subjects, (<-messages).Subject)
		}
		return subjects
	}
}
