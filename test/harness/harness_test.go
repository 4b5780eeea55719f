package harness_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// A fault that the harness failed to inject would make other tests pass for no reason.

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
}

func TestControlPlane(t *testing.T) {
	plane, err := harness.StartControlPlane(t.Context(), harness.ControlPlaneOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, plane.Close()) })
	proxy, err := plane.StartProxy(plane.Admin)
	must(t, err)
	t.Cleanup(proxy.Close)

	t.Run("RBAC holds through a proxy", func(t *testing.T) {
		nobody, err := plane.User("nobody")
		must(t, err)
		theirs, err := plane.StartProxy(nobody)
		must(t, err)
		defer theirs.Close()
		if _, err := theirs.User.Kubectl(t.Context(), "get", "namespaces"); err == nil || !strings.Contains(err.Error(), `User "nobody" cannot list`) {
			t.Fatalf("got %v, want Forbidden", err)
		}
	})
	t.Run("faults", func(t *testing.T) { testFaults(t, plane.Admin, proxy) })
	t.Run("watches", func(t *testing.T) { testWatches(t, plane.Admin, proxy) })
	t.Run("the API server restarts with its data", func(t *testing.T) {
		must(t, plane.Admin.Create(t.Context(), configMap("kept")))
		plane.APIServer.Kill()
		if err := proxy.User.Create(t.Context(), configMap("kept")); err == nil || apierrors.IsAlreadyExists(err) {
			t.Fatalf("got %v from an API server that is down", err)
		}
		must(t, plane.APIServer.Start(t.Context()))
		if err := proxy.User.Create(t.Context(), configMap("kept")); !apierrors.IsAlreadyExists(err) {
			t.Fatalf("got %v, want AlreadyExists", err)
		}
	})
}

func testFaults(t *testing.T, admin *harness.User, proxy *harness.Proxy) {
	creates := harness.Match{Verbs: []string{"create"}, Resource: "configmaps", Namespace: "default"}

	proxy.Inject(harness.Fault{Match: creates, Status: http.StatusServiceUnavailable, Times: 1})
	if err := proxy.User.Create(t.Context(), configMap("refused")); !apierrors.IsServiceUnavailable(err) {
		t.Fatalf("got %v, want a 503", err)
	}
	must(t, proxy.User.Create(t.Context(), configMap("refused")))
	if seen := proxy.Requests(creates); len(seen) != 2 || seen[0].Code != http.StatusServiceUnavailable || seen[1].Code != http.StatusCreated {
		t.Fatalf("recorded %v, want a 503 and a 201", seen)
	}

	proxy.Inject(harness.Fault{Match: creates, Status: http.StatusServiceUnavailable, AfterEffect: true, Times: 1})
	if err := proxy.User.Create(t.Context(), configMap("unanswered")); !apierrors.IsServiceUnavailable(err) {
		t.Fatalf("got %v, want a 503", err)
	}
	must(t, admin.Delete(t.Context(), configMap("unanswered")))

	lift := proxy.Inject(harness.Fault{Match: creates, Hang: true})
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := proxy.User.Create(brief, configMap("hung")); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a timeout", err)
	}
	lift()
	must(t, proxy.User.Create(t.Context(), configMap("after")))
}

func testWatches(t *testing.T, admin *harness.User, proxy *harness.Proxy) {
	events, err := proxy.User.Watch(t.Context(), &corev1.ConfigMapList{}, client.MatchingFields{"metadata.name": "watched"})
	must(t, err)
	defer events.Stop()
	configMaps := harness.Match{Resource: "configmaps"}

	unmute := proxy.MuteWatches(configMaps)
	must(t, admin.Create(t.Context(), configMap("watched")))
	select {
	case event := <-events.ResultChan():
		t.Fatalf("a muted watch gave %v", event)
	case <-time.After(300 * time.Millisecond):
	}
	unmute()
	if event := <-events.ResultChan(); event.Type != watch.Added {
		t.Fatalf("got %v, want the event that was held back", event)
	}

	if cut := proxy.CutWatches(configMaps); cut != 1 {
		t.Fatalf("cut %d watches, want 1", cut)
	}
	if event, open := <-events.ResultChan(); open && event.Type != watch.Error {
		t.Fatalf("a cut watch gave %v", event)
	}
}

func TestNATSComesBackEmptyAfterWipe(t *testing.T) {
	server, err := harness.StartNATS(t.Context(), t.TempDir(), harness.NATSOptions{})
	must(t, err)
	t.Cleanup(server.Kill)
	_, err = harness.NATSCLI(t.Context(), server.URL, "stream", "add", "kept", "--subjects=kept", "--defaults")
	must(t, err)

	server.Kill()
	must(t, server.Start(t.Context()))
	_, err = harness.NATSCLI(t.Context(), server.URL, "stream", "info", "kept")
	must(t, err)

	must(t, server.Wipe())
	must(t, server.Start(t.Context()))
	js, err := harness.ConnectNATS(server.URL)
	must(t, err)
	defer js.Conn().Close()
	if _, err := js.Stream(t.Context(), "kept"); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Fatalf("got %v, want no stream", err)
	}
}

func TestNATSClusterReplicates(t *testing.T) {
	cluster, err := harness.StartNATSCluster(t.Context(), t.TempDir(), 3, harness.NATSOptions{})
	must(t, err)
	t.Cleanup(cluster.Kill)
	js, err := harness.ConnectNATS(cluster.URL())
	must(t, err)
	defer js.Conn().Close()
	must(t, harness.Poll(t.Context(), time.Minute, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "copied", Replicas: 3})
		return err
	}))
}
