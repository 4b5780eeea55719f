//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// Most requests are dry runs, which pass through admission and cost the cluster nothing after.
const (
	requestInterval   = 50 * time.Millisecond
	requestsPerCreate = 8
	maxRequests       = int(2 * patience / requestInterval)
)

func enabledNamespace(group, name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, Labels: map[string]string{harness.EnabledLabel: "true", groupLabel: group},
	}}
}

func stamped(namespace *corev1.Namespace) error {
	if namespace.Annotations[harness.RequestedByAnnotation] == "" {
		return fmt.Errorf("the webhook did not see namespace %s", namespace.Name)
	}
	return nil
}

// onboard creates a namespace, and waits until it is Active.
func (c cluster) onboard(group string) string {
	c.T.Helper()
	name := c.Create(enabledNamespace(group, "e2e-"+group))
	c.awaitOnboarded(name)
	return name
}

// awaitOnboarded waits until the namespaces are Active, and checks that they have their objects.
func (c cluster) awaitOnboarded(names ...string) {
	c.T.Helper()
	for _, name := range names {
		c.await("onboarding", func() error {
			if namespace := c.GetNamespace(name); harness.Condition(namespace, harness.OnboardedCondition).Status != corev1.ConditionTrue {
				return errors.New(harness.Describe(namespace))
			}
			return nil
		})
		for _, ref := range provisioned(name) {
			c.Get(ref)
		}
	}
}

// provisioned names what testdata/values.yaml gives a namespace.
func provisioned(namespace string) []scenario.Ref {
	return []scenario.Ref{
		scenario.ServiceAccount(namespace, "fetcher"),
		scenario.RoleBinding(namespace, "fetcher"),
		{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: namespace, Name: "deny"},
		{APIVersion: "v1", Kind: "LimitRange", Namespace: namespace, Name: "defaults"},
	}
}

// whileCreating creates namespaces for as long as the disturbance lasts. Every request must
// succeed, and every namespace must become Active.
func (c cluster) whileCreating(group string, disturbance func()) {
	c.T.Helper()
	var (
		names    []string
		failures []error
		requests int
	)
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ; requests < maxRequests; requests++ {
			namespace := enabledNamespace(group, fmt.Sprintf("e2e-%s-%d", group, requests))
			var options []client.CreateOption
			if requests%requestsPerCreate != 0 {
				options = append(options, client.DryRunAll)
			}
			if err := c.Admin.Create(c.Context(), namespace, options...); err != nil {
				failures = append(failures, fmt.Errorf("at %s: %w", time.Now().Format(time.StampMilli), err))
			} else if options == nil {
				names = append(names, namespace.Name)
			}
			select {
			case <-stop:
				return
			case <-time.After(requestInterval):
			}
		}
	}()
	func() {
		defer func() { close(stop); <-stopped }()
		disturbance()
	}()
	c.Must(errors.Join(failures...))
	if len(names) < 2 {
		c.T.Fatalf("only %d namespaces were made meanwhile", len(names))
	}
	c.awaitOnboarded(names...)
	c.T.Logf("none of %d requests failed, and all %d namespaces are Active", requests, len(names))
}
