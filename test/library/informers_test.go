package library

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner/informers"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func applyConfigMap(s *scenario.Scenario, namespace, name, tier string) {
	s.T.Helper()
	s.Apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %s, name: %s, labels: {tier: %s}}\ndata: {bulk: text}", namespace, name, tier)
}

// events notes what an Informer tells of.
type events struct {
	mu  sync.Mutex
	all []string
}

func (e *events) note(what string) func(*corev1.ConfigMap) {
	return func(object *corev1.ConfigMap) {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.all = append(e.all, what+" "+object.Name)
	}
}

func (e *events) are(want ...string) func() error {
	return func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		return equal("the events", slices.Clone(e.all), want)
	}
}

func listsAndFollows[T client.Object](s *scenario.Scenario, example T) {
	name := s.PlainNamespace("ns" + s.T.Name()[len(s.T.Name())-4:])
	applyConfigMap(s, name, "b", "web")
	applyConfigMap(s, name, "hidden", "none")
	informer, err := informers.New(s.Admin, example, informers.Options[T]{LabelSelector: "tier!=none"})
	s.Must(err)
	defer informer.Close()
	names := func(selector labels.Selector) (names []string) {
		objects, err := informer.List(name, selector)
		s.Must(err)
		for _, object := range objects {
			names = append(names, object.GetName())
		}
		return names
	}

	s.Must(informer.Add(s.Context(), name))
	s.Must(equal("the first list", names(nil), []string{"b"}))
	applyConfigMap(s, name, "a", "db")
	s.Eventually("the watch", func() error { return equal("the list", names(nil), []string{"a", "b"}) })
	s.Must(equal("a selection", names(labels.SelectorFromSet(labels.Set{"tier": "db"})), []string{"a"}))
	object, err := informer.Get(name, "a")
	s.Must(errors.Join(err, equal("managedFields", len(object.GetManagedFields()), 0)))
	_, err = informer.Get(name, "hidden")
	s.Must(equal("NotFound", apierrors.IsNotFound(err), true))
}

func TestInformersServeTypedAndUnstructuredKinds(t *testing.T) {
	s := scenario.Shared(t)
	s.Run("typed", func(s *scenario.Scenario) { listsAndFollows(s, &corev1.ConfigMap{}) })
	s.Run("unstructured", func(s *scenario.Scenario) { listsAndFollows(s, scenario.ConfigMap("", "").Object()) })
	s.Run("metadata", func(s *scenario.Scenario) {
		listsAndFollows(s, &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}})
	})
}

func TestAnInformerStartsOnceAndTellsOfEveryChange(t *testing.T) {
	s := scenario.Shared(t)
	name, proxy, seen := s.PlainNamespace("team"), proxyAs(s, s.Admin), &events{}
	applyConfigMap(s, name, "first", "web")
	informer := configMapInformer(s, proxy.User, configMapOptions{
		Transform: func(object *corev1.ConfigMap) { object.Data = nil },
		OnAdd:     seen.note("add"), OnDelete: seen.note("delete"), OnForget: seen.note("forget"),
		OnUpdate: func(old, object *corev1.ConfigMap) {
			seen.note(old.Labels["tier"] + " to " + object.Labels["tier"])(object)
			panic("a handler's bug")
		},
	})

	var adding sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		adding.Go(func() { errs[i] = informer.Add(s.Context(), name) })
	}
	adding.Wait()
	s.Must(errors.Join(errors.Join(errs...), seen.are("add first")(), watching(proxy, "configmaps", name, 1)()))
	first, err := informer.Get(name, "first")
	s.Must(errors.Join(err, equal("the transformed data", len(first.Data), 0)))

	applyConfigMap(s, name, "first", "db")
	s.Eventually("an update", seen.are("add first", "web to db first"))
	// A change that the watch misses is found by the next list.
	lift := proxy.Inject(harness.Fault{Match: harness.Match{Resource: "configmaps"}, Status: 503})
	proxy.CutWatches(harness.Match{Resource: "configmaps"})
	s.Eventually("Add to tell of the broken watch", func() error {
		return equal("unavailable", apierrors.IsServiceUnavailable(informer.Add(s.Context(), name)), true)
	})
	s.Delete(scenario.ConfigMap(name, "first"))
	applyConfigMap(s, name, "first", "web")
	lift()
	s.Eventually("the new object of the name", seen.are("add first", "web to db first", "delete first", "add first"))

	informer.Remove(name)
	informer.Remove(name)
	s.Must(seen.are("add first", "web to db first", "delete first", "add first", "forget first")())
	_, err = informer.List(name, nil)
	s.Must(equal("ErrNotWatched", errors.Is(err, informers.ErrNotWatched), true))
	s.Eventually("no watch", watching(proxy, "configmaps", name, 0))
}

func TestAnAddThatFailsNamesTheCauseAndLeavesNothingRunning(t *testing.T) {
	for name, c := range map[string]struct {
		fault harness.Fault
		want  string
	}{
		"list refused":  {harness.Fault{Match: harness.Match{Verbs: []string{"list"}}, Status: 403}, "list: " + harness.FaultMessage},
		"watch refused": {harness.Fault{Match: harness.Match{Verbs: []string{"watch"}}, Status: 403}, "watch: " + harness.FaultMessage},
		"no answer":     {harness.Fault{Match: harness.Match{Verbs: []string{"list"}}, Hang: true}, "deadline exceeded"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Shared(t)
			name, proxy, seen := s.PlainNamespace("team"), proxyAs(s, s.Admin), &events{}
			applyConfigMap(s, name, "first", "web")
			informer := configMapInformer(s, proxy.User, configMapOptions{SyncTimeout: 5 * time.Second, OnAdd: seen.note("add"), OnDelete: seen.note("delete")})
			c.fault.Resource = "configmaps"
			lift := proxy.Inject(c.fault)

			err := informer.Add(s.Context(), name)

			s.Refused(err, "cannot watch ConfigMap in "+name, c.want)
			s.Must(equal("IsForbidden", apierrors.IsForbidden(err), c.fault.Status == 403))
			if c.fault.Verbs[0] == "watch" {
				s.Must(seen.are("add first", "delete first")())
			}
			all := harness.Match{Resource: "configmaps"}
			s.Eventually("no open request", func() error { return equal("requests", proxy.InFlight(all), nil) })
			proxy.Forget()
			s.Consistently("no further request", func() error { return equal("requests", proxy.Requests(all), nil) })
			lift()
			s.Must(informer.Add(s.Context(), name))
		})
	}
}

func TestAnInformerRefusesWhatItCannotWatch(t *testing.T) {
	s := scenario.Shared(t)
	_, err := informers.New(s.Admin, &unstructured.Unstructured{}, informers.Options[*unstructured.Unstructured]{})
	s.Refused(err, "Kind")
	_, err = informers.New(s.Admin, &corev1.ConfigMap{}, configMapOptions{LabelSelector: "a b"})
	s.Refused(err, "selector")

	for ref, want := range map[scenario.Ref]string{scenario.Namespace(""): "cluster-scoped", {APIVersion: "example.com/v1", Kind: "Widget"}: "example.com/v1"} {
		informer, err := informers.New(s.Admin, ref.Object(), informers.Options[*unstructured.Unstructured]{})
		s.Must(err)
		s.Refused(informer.Add(s.Context(), "default"), ref.Kind, want)
	}
	informer := configMapInformer(s, s.Admin, configMapOptions{})
	s.Refused(informer.Add(s.Context(), ""), "no namespace name")
	informer.Close()
	s.Refused(informer.Add(s.Context(), "default"), "closed")
}
