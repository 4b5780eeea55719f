package library

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/informers"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const (
	owedCount  = ".status.removalsOwed.count"
	owedRecord = ".status.removalsOwed.sample[0].record"
)

func TestEveryReplicaForgetsANamespaceThatLeaves(t *testing.T) {
	for name, c := range map[string]struct {
		spec     string
		strategy provisioner.RemovalStrategy
		removes  int
	}{
		"DispatchRemove": {external, provisioner.DispatchRemove, 1},
		"TrackOnly":      {external, provisioner.TrackOnly, 0},
		"Orphan":         {external + "removalPolicy: Orphan", provisioner.DispatchRemove, 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Shared(t)
			component := s.Component("dns", c.spec)
			proxy := proxyAs(s, s.Admin)
			var replicas []replica
			var recorders []*recorder
			for range 2 {
				calls := (&recorder{}).attaches(configMapInformer(s, proxy.User, configMapOptions{}))
				replicas, recorders = append(replicas, subscribe(s, component, calls, provisioner.SubscribeOptions{Removal: c.strategy})), append(recorders, calls)
			}
			optedOut, deleted, last := onboarded(s, "out"), onboarded(s, "deleted"), onboarded(s, "last")
			s.Eventually("a watch of each in each", watching(proxy, "configmaps", "", 6))

			offboard(s, optedOut)
			s.Delete(scenario.Namespace(deleted))
			s.Eventually("only the last one's watches", watching(proxy, "configmaps", "", 2))
			for _, r := range replicas {
				s.Must(equal("the Snapshot", r.names(), []string{last}))
			}
			s.Delete(scenario.Component(component))
			s.WaitGone(scenario.Component(component))
			s.Eventually("no watch", watching(proxy, "configmaps", "", 0))

			for _, name := range []string{optedOut, deleted, last} {
				verbs := slices.Concat(recorders[0].verbs(name), recorders[1].verbs(name))
				slices.Sort(verbs)
				s.Must(equal("the calls for "+name, verbs, append([]string{"add", "add"}, slices.Repeat([]string{"remove"}, c.removes)...)))
			}
		})
	}
}

func TestANewTenantOfANameInheritsNothing(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	cache := configMapInformer(s, s.Admin, configMapOptions{})
	calls := (&recorder{}).attaches(cache)
	r := subscribe(s, component, calls, provisioner.SubscribeOptions{})
	name := onboarded(s, "team")
	old := s.GetNamespace(name).UID
	r.stop()
	_, err := cache.List(name, nil)
	s.Must(equal("a shutdown stops the informer", errors.Is(err, informers.ErrNotWatched), true))

	deleteNamespace(s, name)
	s.WaitField(scenario.Component(component), owedCount, "1")
	s.Namespace("team")
	s.WaitPart(name, component, harness.Pending, "earlier namespace of this name")
	calls = (&recorder{}).attaches(cache)
	r = subscribe(s, component, calls, provisioner.SubscribeOptions{})

	fresh := s.WaitPhase(name, harness.Active).UID
	s.Must(calls.saw(name, "remove", "add")())
	record, _ := r.Resolver().Get(name)
	s.Must(errors.Join(equal("removed", calls.of(name)[0].ns.UID, old), equal("added", calls.of(name)[1].ns.UID, fresh), equal("resolved", record.UID, fresh)))
	s.WaitField(scenario.Component(component), owedCount, "")
}

func TestAFailingRemovalIsRetriedUntilItsRecordIsDropped(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	calls := &recorder{}
	r := subscribe(s, component, calls, provisioner.SubscribeOptions{})
	name := onboarded(s, "team")
	calls.failsWith(errors.New("the zone is locked"))

	setEnabled(s, name, "false")
	s.WaitPart(name, component, harness.Failed, "remove: the zone is locked")
	s.Consistently("it is not served", func() error { return equal("the Snapshot", r.names(), nil) })
	s.Must(equal("a retry, and no add", calls.verbs(name)[:3], []string{"add", "remove", "remove"}))

	s.Delete(scenario.ConfigMap("nsonboard", s.Field(scenario.Component(component), owedRecord)))
	s.WaitPhase(name, "")
	s.Eventually("the message is withdrawn", stored(s, s.JetStream(), harness.WorkStream, component, 0))
}

func TestAnUnansweredDeletionOfARecordCostsNoLaterRemoval(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	component := s.Component("dns", external)
	calls := &recorder{}
	subscribe(s, component, calls, provisioner.SubscribeOptions{})
	name := onboarded(s, "team")
	deletions := harness.Match{Verbs: []string{"delete"}, Resource: "configmaps"}
	unmute := s.Proxy.MuteWatches(harness.Match{Resource: "configmaps"})
	lift := s.Inject(harness.Fault{Match: deletions, Status: 503, AfterEffect: true})
	// By the selector, since opting in again would rewrite the record with a new onboarding ID.
	s.SetLabel(scenario.Namespace(name), scenario.Label, "")
	s.WaitRequests(deletions, 1)
	s.SetLabel(scenario.Namespace(name), scenario.Label, s.ID)
	s.Eventually("the part to be wanted again", func() error {
		return equal("it is being removed", isIn(s, name, component, harness.Removing)() == nil, false)
	})
	lift()
	s.WaitPhase(name, harness.Active)

	calls.failsWith(errors.New("the zone is locked"))
	setEnabled(s, name, "false")
	s.WaitPart(name, component, harness.Failed, "the zone is locked")
	unmute()

	s.Consistently("the removal to stay owed", isIn(s, name, component, harness.Failed))
	calls.failsWith(nil)
	s.WaitPhase(name, "")
}

func TestAFailedPartCanLeaveAndAFailedRemovalCanReturn(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	calls := (&recorder{}).failsWith(errors.New("no zone"))
	subscribe(s, component, calls, provisioner.SubscribeOptions{})
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Failed)

	setEnabled(s, name, "false")
	s.WaitPart(name, component, harness.Failed, "remove: no zone")
	calls.does(func(_ context.Context, verb string, _ provisioner.Namespace) error {
		return map[string]error{"remove": errors.New("no zone")}[verb]
	})
	setEnabled(s, name, "true")

	s.WaitPhase(name, harness.Active)
	verbs := calls.verbs(name)
	s.Must(equal("the last call", verbs[len(verbs)-1], "add"))
}

func TestACallEndsWhenItsNamespaceLeaves(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	calls := (&recorder{}).does(func(ctx context.Context, verb string, _ provisioner.Namespace) error {
		if verb == "remove" {
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	})
	subscribe(s, component, calls, provisioner.SubscribeOptions{Timeout: time.Hour})
	name := s.Namespace("team")
	s.Eventually("an add", calls.saw(name, "add"))

	offboard(s, name)

	s.Must(calls.saw(name, "add", "remove")())
}

func TestNamespacesStayServedWhileTheirRemovalIsHeld(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", sized)
	calls := &recorder{}
	r := subscribe(s, component, calls, provisioner.SubscribeOptions{})
	var names []string
	for i := range 11 {
		names = append(names, onboarded(s, fmt.Sprintf("team%02d", i)))
	}

	s.Patch(scenario.Component(component), "spec: {namespaceSelector: {matchLabels: {typo: x}}, rollout: {waves: [{size: 1}]}, parameters: null}")
	for _, name := range names {
		s.WaitPart(name, component, harness.Pending, "RemovalHeld")
	}
	later := &recorder{}
	restarted := subscribe(s, component, later, provisioner.SubscribeOptions{})
	s.Eventually("a new process serves them", func() error { return equal("the Snapshot", restarted.names(), names) })
	s.Eventually("an add", later.saw(names[0], "add"))
	s.Must(equal("the size, which the stable revision has", later.of(names[0])[0].ns.Params["size"], "small"))
	restarted.stop()
	s.Must(errors.Join(equal("the Snapshot", r.names(), names), calls.saw(names[0], "add")()))

	s.SetAnnotation(scenario.Component(component), harness.Prefix+"approve-removals", time.Now().UTC().Format(time.RFC3339))
	for _, name := range names {
		s.WaitPart(name, component, "")
		s.Must(calls.saw(name, "add", "remove")())
	}
}

func TestANamespaceThatCameBackDoesNotCountAsRemoved(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	subscribe(s, component, provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{})

	for i := range 11 { // one more than the guard always allows
		name := onboarded(s, fmt.Sprint("team", i))
		offboard(s, name)
		setEnabled(s, name, "true")
		s.WaitPhase(name, harness.Active)
	}
}

func TestASharedInformerStopsAfterItsLastSubscriber(t *testing.T) {
	s := scenario.Shared(t)
	first, second := s.Component("first", external), s.Component("second", external)
	proxy := proxyAs(s, s.Admin)
	cache := configMapInformer(s, proxy.User, configMapOptions{})
	p := newProvisioner(s, s.Admin, provisioner.Options{})
	for _, component := range []string{first, second} {
		s.Must(p.Subscribe(component, (&recorder{}).attaches(cache), provisioner.SubscribeOptions{}))
	}
	start(s, p)
	name := onboarded(s, "team")

	s.Delete(scenario.Component(first))
	s.WaitPart(name, first, "")
	s.Consistently("one watch", watching(proxy, "configmaps", name, 1))
	offboard(s, name)
	s.Eventually("no watch", watching(proxy, "configmaps", name, 0))
}

func TestAPermanentErrorInADeletedNamespaceShowsAndIsRetried(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	calls := &recorder{}
	subscribe(s, component, calls, provisioner.SubscribeOptions{})
	name := onboarded(s, "team")

	calls.failsWith(provisioner.Permanent(errors.New("the zone is locked")))
	deleteNamespace(s, name)

	s.Eventually("status to tell of it", func() error {
		result, err := s.Admin.Nsonboard(s.Context(), "status")
		return errors.Join(err, scenario.Contains(result.Stdout, component+": RemovalsOwed", name, "the zone is locked"))
	})
	calls.does(nil)
	s.WaitField(scenario.Component(component), ".status.removalsOwed", "")
}
