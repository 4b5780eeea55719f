package library

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"sync"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/informers"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const external = "external: true\n"

func equal[T any](what string, got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

// replica is a Provisioner that runs in the test's process.
type replica struct {
	*provisioner.Provisioner
	stop func()
}

// newProvisioner fills in the stack's NATS and the test's log.
func newProvisioner(s *scenario.Scenario, as *harness.User, o provisioner.Options) *provisioner.Provisioner {
	s.T.Helper()
	if o.NATS.URL == "" {
		o.NATS.URL = s.Server.NATSURL
	}
	o.Logger = zaptest.NewLogger(s.T, zaptest.Level(zap.InfoLevel))
	p, err := provisioner.New(as.Config, o)
	s.Must(err)
	return p
}

// start runs a Provisioner until stop is called or the test ends.
func start(s *scenario.Scenario, p *provisioner.Provisioner) replica {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- p.Start(ctx) }()
	stop := sync.OnceFunc(func() {
		cancel()
		s.Must(<-done)
	})
	s.T.Cleanup(stop)
	return replica{p, stop}
}

func subscribe(s *scenario.Scenario, component string, subscriber provisioner.Subscriber, o provisioner.SubscribeOptions) replica {
	s.T.Helper()
	p := newProvisioner(s, s.Admin, provisioner.Options{})
	s.Must(p.Subscribe(component, subscriber, o))
	return start(s, p)
}

func (r replica) names() []string {
	var names []string
	for _, record := range r.Resolver().Snapshot() {
		names = append(names, record.Name)
	}
	return names
}

type handler = func(ctx context.Context, verb string, ns provisioner.Namespace) error

// recorder is a Subscriber that notes its calls, and then does what it was last told to.
type recorder struct {
	mu     sync.Mutex
	calls  []recorded
	handle handler
}

type recorded struct {
	verb string
	ns   provisioner.Namespace
}

func (r *recorder) Add(ctx context.Context, ns provisioner.Namespace) error {
	return r.call(ctx, "add", ns)
}

func (r *recorder) Resync(ctx context.Context, ns provisioner.Namespace) error {
	return r.call(ctx, "resync", ns)
}

func (r *recorder) Remove(ctx context.Context, ns provisioner.Namespace) error {
	return r.call(ctx, "remove", ns)
}

func (r *recorder) call(ctx context.Context, verb string, ns provisioner.Namespace) error {
	r.mu.Lock()
	r.calls = append(r.calls, recorded{verb, ns})
	handle := r.handle
	r.mu.Unlock()
	if handle == nil {
		return nil
	}
	return handle(ctx, verb, ns)
}

func (r *recorder) does(handle handler) *recorder {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handle = handle
	return r
}

func (r *recorder) failsWith(err error) *recorder {
	return r.does(func(context.Context, string, provisioner.Namespace) error { return err })
}

func (r *recorder) attaches(attachment provisioner.Attachment) *recorder {
	return r.does(func(ctx context.Context, verb string, _ provisioner.Namespace) error {
		if verb == "remove" {
			return nil
		}
		return provisioner.Attach(ctx, attachment)
	})
}

func (r *recorder) of(namespace string) []recorded {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.calls), func(c recorded) bool { return c.ns.Name != namespace })
}

func (r *recorder) verbs(namespace string) []string {
	var verbs []string
	for _, c := range r.of(namespace) {
		verbs = append(verbs, c.verb)
	}
	return verbs
}

// saw returns a check that a namespace's calls are exactly these.
func (r *recorder) saw(namespace string, verbs ...string) func() error {
	return func() error { return equal("the calls for "+namespace, r.verbs(namespace), verbs) }
}

func onboarded(s *scenario.Scenario, base string) string {
	s.T.Helper()
	return s.WaitPhase(s.Namespace(base), harness.Active).Name
}

func setEnabled(s *scenario.Scenario, namespace, value string) {
	s.T.Helper()
	s.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, value)
}

func offboard(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	setEnabled(s, namespace, "false")
	s.WaitPhase(namespace, "")
}

func deleteNamespace(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	s.Delete(scenario.Namespace(namespace))
	s.WaitGone(scenario.Namespace(namespace))
}

func isActive(s *scenario.Scenario, namespace, component string) func() error {
	return isIn(s, namespace, component, harness.Active)
}

func isIn(s *scenario.Scenario, namespace, component, state string) func() error {
	return func() error {
		return equal("the part", harness.PartOf(s.GetNamespace(namespace), component).State, state)
	}
}

// proxyAs starts a proxy of the test's own.
func proxyAs(s *scenario.Scenario, user *harness.User) *harness.Proxy {
	s.T.Helper()
	proxy, err := s.StartProxy(user)
	s.Must(err)
	s.T.Cleanup(proxy.Close)
	return proxy
}

// watching returns a check of how many watches of a resource are open, in one namespace or, for "", anywhere.
func watching(proxy *harness.Proxy, resource, namespace string, want int) func() error {
	return func() error {
		open := proxy.InFlight(harness.Match{Verbs: []string{"watch"}, Resource: resource, Namespace: namespace})
		return equal("the open watches of "+resource, len(open), want)
	}
}

type configMapOptions = informers.Options[*corev1.ConfigMap]

func configMapInformer(s *scenario.Scenario, c client.WithWatch, o configMapOptions) *informers.Informer[*corev1.ConfigMap] {
	s.T.Helper()
	informer, err := informers.New(c, &corev1.ConfigMap{}, o)
	s.Must(err)
	s.T.Cleanup(informer.Close)
	return informer
}

// grantIn gives a subject, in YAML, one rule within a namespace.
func grantIn(s *scenario.Scenario, namespace, subject, rule string) {
	s.T.Helper()
	s.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: %[1]s, name: granted}
rules: [%[3]s]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: granted}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: granted}
subjects: [%[2]s]`, namespace, subject, rule)
}

func readFile(s *scenario.Scenario, path ...string) string {
	s.T.Helper()
	text, err := os.ReadFile(harness.Path(path...))
	s.Must(err)
	return string(text)
}

// blockOf returns the first fenced block of a page that has the language and the text.
func blockOf(s *scenario.Scenario, page, language, text string) string {
	s.T.Helper()
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readFile(s, "docs", page), -1) {
		if scenario.Contains(block[1], text) == nil {
			return block[1]
		}
	}
	s.T.Fatalf("docs/%s has no %s block with %q", page, language, text)
	return ""
}
