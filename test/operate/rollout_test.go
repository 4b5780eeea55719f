package operate

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// keepV1 wants the namespaces to keep the first value.
func keepV1(s *scenario.Scenario, namespaces ...string) {
	s.T.Helper()
	s.Consistently("the value v1", func() error { return have(s, "v1", namespaces...) })
}

func lastWrite(s *scenario.Scenario, namespace string) time.Time {
	writes := s.Proxy.Requests(writesIn(namespace))
	return writes[len(writes)-1].Time
}

func TestAnEditGoesOutWaveByWave(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 6)
	s.SetLabel(scenario.Namespace(names[4]), "env", "dev")
	// The second wave cannot finish until the test says so.
	const ready = "  readyWhen: \"ns.labels[?'env'].orValue('') != 'dev' || 'ready' in self.data\"\n"

	s.Component("config", settings("v2")+ready+"rollout: {waves: [{size: 1}, {selector: {matchLabels: {env: dev}}}, {size: 30%}]}")

	waitValue(s, "v2", names[0], names[4])
	waitCondition(s, config, "RolledOut", "Progressing", "wave 2 of 4")
	keepV1(s, names[1], names[2], names[3], names[5])
	s.Patch(settingsIn(names[4]), "data: {ready: 'yes'}")
	waitCondition(s, config, "RolledOut", "Complete")
	s.Must(have(s, "v2", names...))

	// The third wave is 30% of six, rounded up, and was done before the rest began.
	for _, early := range names[1:3] {
		for _, late := range []string{names[3], names[5]} {
			if !lastWrite(s, early).Before(lastWrite(s, late)) {
				t.Errorf("%s was written after %s", early, late)
			}
		}
	}
}

func TestAWaveWaitsForThePause(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 2)

	s.Component("config", settings("v2")+"rollout: {waves: [{size: 1}], pause: 3s}")

	waitCondition(s, config, "RolledOut", "Complete")
	if gap := lastWrite(s, names[1]).Sub(lastWrite(s, names[0])); gap < 3*time.Second {
		t.Errorf("the second wave came %s after the first", gap)
	}
}

func TestABadEditHaltsAndARevertRollsItBack(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 5)
	const waves = "rollout: {waves: [{size: 1}, {size: 1}]}"
	// It renders in the first namespace alone.
	s.SetLabel(scenario.Namespace(names[0]), "value", "v2")

	s.Component("config", settings("${ns.labels.value}")+waves)

	waitCondition(s, config, "RolledOut", "Halted", "wave 2 of 3", "1 new failure", "revert")
	s.Eventually("an Event", func() error {
		return scenario.Contains(s.Kubectl("get", "events", "--field-selector=reason=RolloutHalted,involvedObject.name="+config).Stdout, "Halted in wave 2")
	})
	s.WaitMetric("nsonboard_rollout_halted", labels.Set{"component": config}, 1, 1)
	s.WaitPart(names[1], config, harness.Failed, "RenderFailed")
	s.Must(have(s, "v2", names[0]))

	s.Run("a plan with the same fault fails", func(s *scenario.Scenario) {
		exits(s.T, plan(s, "config", settings("${ns.labels.value}x")+waves), 2, "  fail with RenderFailed in 4 namespaces")
	})
	s.Run("those not reached are repaired to the old revision", func(s *scenario.Scenario) {
		s.Delete(settingsIn(names[2]))
		s.Patch(settingsIn(names[3]), "data: {value: edited}")
		waitValue(s, "v1", names[2:]...)
		waitAll(s, names[2:], config, harness.Active)
	})
	s.Run("a new namespace gets the last good revision", func(s *scenario.Scenario) {
		late := s.WaitPhase(s.Namespace("a-late"), harness.Active).Name
		keepV1(s, late, names[2], names[3], names[4])
	})

	s.Component("config", settings("v1")+waves)
	waitValue(s, "v1", names...)
	waitAll(s, names, config, harness.Active)
	waitCondition(s, config, "RolledOut", "Complete")
	s.Eventually("the bad revision to be dropped", func() error {
		stored := s.Kubectl("get", "controllerrevisions", "-n", "nsonboard", "-l", "nsonboard.dev/revision-of="+config, "-o", "name").Stdout
		if want := "controllerrevision.apps/" + config + "." + s.Field(scenario.Component(config), ".status.revision") + "\n"; stored != want {
			return errors.New(stored)
		}
		return nil
	})
}

func TestAHaltedRolloutGoesOnOnceMended(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 3)
	const waves = "rollout: {waves: [{size: 1}]}"
	s.Component("config", settings("${ns.labels.value}")+waves)
	waitCondition(s, config, "RolledOut", "Halted")

	// A second bad edit fails the same namespace, in the same words. It must not pass for an old failure.
	s.Component("config", settings("${ns.labels.value}")+"  prune: true\n"+waves)
	waitCondition(s, config, "RolledOut", "Halted", "wave 1")
	s.Consistently("the others to stay Active", func() error { return s.HasField(scenario.Component(config), ".status.namespaces.active", "2") })

	s.Component("config", settings("v2")+waves)
	waitCondition(s, config, "RolledOut", "Complete")
	s.Must(have(s, "v2", names...))
}

func TestFailuresThatStallNothing(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 5)
	refuseWrites(s, names[0])
	s.Delete(settingsIn(names[0]))
	s.WaitPart(names[0], config, harness.Failed)
	s.SetAnnotation(scenario.Namespace(names[1]), "nsonboard.dev/paused", "*")

	s.Run("an old failure and a pause take no place in a wave", func(s *scenario.Scenario) {
		s.Component("config", settings("v2")+"rollout: {waves: [{size: 1}], pause: 1h}")
		waitCondition(s, config, "RolledOut", "Pausing after wave 1")
		s.Must(errors.Join(have(s, "v2", names[2]), have(s, "v1", names[1], names[3], names[4])))
	})
	s.Run("new failures up to maxFailures", func(s *scenario.Scenario) {
		refuseWrites(s, names[2])
		s.Component("config", settings("v3")+"rollout: {waves: [{size: 1}], maxFailures: 1}")
		waitCondition(s, config, "RolledOut", "Complete")
		s.Must(have(s, "v3", names[3:]...))
		s.WaitPart(names[2], config, harness.Failed)
	})
}

func TestAFailureThatOutlivesARevertIsAnOldOne(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 2)
	const waves = "rollout: {waves: [{size: 1}]}"
	refuseWrites(s, names[0])
	s.Component("config", settings("v2")+waves)
	waitCondition(s, config, "RolledOut", "Halted")
	s.Delete(settingsIn(names[0]))
	s.Component("config", settings("v1")+waves)
	stable := s.Field(scenario.Component(config), ".status.revision")
	s.Eventually("the old revision to fail too", func() error {
		return scenario.Contains(s.GetNamespace(names[0]).Annotations["nsonboard.dev/parts"], "="+stable)
	})

	s.Component("config", settings("v3")+waves)

	waitValue(s, "v3", names[1])
	waitCondition(s, config, "RolledOut", "Complete")
}

func TestANewComponentIsStaged(t *testing.T) {
	s := scenario.Shared(t)
	names := teams(s, 3)
	for _, name := range names {
		s.WaitNamespace(name, "nsonboard to see it", func(ns *corev1.Namespace) bool { return len(ns.Status.Conditions) > 0 })
	}
	lift := refuseWrites(s, names[0])

	config := s.Component("config", settings("v1")+"rollout: {waves: [{size: 1}]}")

	waitCondition(s, config, "RolledOut", "Halted")
	late := s.Namespace("late")
	s.Consistently("no other namespace to get it", func() error { return s.Absent(settingsIn(names[1]), settingsIn(names[2]), settingsIn(late)) })
	lift()
	waitAll(s, append(names, late), config, harness.Active)
}

func TestARolloutSurvivesARestartAndTheLossOfNATS(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	config, names := fleet(s, 4)
	crash := func() {
		s.Server.Kill()
		s.Must(s.NATS.Wipe())
		s.Must(s.NATS.Start(s.Context()))
		s.Must(s.Server.Start(s.Context()))
	}
	lift := refuseWrites(s, names[1])
	s.Component("config", settings("v2")+"rollout: {waves: [{size: 1}, {size: 1}]}")
	waitCondition(s, config, "RolledOut", "Halted in wave 2")
	s.WaitPart(names[1], config, harness.Failed)
	s.WaitPart(names[0], config, harness.Active)
	untouched := s.Unchanged(settingsIn(names[0]), settingsIn(names[3]))

	crash()

	s.Delete(settingsIn(names[2]))
	waitValue(s, "v1", names[2], s.Namespace("late"))
	s.Consistently("the halt to stand", untouched)
	waitCondition(s, config, "RolledOut", "Halted in wave 2")

	// And in the middle of a wave.
	release := holdWrites(s, names[3])
	lift()
	waitValue(s, "v2", names[2])
	crash()
	release()
	waitCondition(s, config, "RolledOut", "Complete")
	waitValue(s, "v2", append(names, s.Name("late"))...)
}

func TestWithoutWavesANewNamespaceGoesAheadOfTheBacklog(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 60)
	var releases []func()
	for _, name := range names {
		releases = append(releases, holdWrites(s, name))
	}
	s.Component("config", settings("v2")+"rollout: {maxRemovals: 100%}")

	late := s.WaitPhase(s.Namespace("late"), harness.Active).Name

	overtaken := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		writes := s.Proxy.Requests(writesIn(name))
		return len(writes) > 1 && writes[1].Time.Before(s.Proxy.Requests(writesIn(late))[0].Time)
	})
	if len(overtaken) == 0 {
		t.Error("the new namespace came after the whole backlog")
	}
	for _, release := range releases {
		release()
	}
	waitValue(s, "v2", append(names, late)...)
	waitCondition(s, config, "RolledOut", "Complete")
}

func TestANewLeaderKeepsWhatAWaveHasMade(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	config, names := fleet(s, 4)
	// The part has yet to show the new revision when the leader dies.
	hidden := s.Inject(harness.Fault{Match: harness.Match{Verbs: harness.Writes, Resource: "namespaces"}, Status: 503})
	s.Component("config", settings("v1")+lines(
		"- {prune: true, manifest: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}",
		"rollout: {waves: [{size: 2}], pause: 1h}"))
	claim := scenario.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: names[0], Name: "data"}
	uid := string(s.WaitObject(claim).GetUID())

	s.Server.Kill()
	hidden()
	s.Must(s.Server.Start(s.Context()))

	waitCondition(s, config, "RolledOut", "Pausing")
	s.Must(harness.Hold(s.Context(), pastTheDelay, func(context.Context) error {
		return errors.Join(s.HasField(claim, ".metadata.uid", uid), s.HasField(claim, ".metadata.deletionTimestamp", ""))
	}))
}

func TestATenantsImmutableHaltsNoRollout(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 4)
	s.Patch(settingsIn(names[0]), "{immutable: true, data: {mine: kept}}")
	s.Patch(settingsIn(names[1]), "{immutable: true, metadata: {finalizers: [example.com/mine]}}")

	s.Component("config", settings("v2")+"rollout: {waves: [{size: 2}]}")

	waitValue(s, "v2", names[0], names[2], names[3])
	s.Must(s.HasField(settingsIn(names[0]), ".data.mine", "kept"))
	s.WaitPart(names[1], config, harness.Failed, "immutable")
	waitCondition(s, config, "RolledOut", "Complete")
}
