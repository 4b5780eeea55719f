//go:build compat

package compat

import (
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var release = flag.String("release", "", "the release's binary")

func TestMain(m *testing.M) { scenario.Main(m) }

// hook counts the calls that it gets, and returns its entry for spec.hooks.
func hook(s *scenario.Scenario, calls *atomic.Int32) string {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, `{"outputs": {"role": "reader"}}`)
	}))
	s.T.Cleanup(server.Close)
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: hook, namespace: nsonboard}, stringData: {key: whsec_a2V5}}")
	return fmt.Sprintf("{name: vault, url: %q, secretRef: {name: hook}, caBundle: %q}",
		server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func onRelease(t *testing.T) *scenario.Scenario {
	return scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, Server: harness.ServerOptions{Binary: *release}})
}

// upgrade starts this build on the data of the release, which has stopped.
func upgrade(s *scenario.Scenario) {
	var err error
	s.Server.Command.Path, err = harness.Binary()
	s.Must(err)
	s.Must(s.Server.Start(s.Context()))
}

const formatPath = `.metadata.annotations.nsonboard\.dev/format`

func volume(name string) scenario.Ref {
	return scenario.Ref{APIVersion: "v1", Kind: "PersistentVolume", Name: name}
}

// everything lists the objects that nsonboard has made or marked, but for its records and the volumes, whose marks an upgrade may rewrite.
func everything(s *scenario.Scenario) (refs []scenario.Ref) {
	const kinds = "namespaces,configmaps,secrets,serviceaccounts,resourcequotas,networkpolicies,deployments,persistentvolumeclaims,rolebindings,controllerrevisions"
	var list unstructured.UnstructuredList
	s.Must(list.UnmarshalJSON([]byte(s.Kubectl("get", kinds, "--all-namespaces", "-o", "json").Stdout)))
	for _, item := range list.Items {
		if !strings.HasPrefix(item.GetNamespace(), "kube-") && item.GetLabels()[harness.Prefix+"record-of"] == "" {
			refs = append(refs, scenario.Ref{APIVersion: item.GetAPIVersion(), Kind: item.GetKind(), Namespace: item.GetNamespace(), Name: item.GetName()})
		}
	}
	return refs
}

// withoutBackupMarks prints all of an object but the marks that it gains for a backup's sake, and the traces of their write.
func withoutBackupMarks(s *scenario.Scenario, ref scenario.Ref) string {
	object := s.Get(ref)
	annotations := object.GetAnnotations()
	delete(annotations, harness.Prefix+"onboarded-as")
	delete(annotations, harness.Prefix+"patched")
	object.SetAnnotations(nil)
	object.SetManagedFields(nil)
	object.SetResourceVersion("")
	return fmt.Sprint(annotations, object.Object)
}

func TestAnUpgradeChangesNoObjectAndCallsNoHook(t *testing.T) {
	s := onRelease(t)
	var calls atomic.Int32
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: default}, stringData: {a: b}}")
	resources, err := os.ReadFile("testdata/resources.yaml")
	s.Must(err)
	all := s.Component("all", "hooks: ["+hook(s, &calls)+"]\n"+string(resources))
	adopted := s.PlainNamespace("adopted")
	s.Kubectl("-n", adopted, "create", "configmap", "settings", "--from-literal=role=reader", "--from-literal=theirs=kept")
	s.Kubectl("label", "namespace", adopted, harness.EnabledLabel+"=true")
	fresh, paused := s.Namespace("fresh"), s.Namespace("paused")
	for _, name := range []string{adopted, fresh, paused} {
		s.WaitPhase(name, harness.Active)
		s.WaitField(scenario.Namespace(name), `.metadata.labels.nsonboard\.dev/gate`, "") // which goes some seconds later
	}
	s.SetAnnotation(scenario.Namespace(paused), harness.PausedAnnotation, "*")
	s.WaitPhase(s.Namespace("failing", labels.Set{"size": "huge"}), harness.Failed)
	s.WaitField(scenario.Component(all), ".status.namespaces", `{"active":3,"failed":1,"pending":0,"removing":0,"total":4}`)
	s.Must(s.Server.Stop())
	const allButMarks = "['metadata.uid','metadata.generation','metadata.labels','spec','data']"
	const allButOurLabel = "['metadata.uid','metadata.generation','spec']"
	component := s.Field(scenario.Component(all), allButOurLabel)
	marked := map[scenario.Ref]string{volume(fresh): "", volume(paused): ""}
	for _, name := range []string{adopted, fresh} {
		marked[scenario.Secret(name, "registry")] = ""
	}
	for ref := range marked {
		marked[ref] = s.Field(ref, allButMarks)
	}
	noted := map[scenario.Ref]string{}
	for _, name := range []string{adopted, fresh, paused, s.Name("failing")} {
		for _, ref := range []scenario.Ref{scenario.Namespace(name), scenario.ServiceAccount(name, "default")} {
			noted[ref] = withoutBackupMarks(s, ref)
		}
	}
	callsBefore := calls.Load()
	unchanged := s.Unchanged(slices.DeleteFunc(everything(s), func(ref scenario.Ref) bool { return marked[ref]+noted[ref] != "" })...)

	upgrade(s)

	s.WaitMetric("nsonboard_redeliveries_total", nil, 2, 1000) // the failing part's, so the others have had their check
	s.Consistently("no change", unchanged)
	for ref, before := range marked {
		s.Must(s.HasField(ref, allButMarks, before))
	}
	s.WaitField(scenario.Namespace(paused), `.metadata.annotations.nsonboard\.dev/onboarded-as`, paused)
	s.Must(scenario.Contains(s.Field(scenario.ServiceAccount(fresh, "default"), `.metadata.annotations.nsonboard\.dev/patched`), "imagePullSecrets"))
	for ref, before := range noted {
		if after := withoutBackupMarks(s, ref); after != before {
			t.Errorf("%s was %s, and is %s", ref, before, after)
		}
	}
	s.WaitField(scenario.Component(all), formatPath, "3")
	s.WaitField(scenario.Component(all), ".metadata.labels", `{"nsonboard.dev/restrictions-listed":"none"}`)
	s.Must(s.HasField(scenario.Component(all), allButOurLabel, component))
	if calls.Load() != callsBefore {
		t.Errorf("the hook got %d calls", calls.Load()-callsBefore)
	}
	s.SetLabel(scenario.Namespace(fresh), harness.EnabledLabel, "")
	s.WaitPhase(fresh, "")
	s.Must(s.Absent(scenario.ConfigMap(fresh, "settings"), scenario.Secret(fresh, "registry")))
	s.Must(s.HasField(scenario.ServiceAccount(fresh, "default"), ".imagePullSecrets", ""))
	if calls.Load() != callsBefore+1 {
		t.Errorf("offboarding made %d calls, want 1", calls.Load()-callsBefore)
	}
}

func TestTheReleasesRecordKnowsARestoredNamespace(t *testing.T) {
	s := onRelease(t)
	var calls atomic.Int32
	s.Component("outside", "hooks: ["+hook(s, &calls)+"]")
	backup := s.WaitPhase(s.Namespace("team"), harness.Active)
	s.Must(s.Server.Stop())
	s.Delete(scenario.Namespace(backup.Name))
	s.WaitGone(scenario.Namespace(backup.Name))
	restored := s.NewNamespace("team")
	restored.Annotations = backup.Annotations
	s.Create(restored)

	upgrade(s)

	s.WaitPhase(backup.Name, harness.Active)
	if calls.Load() != 2 {
		t.Errorf("the hook got %d calls, want the onboarding and an update", calls.Load())
	}
}

func TestWhatTheReleaseMadeOrAdoptedFollowsTodaysRules(t *testing.T) {
	s := onRelease(t)
	spec := func(ingress string) string {
		return `resources:
- {adopt: true, manifest: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}` + ingress + `}}}`
	}
	s.Component("policy", spec(", ingress: [{}]"))
	s.Component("extra", "resources: [manifest: {apiVersion: v1, kind: Namespace, metadata: {name: '${ns.name}-extra'}}]")
	adopted, leaves, deleted := s.PlainNamespace("adopted"), s.Namespace("leaves"), s.Namespace("deleted")
	s.Apply("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny, namespace: %s}, spec: {podSelector: {}, ingress: [{}]}}", adopted)
	s.SetLabel(scenario.Namespace(adopted), harness.EnabledLabel, "true")
	for _, name := range []string{adopted, leaves, deleted} {
		s.WaitPhase(name, harness.Active)
	}
	s.Must(s.Server.Stop())
	upgrade(s)

	s.Component("policy", spec(""))
	s.SetLabel(scenario.Namespace(leaves), harness.EnabledLabel, "")
	s.Delete(scenario.Namespace(deleted))

	s.WaitField(scenario.Ref{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: adopted, Name: "deny"}, ".spec.ingress", "")
	s.WaitPhase(leaves, "")
	s.WaitGone(scenario.Namespace(deleted))
	s.Consistently("the other namespaces to stay", func() error {
		return errors.Join(s.HasField(scenario.Namespace(leaves+"-extra"), ".status.phase", "Active"), s.HasField(scenario.Namespace(deleted+"-extra"), ".status.phase", "Active"))
	})
}

// The releases' way to rename a Component made its objects adopted ones, which were never deleted.
func TestAccessThatTheReleaseAdoptedEnds(t *testing.T) {
	s := onRelease(t)
	spec := func(options string) string {
		return `resources: [{` + options + `manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding,
  metadata: {name: '${ns.labels.team}'}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}}}]`
	}
	old, name := s.Component("a-old", spec("")), s.Namespace("shop", labels.Set{"team": "web"})
	s.WaitPhase(name, harness.Active)
	heir, binding := s.Component("b-new", spec("adopt: true, ")), scenario.RoleBinding(name, "web")
	s.WaitPart(name, heir, harness.Active)
	s.Delete(scenario.Component(old))
	s.WaitGone(scenario.Component(old))
	s.Must(s.Server.Stop())
	const marks = `.metadata.annotations.nsonboard\.dev/applied`
	before := s.Field(binding, marks)
	s.Must(scenario.Contains(before, ",keep,", "adopted"))

	upgrade(s)

	s.WaitField(binding, marks, strings.Replace(before, ",keep,", ",keep-on-exit,", 1))
	s.SetLabel(scenario.Namespace(name), "team", "ops")
	s.WaitGone(binding)
}
