package integration

import (
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAChangedRoleRefIsRecreated(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("access", resources(roleBinding("fetcher", "view")))
	name := onboarded(s, "team")

	s.Component("access", resources(roleBinding("fetcher", "edit")))

	s.WaitField(scenario.RoleBinding(name, "fetcher"), ".roleRef.name", "edit")
	s.WaitPhase(name, harness.Active)
	s.Must(none("failures", s.Events(name, "PartFailed")))
}

func TestAnInvalidManifestDeletesNothing(t *testing.T) {
	withBadSubject := func(role string) string {
		return strings.Replace(roleBinding("fetcher", role), "kind: ServiceAccount", "kind: ServiceAcount", 1)
	}
	for title, c := range map[string]struct{ entry, cause string }{
		"a typo":                        {withBadSubject("view"), "ServiceAcount"},
		"a typo beside a new roleRef":   {withBadSubject("edit"), "ServiceAcount"},
		"an invalid roleRef":            {strings.Replace(roleBinding("fetcher", "view"), "ClusterRole", "ClusterRoll", 1), "roleRef"},
		"an unknown field":              {strings.Replace(roleBinding("fetcher", "view"), "subjects", "subject", 1), "subject"},
		"a replacement that is invalid": {configMap("replacement", "'not a key': x"), "not a key"},
	} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			access := s.Component("access", resources(roleBinding("fetcher", "view")))
			name := onboarded(s, "team")
			untouched := s.Unchanged(scenario.RoleBinding(name, "fetcher"))

			s.Component("access", resources(c.entry+", recreate: true"))

			s.WaitPart(name, access, harness.Failed, "InvalidObject", c.cause)
			waitRedelivered(s, name, access, 2)
			s.Must(untouched())
		})
	}
}

func TestAnImmutableFieldNeedsRecreate(t *testing.T) {
	s := scenario.Shared(t)
	frozen := func(version string) string {
		return "manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, immutable: true, data: {version: " + version + "}}"
	}
	config := s.Component("config", resources(frozen("one")))
	name := onboarded(s, "team")

	s.Component("config", resources(frozen("two")))
	s.WaitPart(name, config, harness.Failed, "immutable", "recreate")
	s.Must(s.HasField(settingsIn(name), versionPath, "one"))

	s.Component("config", resources(frozen("two")+", recreate: true"))
	s.WaitPhase(name, harness.Active)
	s.Must(s.HasField(settingsIn(name), versionPath, "two"))
}
