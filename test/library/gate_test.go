package library

import (
	"errors"
	"testing"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestPodsAreHeldUntilTheSubscriberSucceeds(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("executor", external+"holdPods: true")
	subscriber := (&recorder{}).failsWith(errors.New("no licence"))
	subscribe(s, component, subscriber, provisioner.SubscribeOptions{})
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Failed)
	s.WaitObject(scenario.ServiceAccount(name, "default"))
	runPod := func() error {
		_, err := s.Admin.Kubectl(s.Context(), "-n", name, "run", "app", "--image=app.invalid/app")
		return err
	}

	s.Refused(runPod(), "takes no pods yet", component, "no licence")

	subscriber.failsWith(nil)
	s.WaitPhase(name, harness.Active)
	s.Must(runPod())
}
