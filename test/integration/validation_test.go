package integration

import (
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestABadComponentIsRefusedWithThePathAndTheCause(t *testing.T) {
	s := scenario.Shared(t)
	existing := s.Component("existing", settings("one"))
	for title, c := range map[string]struct {
		spec string
		want []string
	}{
		"a syntax error":         {settings("'${ns.name +}'"), []string{"spec.resources[0].manifest.data.version", "Syntax error"}},
		"an unclosed expression": {settings("'${ns.name'"), []string{"spec.resources[0].manifest.data.version", "never closed"}},
		"an unknown variable":    {settings("'${namespace_name}'"), []string{"spec.resources[0].manifest.data.version", "namespace_name"}},
		"an unknown field of ns": {settings("'${ns.title}'"), []string{"spec.resources[0].manifest.data.version", "title"}},
		"a bad key":              {resources(configMap("a", "'${1 +}': x")), []string{"spec.resources[0].manifest.data", "Syntax error"}},
		"a duplicate":            {resources(serviceAccount("a"), serviceAccount("b"), serviceAccount("a")), []string{"spec.resources[2]", "resources[0]"}},
		"a bad object name":      {resources(serviceAccount("a/b")), []string{"spec.resources[0].manifest.metadata.name", "a/b"}},
		"no object name":         {resources("manifest: {apiVersion: v1, kind: ConfigMap}"), []string{"spec.resources[0].manifest.metadata.name"}},
		"no kind":                {resources("manifest: {apiVersion: v1, metadata: {name: a}}"), []string{"spec.resources[0].manifest.kind"}},
		"no manifest":            {resources("adopt: true"), []string{"spec.resources[0]", "manifest"}},
		"a bad removalPolicy":    {"removalPolicy: Keep" + settings("one"), []string{"spec.removalPolicy", "Orphan"}},
		"a bad selector": {
			"namespaceSelector: {matchExpressions: [{key: a, operator: Near}]}" + settings("one"),
			[]string{"spec.namespaceSelector", "Near"},
		},
	} {
		s.Run(title, func(s *scenario.Scenario) {
			s.Refused(s.Admin.Create(s.Context(), s.NewComponent("new", c.spec)), c.want...)
			s.Refused(s.Admin.ApplyObject(s.Context(), s.NewComponent("existing", c.spec)), c.want...)
		})
	}
	s.Must(s.HasField(scenario.Component(existing), ".metadata.generation", "1"))
}

func TestAComponentsNameMustSuitAConsumer(t *testing.T) {
	s := scenario.Shared(t)
	for _, base := range []string{"with.dot", strings.Repeat("x", 64)} {
		s.Refused(s.Admin.Create(s.Context(), s.NewComponent(base, settings("one"))), "metadata.name", "DNS label")
	}

	longest := s.Component(strings.Repeat("x", 63-len(s.Name(""))), settings("one"))

	s.WaitPart(s.Namespace("team"), longest, harness.Active)
}
