package library

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const sized = external + "parameters: [{name: size, label: example.com/size, default: small, enum: [small, large]}]\n"

func TestAPartSaysWhomItWaitsForUntilASubscriberComes(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", sized)
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Pending, "WaitingForSubscriber", "durable "+component)
	s.Consistently("it stays Pending", isIn(s, name, component, harness.Pending))

	calls := &recorder{}
	r := subscribe(s, component, calls, provisioner.SubscribeOptions{})

	stored := s.WaitPhase(name, harness.Active)
	s.Consistently("one call and no more", calls.saw(name, "add"))
	ns := calls.of(name)[0].ns
	s.Must(errors.Join(equal("UID", ns.UID, stored.UID), equal("Params", ns.Params, map[string]string{"size": "small"}), equal("label", ns.Labels[scenario.Label], s.ID)))
	s.Must(equal("Snapshot", r.Resolver().Snapshot(), []provisioner.Record{{
		Name: name, UID: stored.UID, Phase: v1alpha1.PhaseActive,
		Parts: map[string]provisioner.Part{component: {Phase: v1alpha1.PhaseActive, Reason: "Provisioned", Message: "Reported Active by its subscriber"}},
	}}))
}

func TestAChangeReachesEveryReplicaAndSurvivesARestart(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", sized)
	first, second, restarted := &recorder{}, &recorder{}, &recorder{}
	subscribe(s, component, first, provisioner.SubscribeOptions{})
	subscribe(s, component, second, provisioner.SubscribeOptions{})
	name := onboarded(s, "team")
	s.Eventually("an add in each", func() error { return errors.Join(first.saw(name, "add")(), second.saw(name, "add")()) })

	s.SetLabel(scenario.Namespace(name), "example.com/size", "large")
	for _, calls := range []*recorder{first, second} {
		s.Eventually("a resync", calls.saw(name, "add", "resync"))
		s.Must(equal("size", calls.of(name)[1].ns.Params["size"], "large"))
	}
	quiet := s.Unchanged(scenario.Namespace(name))
	r := subscribe(s, component, restarted, provisioner.SubscribeOptions{})
	s.Eventually("readiness", func() error { return r.Ready(nil) })
	s.Must(restarted.saw(name, "add")())
	s.Must(equal("size after a restart", restarted.of(name)[0].ns.Params["size"], "large"))
	s.Consistently("no write", quiet)

	s.SetLabel(scenario.Namespace(name), "example.com/size", "huge")
	s.WaitPart(name, component, harness.Failed, "InvalidParameter")
	s.Consistently("no call with a value that is not allowed", first.saw(name, "add", "resync"))
}

func TestANamespaceKeepsItsParametersUntilItsWave(t *testing.T) {
	s := scenario.Shared(t)
	const waves = "rollout: {waves: [{size: 1}], pause: 1h}\n"
	component := s.Component("dns", sized)
	replicas := []*recorder{{}, {}}
	for _, calls := range replicas {
		subscribe(s, component, calls, provisioner.SubscribeOptions{})
	}
	early, late := onboarded(s, "a"), onboarded(s, "b")
	lastSize := func(name, round, want string) {
		for _, calls := range replicas {
			s.Eventually("a call for "+name, func() error {
				all := append([]recorded{{}}, calls.of(name)...)
				last := all[len(all)-1].ns
				return errors.Join(equal("round", last.Labels["round"], round), equal("size", last.Params["size"], want))
			})
		}
	}
	lastSize(late, "", "small")

	s.Component("dns", waves+strings.Replace(sized, "default: small", "default: large", 1))
	lastSize(early, "", "large")
	s.SetLabel(scenario.Namespace(late), "round", "2")
	lastSize(late, "2", "small")
}

func TestAProcessThatStartsInARolloutGivesEachNamespaceItsOwnParameters(t *testing.T) {
	s := scenario.Shared(t)
	edit := func(waves, size string) {
		s.Component("dns", fmt.Sprintf(external+"rollout: {waves: [%s], pause: 1h}\nparameters: [{name: size, label: size, default: %s}]", waves, size))
	}
	component := s.Component("dns", external)
	before := subscribe(s, component, &recorder{}, provisioner.SubscribeOptions{})
	first, second, last := onboarded(s, "a"), onboarded(s, "b"), onboarded(s, "c")
	edit("{size: 2}", "medium")
	s.WaitField(scenario.Component(component), ".status.rollout.updated", "2")
	edit("{size: 1}", "large")
	s.WaitField(scenario.Component(component), ".status.observedGeneration", "3")
	s.WaitField(scenario.Component(component), ".status.rollout.updated", "1")
	before.stop()

	calls := &recorder{}
	user := s.User("dns", fmt.Sprintf(`[{apiGroups: [""], resources: [namespaces], verbs: [list, watch]},
  {apiGroups: [nsonboard.dev], resources: [components], resourceNames: [%s], verbs: [list, watch]}]`, component))
	p := newProvisioner(s, user, provisioner.Options{NATS: provisioner.NATSOptions{URL: "nats://" + unusedAddress(s)}})
	s.Must(p.Subscribe(component, calls, provisioner.SubscribeOptions{}))
	start(s, p)

	s.Eventually("readiness with no NATS", func() error { return p.Ready(nil) })
	for name, want := range map[string]string{first: "large", second: "medium", last: ""} {
		s.Must(errors.Join(calls.saw(name, "add")(), equal("the size of "+name, calls.of(name)[0].ns.Params["size"], want)))
	}

	subscribe(s, component, &recorder{}, provisioner.SubscribeOptions{})
	edit("", "large")
	s.WaitField(scenario.Component(component), ".status.revisions[*].name", s.Field(scenario.Component(component), ".status.revision"))
}

func unusedAddress(s *scenario.Scenario) (address string) {
	s.T.Helper()
	s.Must(harness.ReserveAddresses(s.Context(), &address))
	return address
}

func TestAParameterThatAWaveRefusesKeepsTheRolloutHalted(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", sized)
	subscribe(s, component, &recorder{}, provisioner.SubscribeOptions{})
	early, late := onboarded(s, "a"), onboarded(s, "b")
	s.SetLabel(scenario.Namespace(late), "example.com/size", "large")
	const rolledOut = `.status.conditions[?(@.type=="RolledOut")].reason`

	s.Component("dns", "rollout: {waves: [{size: 1}]}\n"+strings.Replace(sized, "default: small, ", "", 1))

	s.WaitField(scenario.Component(component), rolledOut, "Halted")
	s.WaitPart(early, component, harness.Failed, "InvalidParameter")
	s.Consistently("the failure to stand", s.Unchanged(scenario.Namespace(early)))
	s.SetLabel(scenario.Namespace(early), "example.com/size", "small")
	s.WaitField(scenario.Component(component), rolledOut, "Complete")
}

func TestAFailureIsRetriedAndShowsItsCause(t *testing.T) {
	for kind, c := range map[string]struct {
		handle handler
		want   string
	}{
		"error": {func(context.Context, string, provisioner.Namespace) error {
			return fmt.Errorf("zone: %w", errors.New("the registrar is away"))
		}, "zone: the registrar is away"},
		"panic": {func(context.Context, string, provisioner.Namespace) error { panic("no zone") }, "panic: no zone"},
		"deadline": {func(ctx context.Context, _ string, _ provisioner.Namespace) error {
			<-ctx.Done()
			return ctx.Err()
		}, "deadline exceeded"},
	} {
		t.Run(kind, func(t *testing.T) {
			s := scenario.Shared(t)
			component := s.Component("dns", external)
			calls := (&recorder{}).does(c.handle)
			subscribe(s, component, calls, provisioner.SubscribeOptions{Timeout: 300 * time.Millisecond})
			name := s.Namespace("team")

			s.WaitPart(name, component, harness.Failed, "SubscriberFailed", "resync: ", c.want)
			js := s.JetStream()
			s.Eventually("a redelivery, with its cause in NATS", func() error {
				consumer, err := js.Consumer(s.Context(), harness.WorkStream, component)
				if err != nil {
					return err
				}
				return errors.Join(equal("redelivered", consumer.CachedInfo().NumRedelivered, 1), stored(s, js, harness.FailureStream, component, 1)())
			})
			s.Consistently("a repeated error changes nothing", s.Unchanged(scenario.Namespace(name)))

			calls.does(nil)
			s.WaitPhase(name, harness.Active)
			s.Must(equal("the calls", slices.Compact(calls.verbs(name)), []string{"add", "resync"}))
			s.Eventually("no failure in NATS", stored(s, js, harness.FailureStream, component, 0))
		})
	}
}

func TestAPermanentErrorWaitsForTheNextChange(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	calls := (&recorder{}).failsWith(fmt.Errorf("zone: %w", provisioner.Permanent(errors.New("the name is taken"))))
	subscribe(s, component, calls, provisioner.SubscribeOptions{ResyncInterval: 100 * time.Millisecond})
	name := s.Namespace("team")

	s.WaitPart(name, component, harness.Failed, "PermanentFailure", "add: zone: the name is taken")
	s.Consistently("no retry", calls.saw(name, "add"))

	s.SetAnnotation(scenario.Namespace(name), harness.Prefix+"retry", "*")
	s.Eventually("a retry on request", calls.saw(name, "add", "resync"))
	calls.does(nil)
	s.SetLabel(scenario.Namespace(name), "example.com/zone", "other")
	s.WaitPhase(name, harness.Active)
}

func TestAnActivePartFailsWhenItsResyncDoes(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	calls := &recorder{}
	subscribe(s, component, calls, provisioner.SubscribeOptions{ResyncInterval: 100 * time.Millisecond})
	name := onboarded(s, "team")

	calls.failsWith(errors.New("the zone is gone"))
	s.WaitPart(name, component, harness.Failed, "resync: the zone is gone")
	calls.does(nil)
	s.WaitPhase(name, harness.Active)
}

// The call outlasts the durable's ack wait of 15 seconds, and its own deadline.
func TestASlowCallKeepsItsMessageAndDelaysNoOther(t *testing.T) {
	s := scenario.Shared(t)
	slow, quick := s.Component("slow", external), s.Component("quick", external)
	release := make(chan struct{})
	calls := (&recorder{}).does(func(_ context.Context, _ string, ns provisioner.Namespace) error {
		if ns.Name == s.Name("stuck") {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return nil
	})
	p := newProvisioner(s, s.Admin, provisioner.Options{})
	s.Must(p.Subscribe(slow, calls, provisioner.SubscribeOptions{Timeout: time.Second}))
	s.Must(p.Subscribe(quick, provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{}))
	start(s, p)
	stuck := s.Namespace("stuck")

	s.WaitPart(stuck, quick, harness.Active)
	onboarded(s, "other")
	s.WaitPart(stuck, slow, harness.Failed, "has not returned within its deadline of 1s")
	js := s.JetStream()
	s.Must(harness.Hold(s.Context(), 16*time.Second, func(ctx context.Context) error {
		consumer, err := js.Consumer(ctx, harness.WorkStream, slow)
		if err != nil {
			return err
		}
		return equal("deliveries", consumer.CachedInfo().Delivered.Consumer, 2)
	}))

	close(release)
	s.WaitPhase(stuck, harness.Active)
}

func TestCallsForOneNamespaceNeverOverlap(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	var running atomic.Int32
	calls := (&recorder{}).does(func(_ context.Context, verb string, _ provisioner.Namespace) error {
		defer running.Add(-1)
		if running.Add(1) > 1 {
			t.Errorf("%s overlaps another call", verb)
		}
		time.Sleep(20 * time.Millisecond) // the work
		return nil
	})
	r := subscribe(s, component, calls, provisioner.SubscribeOptions{ResyncInterval: time.Millisecond})
	name := onboarded(s, "team")

	for i := range 30 {
		s.SetLabel(scenario.Namespace(name), "example.com/round", fmt.Sprint(i))
		setEnabled(s, name, fmt.Sprint(i%5 != 3))
	}

	s.Eventually("the last change", func() error {
		all := calls.of(name)
		return errors.Join(equal("round", all[len(all)-1].ns.Labels["example.com/round"], "29"), isActive(s, name, component)(), equal("names", r.names(), []string{name}))
	})
}

func TestNoReplicaAddsBeforeADependencyIsActive(t *testing.T) {
	s := scenario.Shared(t)
	base := s.Component("base", external)
	component := s.Component("dns", external+"dependsOn: ["+base+"]")
	calls := &recorder{}
	subscribe(s, component, calls, provisioner.SubscribeOptions{})
	name := s.Namespace("team")

	s.WaitPart(name, component, harness.Pending, "WaitingForDependency")
	s.Consistently("no call", calls.saw(name))
	subscribe(s, base, provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{})
	s.WaitPhase(name, harness.Active)
}

func TestAPausedPartIsAddedAfterARestartAndOtherwiseLeftAlone(t *testing.T) {
	for how, freeze := range map[string]func(s *scenario.Scenario, name, component string, on bool){
		"paused": func(s *scenario.Scenario, name, _ string, on bool) {
			s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, map[bool]string{true: "*"}[on])
		},
		"suspended": func(s *scenario.Scenario, _, component string, on bool) {
			s.Patch(scenario.Component(component), "spec: {suspend: %v}", on)
		},
	} {
		t.Run(how, func(t *testing.T) {
			s := scenario.Shared(t)
			component := s.Component("dns", external)
			before := subscribe(s, component, &recorder{}, provisioner.SubscribeOptions{})
			name := onboarded(s, "team")
			before.stop()
			freeze(s, name, component, true)

			calls := &recorder{}
			subscribe(s, component, calls, provisioner.SubscribeOptions{ResyncInterval: 50 * time.Millisecond})
			s.Eventually("an add", calls.saw(name, "add"))
			s.Consistently("no resync", calls.saw(name, "add"))

			freeze(s, name, component, false)
			s.Eventually("a resync", func() error { return equal("calls", slices.Compact(calls.verbs(name)), []string{"add", "resync"}) })
			s.WaitPhase(name, harness.Active)
		})
	}
}

func TestASubscriberLeavesABuiltInComponentAlone(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("config", "resources: [{manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}}]")
	calls := &recorder{}
	subscribe(s, component, calls, provisioner.SubscribeOptions{})
	name := onboarded(s, "team")
	s.Consistently("no call", calls.saw(name))

	s.Delete(scenario.Component(component))
	s.WaitGone(scenario.Component(component))
	s.Component("config", external)

	s.Eventually("an add, once it is external", func() error { return equal("first call", slices.Index(calls.verbs(name), "add"), 0) })
	s.WaitPart(name, component, harness.Active, "its subscriber")
	s.Must(s.Absent(scenario.ConfigMap(name, "settings")))
}

func TestAComponentCannotChangeSides(t *testing.T) {
	s := scenario.Shared(t)
	const resources = `[{"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}}]`
	builtIn, served := s.Component("config", "resources: "+resources), s.Component("dns", external)
	calls := &recorder{}
	subscribe(s, served, calls, provisioner.SubscribeOptions{})
	name := onboarded(s, "team")
	edit := func(component, spec string) error {
		return s.Admin.Patch(s.Context(), scenario.Component(component).Object(), client.RawPatch(types.MergePatchType, []byte(`{"spec": `+spec+`}`)))
	}
	const advice = "delete the Component"

	s.Refused(edit(builtIn, `{"external": true, "resources": null}`), "spec.external", advice)
	s.Refused(edit(served, `{"external": false, "resources": `+resources+`}`), "spec.external", advice)
	s.Refused(edit(served, `{"external": null, "resources": `+resources+`}`), "spec.external", advice)
	s.Must(edit(builtIn, `{"external": false}`))

	s.Delete(scenario.Component(served))
	s.WaitGone(scenario.Component(served))
	s.Must(calls.saw(name, "add", "remove")())
}

func TestASubscriberThatCannotWatchNamespacesSaysSo(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	user := s.User("dns", "[{apiGroups: [nsonboard.dev], resources: [components], verbs: [list, watch]}]")
	p := newProvisioner(s, user, provisioner.Options{})
	s.Must(p.Subscribe(component, provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{}))
	start(s, p)
	name := s.Namespace("team")

	s.WaitPart(name, component, harness.Failed, "cannot watch namespaces", "forbidden")
	s.Refused(p.Ready(nil), "cannot watch namespaces")
	s.Grant(s.Name("dns"), `[{apiGroups: [""], resources: [namespaces], verbs: [list, watch]}]`)
	s.WaitPhase(name, harness.Active)
}
