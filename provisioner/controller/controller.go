// Package controller runs the built-in provisioner for the nsonboard program.
// Its options take internal types: other programs use package provisioner.
package controller

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/leader"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Options sets up a Controller.
type Options struct {
	REST     *rest.Config
	Mapper   meta.RESTMapper
	Queue    *queue.Client
	Log      *zap.Logger
	Selector nsmeta.Selector
	// Namespace is where records and revisions live.
	Namespace                    string
	SweepInterval, CheckInterval time.Duration
	// AdmissionFailsClosed says that no namespace can opt in unseen by the webhook.
	AdmissionFailsClosed bool
	EmbeddedNATS         bool
	// CheckLease returns an error once another replica may lead.
	CheckLease func() error
}

// Controller is a controller-runtime Runnable that needs leader election.
type Controller struct {
	leader *leader.Leader
	events record.EventBroadcaster
}

// New returns a Controller. It makes no request.
func New(o Options) (*Controller, error) {
	budget := kube.NewBudget()
	o.REST = rest.CopyConfig(o.REST)
	o.REST.Wrap(budget.Observe)
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, fmt.Errorf("register Component: %w", err)
	}
	components, err := client.NewWithWatch(o.REST, client.Options{Scheme: scheme, Mapper: o.Mapper})
	if err != nil {
		return nil, fmt.Errorf("make a client for Components: %w", err)
	}
	clientset, err := kubernetes.NewForConfig(o.REST)
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	objects, err := kube.New(o.REST, o.Mapper)
	if err != nil {
		return nil, err
	}
	events := record.NewBroadcaster()
	return &Controller{events: events, leader: leader.New(leader.Config{
		Objects: objects, Budget: budget, Kube: clientset, Components: components, Queue: o.Queue, Log: o.Log,
		Events:   events.NewRecorder(scheme, corev1.EventSource{Component: "nsonboard"}),
		Selector: o.Selector, Namespace: o.Namespace, SweepInterval: o.SweepInterval, CheckInterval: o.CheckInterval,
		Config: core.Config{AdmissionFailsClosed: o.AdmissionFailsClosed, EmbeddedNATS: o.EmbeddedNATS, Matches: render.Matches}, CheckLease: o.CheckLease,
	})}, nil
}

// Start provisions until ctx ends.
func (c *Controller) Start(ctx context.Context) error {
	c.events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: c.leader.Kube.CoreV1().Events("")})
	defer c.events.Shutdown()
	return c.leader.Run(ctx)
}

// Started closes once the Controller has read the cluster and begun its work.
func (c *Controller) Started() <-chan struct{} { return c.leader.Started() }
