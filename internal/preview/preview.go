// Package preview answers the commands' questions with the server's own decisions, and changes nothing.
package preview

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Cluster is what the commands know of one.
type Cluster struct {
	Config *rest.Config
	Mapper meta.RESTMapper
	// Namespaces are those that have a phase, by name.
	Namespaces []*corev1.Namespace
	// ServerNamespace is where the records live.
	ServerNamespace string
}

// connect returns clients that can only read, and make dry runs.
func (c Cluster) connect() (*kube.Client, corev1client.CoreV1Interface, error) {
	config := readOnly(c.Config)
	coreV1, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	client, err := kube.New(config, c.Mapper)
	return client, coreV1, err
}

// simulated gives the core the cluster as it would be. Of the others, only whom they select counts.
func (c Cluster) simulated(others map[string]*v1alpha1.Component, components ...*render.Component) *core.State {
	state, now := core.New(core.Config{}), time.Now()
	for _, ns := range c.Namespaces {
		// The phase label spares the commands from knowing the server's --selector.
		optedIn := ns.Labels[v1alpha1.LabelPhase] != string(v1alpha1.PhaseRemoving)
		state.Handle(now, core.NamespaceChanged{Name: ns.Name, Stored: ns, OptedIn: optedIn})
	}
	add := func(object *v1alpha1.Component, revision *nsmeta.Revision) {
		event := core.ComponentChanged{Name: object.Name, Object: object, Revision: revision}
		event.Matches = render.Evaluate(event.Unevaluated(state))
		state.Handle(now, event)
	}
	for _, component := range components {
		add(component.Component, &component.Revision.Revision)
	}
	for name, object := range others {
		if state.Component(name) == nil {
			add(object, &nsmeta.Revision{ID: object.Status.Revision})
		}
	}
	state.Handle(now, core.Started{})
	return state
}
