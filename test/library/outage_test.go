package library

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestOutagesOfNsonboardAndNATSLoseNothing(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	component := s.Component("dns", external)
	before := subscribe(s, component, &recorder{}, provisioner.SubscribeOptions{})
	kept, deleted := onboarded(s, "kept"), onboarded(s, "deleted")
	s.Patch(scenario.Component(component), "spec: {suspend: true}")
	waiting := s.Namespace("waiting")
	s.WaitPart(waiting, component, harness.Pending, "Suspended")
	before.stop()
	s.Server.Kill()
	s.Must(s.NATS.Wipe())
	deleteNamespace(s, deleted)

	calls := &recorder{}
	r := subscribe(s, component, calls, provisioner.SubscribeOptions{})
	s.Eventually("readiness with only the API server", func() error { return r.Ready(nil) })
	s.Must(errors.Join(calls.saw(kept, "add")(), equal("the Snapshot", r.names(), []string{kept})))

	s.Must(s.NATS.Start(s.Context()))
	s.Must(s.Server.Start(s.Context()))
	s.Patch(scenario.Component(component), "spec: {suspend: false}")
	s.WaitPhase(waiting, harness.Active)
	s.Eventually("the removal that was owed", calls.saw(deleted, "remove"))
	s.WaitField(scenario.Component(component), owedCount, "")

	s.WaitPhase(kept, harness.Active)
	quiet := s.Unchanged(scenario.Namespace(kept), scenario.Namespace(waiting))
	s.Must(s.Server.Restart(s.Context()))
	s.Consistently("a restart changes nothing", quiet)
	s.Must(s.NATS.Wipe())
	late := s.Namespace("late")
	s.Must(s.NATS.Start(s.Context()))
	s.WaitPhase(late, harness.Active)
}

func TestAMessageWaitsForASubscribersStaleWatch(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	proxy := proxyAs(s, s.Admin)
	calls := &recorder{}
	p := newProvisioner(s, proxy.User, provisioner.Options{})
	s.Must(p.Subscribe(component, calls, provisioner.SubscribeOptions{}))
	start(s, p)
	name := onboarded(s, "team")

	unmute := proxy.MuteWatches(harness.Match{Resource: "namespaces"})
	s.SetLabel(scenario.Namespace(name), "example.com/zone", "new")
	s.WaitPart(name, component, harness.Failed, "watch of namespaces lags")
	s.Must(calls.saw(name, "add")())
	unmute()

	s.WaitPhase(name, harness.Active)
	s.Must(equal("the label", calls.of(name)[1].ns.Labels["example.com/zone"], "new"))
}

// The sweep would write the status too, so it is put off.
func TestAnAbsentSubscriberDelaysNoOtherPartsNews(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{Args: []string{"--sweep-interval=1h"}}})
	const config = "resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: '%s'}}]"
	dns, other := s.Component("dns", external), s.Component("other", fmt.Sprintf(config, "${ns.labels.none}"))
	name := s.Namespace("team")
	s.WaitPart(name, dns, harness.Pending)
	s.WaitPart(name, other, harness.Failed)

	s.Component("other", fmt.Sprintf(config, "mended"))

	s.WaitPart(name, other, harness.Active)
}
