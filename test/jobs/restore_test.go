package jobs

import (
	"maps"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const keepsData = `
resources:
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: vault}, data: {role: '${hooks.vault.role}'}}
- {mode: CreateOnce, manifest: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {mesh: 'on'}}}}
`

func claimIn(namespace string) scenario.Ref {
	return scenario.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: namespace, Name: "data"}
}

func recordOf(s *scenario.Scenario, component, namespace string) scenario.Ref {
	return scenario.ConfigMap("nsonboard", component+"."+s.Field(scenario.Namespace(namespace), ".metadata.uid"))
}

func stampsOf(namespace metav1.Object) string {
	annotations := namespace.GetAnnotations()
	return annotations[harness.RequestedByAnnotation] + " " + annotations[harness.RequestedAtAnnotation] + " " + annotations[harness.OnboardingIDAnnotation]
}

func TestARestoredNamespaceIsTheSameTenant(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	r := newReceiver(s, reply(http.StatusOK, `{"outputs": {"role": "reader"}}`))
	component := s.Component("outside", "hooks: [{"+r.hook("vault")+"}]"+keepsData)
	alice := s.User("alice", `[{apiGroups: [""], resources: [namespaces], verbs: [create]}]`)
	// Each is restored at another moment, but for the last two: one is lost, and one's name goes to a new tenant.
	var names []string
	var namespaces, claims, settings, records []*unstructured.Unstructured
	for _, base := range []string{"down", "first", "second", "lost", "reused"} {
		s.Must(alice.Create(s.Context(), s.NewNamespace(base)))
		name := s.WaitPhase(s.Name(base), harness.Active).Name
		s.SetAnnotation(claimIn(name), "holds", "data")
		names, namespaces = append(names, name), append(namespaces, backUp(s, scenario.Namespace(name)))
		settings = append(settings, backUp(s, scenario.ConfigMap(name, "vault")))
		claims, records = append(claims, backUp(s, claimIn(name))), append(records, backUp(s, recordOf(s, component, name)))
	}
	const down, namespaceFirst, recordFirst, lost, reused = 0, 1, 2, 3, 4
	s.Server.Kill()
	for i, name := range names {
		if i != down && i != reused {
			s.Delete(recordOf(s, component, name))
		}
		s.Delete(scenario.Namespace(name))
	}
	for _, name := range names {
		s.WaitGone(scenario.Namespace(name))
	}

	s.Create(namespaces[down].DeepCopy())
	s.Must(alice.Create(s.Context(), s.NewNamespace("reused")))
	s.Must(s.Server.Start(s.Context()))
	s.Create(namespaces[namespaceFirst].DeepCopy())
	s.WaitPart(names[namespaceFirst], component, harness.Pending, "to be restored")
	for _, i := range []int{namespaceFirst, recordFirst, lost} {
		s.Create(records[i])
	}
	s.WaitField(scenario.Component(component), `.status.conditions[?(@.type=="RemovalsHeld")].reason`, "WaitingForNamespace")
	s.Create(namespaces[recordFirst].DeepCopy())

	for i, calls := range []string{"vault:onboard vault:update", "vault:onboard vault:onboard", "vault:onboard vault:update"} {
		restore(s, settings[i])
		s.WaitPart(names[i], component, harness.Pending, "PersistentVolumeClaim", "to be restored")
		restore(s, claims[i])
		equal(s, "the stamps", stampsOf(s.WaitPhase(names[i], harness.Active)), stampsOf(namespaces[i]))
		s.Must(s.HasField(claimIn(names[i]), ".metadata.annotations.holds", "data"))
		s.WaitGone(scenario.ConfigMap("nsonboard", records[i].GetName()))
		s.Must(r.saw(names[i], calls)())

		offboard(s, names[i])
		s.Must(r.saw(names[i], calls+" vault:offboard")())
		s.Must(s.HasField(scenario.Namespace(names[i]), ".metadata.labels.mesh", ""))
	}
	s.WaitPhase(names[reused], harness.Active)
	s.Must(r.saw(names[reused], "vault:onboard vault:offboard vault:onboard")())
	s.Must(r.saw(names[lost], "vault:onboard")())
	_, err := s.Admin.Nsonboard(s.Context(), "approve", component)
	s.Must(err)
	s.Eventually("the approved removal", r.saw(names[lost], "vault:onboard vault:offboard"))
}

func TestTheWaitForABackupEnds(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("starter", configMap("starter", "")+"  mode: CreateOnce\n")
	backup := s.GetNamespace(active(s, "team"))

	for base, value := range map[string]string{"by-hand": "", "in-time": time.Now().UTC().Format(time.RFC3339)} {
		name := s.Create(annotated(s, base, maps.Clone(backup.Annotations), labels.Set(backup.Labels)))
		s.WaitPart(name, component, harness.Pending, "to be restored", harness.RestoringAnnotation)
		s.SetAnnotation(scenario.Namespace(name), harness.RestoringAnnotation, value)
		equal(s, "the annotation", s.WaitPhase(name, harness.Active).Annotations[harness.RestoringAnnotation], "")
	}
}

func TestATenantCannotPassForARestore(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("starter", configMap("starter", "")+"  mode: CreateOnce\n")
	backup := s.GetNamespace(active(s, "team"))
	mallory := s.User("mallory", `[{apiGroups: [""], resources: [namespaces], verbs: [create]}]`)

	s.Must(mallory.Create(s.Context(), annotated(s, "copy", maps.Clone(backup.Annotations))))

	made := s.WaitPhase(s.Name("copy"), harness.Active)
	equal(s, "the requester", made.Annotations[harness.RequestedByAnnotation], s.Name("mallory"))
	equal(s, "the id was taken", made.Annotations[harness.OnboardingIDAnnotation] == backup.Annotations[harness.OnboardingIDAnnotation], false)
	for _, key := range []string{harness.RestoringAnnotation, restoredFrom} {
		s.Refused(mallory.Create(s.Context(), annotated(s, "waits", map[string]string{key: "other"})), key)
	}
}
