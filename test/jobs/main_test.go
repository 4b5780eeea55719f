// Package jobs tests, from outside, what a Component can do beyond plain manifests.
package jobs

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

const readyReason = `.status.conditions[?(@.type=="Ready")].reason`

// configMap is a spec whose one resource is a ConfigMap. Options of that resource can follow.
func configMap(name, data string) string {
	return fmt.Sprintf("\nresources:\n- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %q}, data: {%s}}\n", name, data)
}

func active(s *scenario.Scenario, base string, more ...labels.Set) string {
	s.T.Helper()
	return s.WaitPhase(s.Namespace(base, more...), harness.Active).Name
}

func annotated(s *scenario.Scenario, base string, annotations map[string]string, more ...labels.Set) *corev1.Namespace {
	namespace := s.NewNamespace(base, more...)
	namespace.Annotations = annotations
	return namespace
}

func offboard(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	s.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "")
	s.WaitPhase(namespace, "")
}

// refused wants admission to refuse a Component, with each of the texts.
func refused(s *scenario.Scenario, base, spec string, texts ...string) {
	s.T.Helper()
	s.Refused(s.Admin.ApplyObject(s.Context(), s.NewComponent(base, spec)), texts...)
}

func equal[T comparable](s *scenario.Scenario, what string, got, want T) {
	s.T.Helper()
	if got != want {
		s.T.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
