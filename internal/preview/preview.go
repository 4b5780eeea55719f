// Package preview answers the commands' questions with the server's own decisions, and changes nothing.
package preview

import (
	"cmp"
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
	// At is the time that expired sees. The zero value means now.
	At time.Time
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

// simulated gives the core the cluster as it would be. A Component that does not compile has no Revision.
func (c Cluster) simulated(components map[string]*render.Component) *core.State {
	state, now := core.New(core.Config{}), time.Now()
	for _, ns := range c.Namespaces {
		// The phase label spares the commands from knowing the server's --selector.
		optedIn := ns.Labels[v1alpha1.LabelPhase] != string(v1alpha1.PhaseRemoving)
		state.Handle(now, core.NamespaceChanged{Name: ns.Name, Stored: ns, OptedIn: optedIn})
	}
	for name, component := range components {
		event := core.ComponentChanged{Name: name, Object: component.Component, Revision: &nsmeta.Revision{ID: component.Status.Revision}}
		if component.Revision != nil {
			event.Revision = &component.Revision.Revision
		}
		event.Matches = render.Evaluate(event.Unevaluated(state))
		state.Handle(now, event)
	}
	state.Handle(cmp.Or(c.At, now), core.Started{})
	return state
}
