package doctor

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// subscriberPatience is how long a part may wait before its subscriber is taken to be away.
const subscriberPatience = 30 * time.Second

func (e *exam) checkComponent(ctx context.Context, c *v1alpha1.Component) error {
	checked, errs := render.Load(c)
	if len(errs) > 0 {
		e.fail(errs[0].Error(), "Mend its spec. `nsonboard render -f FILE` checks one.")
		return nil
	}
	before := len(e.Checks)
	names := map[string]bool{}
	for _, other := range e.components {
		names[other.Name] = true
	}
	if missing := nsmeta.MissingDependencies(&c.Spec, names); missing != nil {
		e.fail(missing.Error(), "Create it, or mend the name.")
	}
	var err error
	var good string
	if c.Spec.External {
		good, err = "no part waits long for its subscriber", e.checkSubscriber(ctx, c)
	} else {
		good, err = e.checkRights(ctx, checked)
	}
	e.checkConditions(c, len(e.Checks) > before)
	e.checkPolicies(c)
	if err == nil && len(e.Checks) == before {
		e.ok("%s", good)
	}
	return err
}

// checkConditions passes on what the server says. Explained means that a cause of its not being ready is told already.
func (e *exam) checkConditions(c *v1alpha1.Component, explained bool) {
	switch ready := readyOf(c); {
	case ready.Reason == v1alpha1.ReasonEmbeddedNATS:
		e.say(Warn, "NATS is embedded, so a subscriber in another pod cannot reach it", "Run an external NATS server, and give nsonboard --nats-url.")
	case ready.Status != metav1.ConditionFalse, explained, ready.Reason == v1alpha1.ReasonQueueUnavailable, ready.Reason == v1alpha1.ReasonDeleting:
	default:
		e.fail("it is not ready: "+ready.Message, "Mend what the message names. It recovers by itself.")
	}
	if rolledOut := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionRolledOut); rolledOut != nil && rolledOut.Reason == v1alpha1.ReasonHalted {
		e.say(Warn, "its rollout is halted", "`nsonboard status` shows the failures. Mend the spec, or revert it to roll back.")
	}
	if held := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionRemovalsHeld); held != nil && held.Status == metav1.ConditionTrue {
		e.say(Warn, "removals wait for approval", held.Message)
	}
	if failed := int(c.Status.Namespaces.Failed); failed > 0 && !explained {
		e.say(Warn, "it fails in "+screen.Count(failed, "namespace"), "`nsonboard status` shows why.")
	}
}

func (e *exam) checkSubscriber(ctx context.Context, c *v1alpha1.Component) error {
	if c.Status.Namespaces.Pending+c.Status.Namespaces.Removing == 0 {
		return nil
	}
	namespaces, err := e.Namespaces(ctx, v1alpha1.LabelPhase)
	var waiting []string
	for _, ns := range namespaces {
		part := nsmeta.PartOf(ns, c.Name)
		if (part.Reason == v1alpha1.ReasonWaitingForSubscriber || part.Reason == v1alpha1.ReasonRemoving) && time.Since(part.Since) > subscriberPatience {
			waiting = append(waiting, ns.Name)
		}
	}
	if len(waiting) > 0 {
		e.fail(fmt.Sprintf("no subscriber has answered for %s in %s", screen.Names(waiting, false), subscriberPatience),
			"Run the program that consumes the durable "+c.Name+", and see that it reaches NATS.")
	}
	return err
}
