package operate

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// pastTheDelay is longer than a removal waits.
const pastTheDelay = 7 * time.Second

func approve(s *scenario.Scenario, component string) {
	s.T.Helper()
	s.SetAnnotation(scenario.Component(component), "nsonboard.dev/approve-removals", time.Now().Format(time.RFC3339))
}

func waitHeld(s *scenario.Scenario, component string, namespaces []string) {
	s.T.Helper()
	waitAll(s, namespaces, component, harness.Pending, "RemovalHeld", "nsonboard approve "+component)
}

// narrow edits the selector so that it wants a label, and returns kubectl's warnings.
func narrow(s *scenario.Scenario, component, label string) string {
	s.T.Helper()
	return s.Kubectl("patch", "component", component, "--type=merge", "-p",
		`{"spec": {"namespaceSelector": {"matchExpressions": [{"key": "`+label+`", "operator": "Exists"}]}}}`).Stderr
}

func TestASelectorEditRemovesNothingUntilApproved(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 12)
	s.SetLabel(scenario.Namespace(names[0]), "keep", "yes")

	warning := narrow(s, config, "keep")

	s.Must(scenario.Contains(warning, "11 of 12 namespaces", "nsonboard approve "+config, "revert the selector"))
	waitCondition(s, config, "RemovalsHeld", "11 of 12 namespaces", "11 wait", "nsonboard approve "+config, "undo")
	waitHeld(s, config, names[1:])
	s.WaitMetric("nsonboard_removals_held", labels.Set{"component": config}, 11, 11)
	keepV1(s, names...)

	approve(s, config)
	waitEmptied(s, names[1:]...)
	waitAll(s, names[1:], config, "")
	waitCondition(s, config, "RemovalsHeld", "WithinLimit")
	// A used approval must not cover the next mistake.
	s.WaitField(scenario.Component(config), `.metadata.annotations.nsonboard\.dev/approve-removals`, "")
	s.Must(have(s, "v1", names[0]))
}

func TestAMendedSelectorEndsTheHold(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 12)
	for _, name := range names[2:] {
		s.SetLabel(scenario.Namespace(name), "keep", "yes")
	}
	narrow(s, config, "kepe")
	waitHeld(s, config, names)
	untouched := s.Unchanged(settingsIn(names[2]), settingsIn(names[11]))

	if warning := narrow(s, config, "keep"); warning != "" {
		t.Errorf("two removals got the warning %q", warning)
	}

	waitEmptied(s, names[:2]...)
	waitAll(s, names[2:], config, harness.Active)
	s.Must(untouched())
}

func TestDroppedLabelsStopAtTheLimitAndAnUndoLosesNoMore(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 14)
	setEnabled(s, "", names[:10]...)
	waitAll(s, names[:10], config, "")

	setEnabled(s, "", names[10:]...)

	waitCondition(s, config, "RemovalsHeld", "14 of 14 namespaces", "4 wait")
	waitHeld(s, config, names[10:])
	untouched := s.Unchanged(settingsIn(names[10]), settingsIn(names[13]))
	// Half way through the undo, those still without the label are within the limit.
	setEnabled(s, "true", names[:10]...)
	waitAll(s, names[:10], config, harness.Active)
	setEnabled(s, "true", names[10])
	s.Consistently("the rest to stay held", untouched)
	setEnabled(s, "true", names[11:]...)
	waitAll(s, names, config, harness.Active)
	waitCondition(s, config, "RemovalsHeld", "WithinLimit")
	s.Must(untouched())
}

func TestAnEditThatRendersNothingRemovesNothing(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 12)

	s.Component("config", settings("v1")+"  when: \"'typo' in ns.labels\"")

	waitHeld(s, config, names)
	s.Must(have(s, "v1", names...))
	s.Component("config", settings("v1"))
	waitAll(s, names, config, harness.Active)
	waitCondition(s, config, "RemovalsHeld", "WithinLimit")

	s.Component("config", settings("v1")+"  when: 'false'")
	waitHeld(s, config, names)
	approve(s, config)
	waitEmptied(s, names...)
	waitAll(s, names, config, harness.Active, "0 objects")
}

func TestDeletingAComponentTakesAnApproval(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 11)

	s.SetAnnotation(scenario.Component(config), "nsonboard.dev/approve-removals", time.Now().Add(-11*time.Minute).Format(time.RFC3339))
	s.Must(scenario.Contains(s.Kubectl("delete", "component", config, "--wait=false").Stderr, "11 namespaces", "nsonboard approve "+config, "Orphan"))
	waitHeld(s, config, names)
	s.Must(have(s, "v1", names...))

	approve(s, config)
	waitEmptied(s, names...)
	s.WaitGone(scenario.Component(config))
}

func TestRemovalsThatNeedNoApproval(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 12)

	s.Run("within maxRemovals", func(s *scenario.Scenario) {
		s.Component("config", settings("v1")+"rollout: {maxRemovals: 11}")
		setEnabled(s, "", names[1:]...)
		waitEmptied(s, names[1:]...)
		setEnabled(s, "true", names...)
		waitAll(s, names, config, harness.Active)
	})
	s.Run("orphans", func(s *scenario.Scenario) {
		s.Component("config", settings("v1")+"removalPolicy: Orphan")
		s.Delete(scenario.Component(config))
		s.WaitGone(scenario.Component(config))
		s.Must(have(s, "v1", names...))
	})
	s.Run("the namespaces' own deletion", func(s *scenario.Scenario) {
		// A patch elsewhere, since the garbage collector would take an object with or without the guard.
		home := s.PlainNamespace("home")
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: tenants, namespace: %s}}", home)
		listed := s.Component("listed", "resources: [{mode: Patch, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: tenants, namespace: "+home+"}, data: {'${ns.name}': x}}}]")
		waitAll(s, names, listed, harness.Active)
		for _, name := range names {
			s.Delete(scenario.Namespace(name))
		}
		s.Eventually("every entry to go", func() error {
			if data := s.Field(scenario.ConfigMap(home, "tenants"), ".data.*"); data != "" {
				return errors.New(data)
			}
			return nil
		})
	})
}

func TestTheGuardAcrossRestarts(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	config, names := fleet(s, 13)
	args := slices.Clone(s.Server.Command.Args)
	restart := func(more ...string) {
		s.Server.Kill()
		s.Server.Command.Args = slices.Concat(args, more)
		s.Must(s.Server.Start(s.Context()))
	}

	s.Run("a changed --selector removes nothing", func(s *scenario.Scenario) {
		untouched := s.Unchanged(settingsIn(names[0]), settingsIn(names[12]))
		usual := s.Server.OptIn
		s.Server.OptIn = labels.Set{"tier": "tenant"}
		restart("--selector=tier=tenant")
		waitHeld(s, config, names)
		s.Server.OptIn = usual
		restart()
		waitAll(s, names, config, harness.Active)
		waitCondition(s, config, "RemovalsHeld", "WithinLimit")
		s.Must(untouched())
	})
	s.Run("the count is kept", func(s *scenario.Scenario) {
		setEnabled(s, "", names[:10]...)
		waitAll(s, names[:10], config, "")
		s.WaitField(scenario.Component(config), ".status.recentRemovals.count", "10")
		restart()
		s.Must(scenario.Contains(s.Kubectl("delete", "component", config, "--dry-run=server").Stderr, "3 namespaces"))
		setEnabled(s, "", names[10:12]...)
		waitHeld(s, config, names[10:12])
		waitCondition(s, config, "RemovalsHeld", "12 of 13 namespaces", "2 wait")
	})
	s.Run("the hold is kept", func(s *scenario.Scenario) {
		restart()
		keepV1(s, names[10:]...)
		approve(s, config)
		waitEmptied(s, names[10:12]...)
	})
}

func TestAnApprovalDoesNotOutliveAnEditThatRemovesNothing(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 12)
	approve(s, config)

	s.Component("config", settings("v1")+"rollout: {maxFailures: 1}")

	s.WaitField(scenario.Component(config), `.metadata.annotations.nsonboard\.dev/approve-removals`, "")
	s.Must(scenario.Contains(narrow(s, config, "typo"), "12 of 12 namespaces"))
	waitHeld(s, config, names)
}

// accounts gives each namespace its settings, and a ServiceAccount for each name in a looked-up list.
func accounts(platform string) string {
	return "lookups: [{name: bots, ref: {apiVersion: v1, kind: ConfigMap, namespace: " + platform + ", name: bots}}]" + settings("v1") +
		"- forEach: lookups.bots.data.?names.orValue('').split(',').filter(name, name != '')\n" +
		"  manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: '${item}'}}"
}

func TestAMistypedLookupRemovesNothingUntilApproved(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	platform := s.PlainNamespace("platform")
	setBots := func(data string) {
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: bots, namespace: %s}, data: {%s}}", platform, data)
	}
	setBots("names: 'build,deploy'")
	config, names := s.Component("config", accounts(platform)), teams(s, 12)
	waitAll(s, names, config, harness.Active)
	var build, deploy []scenario.Ref
	for _, name := range names {
		build, deploy = append(build, scenario.ServiceAccount(name, "build")), append(deploy, scenario.ServiceAccount(name, "deploy"))
	}
	untouched := s.Unchanged(slices.Concat(build, deploy)...)

	setBots("nmaes: 'build,deploy'")
	waitHeld(s, config, names)
	waitCondition(s, config, "RemovalsHeld", "12 of 12 namespaces", "lookup")
	s.WaitPart(names[0], config, harness.Pending, "ServiceAccount "+names[0]+"/build", "deploy")
	s.Server.Kill()
	s.Must(s.Server.Start(s.Context()))
	s.WaitPart(s.Namespace("later"), config, harness.Active)
	s.Must(harness.Hold(s.Context(), pastTheDelay, func(context.Context) error { return untouched() }))

	setBots("names: 'build,deploy'")
	waitAll(s, names, config, harness.Active)
	waitCondition(s, config, "RemovalsHeld", "WithinLimit")
	s.Must(untouched())

	untouched = s.Unchanged(build...)
	setBots("names: build")
	waitHeld(s, config, names)
	approve(s, config)
	s.WaitGone(deploy...)
	waitAll(s, names, config, harness.Active)
	s.Must(untouched())
}

func TestDeletingASelectorsOnlySourceEmptiesNoNamespace(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %s, labels: {share: all}}, data: {value: v1}}", platform)
	copies := "resources:\n- copy: {kind: ConfigMap, namespace: " + platform + ", selector: {matchLabels: {share: all}}}"
	config := s.Component("config", copies+"\n- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}}")
	names := teams(s, 12)
	waitAll(s, names, config, harness.Active)
	// What is no copy has nothing to do with the sources.
	s.Component("config", copies)
	s.WaitGone(scenario.ConfigMap(names[0], "plain"))
	waitAll(s, names, config, harness.Active)

	s.Delete(settingsIn(platform))

	waitHeld(s, config, names)
	s.Must(have(s, "v1", names...))
}

// Flux applies its annotations again at each interval, and with each commit.
func TestAnApprovalThatIsAppliedAgainCoversNoOtherChange(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	config, names := fleet(s, 13)
	const path = `.metadata.annotations.nsonboard\.dev/approve-removals`
	approval := time.Now().UTC().Format(time.RFC3339)
	commit := func(spec string) {
		s.Patch(scenario.Component(config), "metadata: {annotations: {nsonboard.dev/approve-removals: %q}}\nspec: {%s}", approval, spec)
	}
	commit("resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {value: v2}}]")
	s.WaitField(scenario.Component(config), path, "")
	s.Must(s.Server.Restart(s.Context()))

	commit("namespaceSelector: {matchLabels: {typo: x}}")

	waitHeld(s, config, names)
	s.Consistently("the annotation to be left to its writer", func() error {
		return errors.Join(have(s, "v2", names...), s.HasField(scenario.Component(config), path, approval))
	})
	approve(s, config)
	waitEmptied(s, names...)
}
