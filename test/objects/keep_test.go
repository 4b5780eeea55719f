package objects

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const claimSpec = "spec: {accessModes: [%s], resources: {requests: {storage: 1Gi}}}"

// holders returns one entry and its object for each built-in kind that holds data.
func holders(s *scenario.Scenario, namespace, options string) (entries []string, refs []scenario.Ref) {
	for _, holder := range [][3]string{
		{"Namespace", namespace + "-extra", ""},
		{"PersistentVolume", namespace, "spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}"},
		{"PersistentVolumeClaim", "data", fmt.Sprintf(claimSpec, "ReadWriteOnce")},
		{"CustomResourceDefinition", "things." + s.ID + ".example.com", "spec: {group: " + s.ID + `.example.com, scope: Namespaced, names: {kind: Thing, plural: things},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`},
	} {
		entries, refs = append(entries, options+manifest(holder[0], holder[1], holder[2])), append(refs, ref(holder[0], namespace, holder[1]))
	}
	return entries, refs
}

// doomed counts the objects that are gone, or being deleted.
func doomed(s *scenario.Scenario, refs []scenario.Ref) (count int) {
	for _, ref := range refs {
		object, err := s.Lookup(ref)
		if s.Must(client.IgnoreNotFound(err)); err != nil || object.GetDeletionTimestamp() != nil {
			count++
		}
	}
	return count
}

func TestWhatHoldsDataGoesOnlyWithAnExplicitPrune(t *testing.T) {
	for way, leave := range map[string]func(*scenario.Scenario, string){
		"opting out": optOut,
		"an edit": func(s *scenario.Scenario, name string) {
			edit(s, resources(manifest("ConfigMap", "a", "")), name)
		},
		"a deletion": func(s *scenario.Scenario, name string) {
			s.Delete(scenario.Namespace(name))
			s.WaitGone(scenario.Namespace(name))
		},
	} {
		for deleted, options := range map[int]string{0: "", 4: "prune: true, "} {
			t.Run(way+" "+options, func(t *testing.T) {
				s := scenario.Shared(t)
				entries, refs := holders(s, s.Name("team"), options)
				if way == "a deletion" {
					deleted = max(deleted, 1) // the claim is inside
				}
				s.Component("config", resources(entries...))

				leave(s, active(s, "team"))

				check := func() error {
					return scenario.Contains(fmt.Sprint(doomed(s, refs), " deleted"), fmt.Sprint(deleted, " deleted"))
				}
				s.Eventually("the deletions", check)
				s.Consistently("no more", check)
			})
		}
	}
}

func TestAClaimIsRecreatedOnlyWithAnExplicitPrune(t *testing.T) {
	s := scenario.Shared(t)
	spec := func(options, mode string) string {
		return resources(options + manifest("PersistentVolumeClaim", "data", fmt.Sprintf(claimSpec, mode)))
	}
	config := s.Component("config", spec("", "ReadWriteOnce"))
	name := active(s, "team")
	claim := ref("PersistentVolumeClaim", name, "data")
	uid := s.Field(claim, uidPath)

	s.Component("config", spec("recreate: true, ", "ReadWriteMany"))
	if part := s.WaitPart(name, config, harness.Failed, "InvalidObject", "it holds data"); strings.Contains(part.Message, "recreate") {
		t.Errorf("the message recommends the flag: %s", part.Message)
	}
	s.Must(errors.Join(s.HasField(claim, uidPath, uid), s.HasField(claim, ".metadata.deletionTimestamp", "")))

	edit(s, spec("recreate: true, prune: true, ", "ReadWriteMany"), name)
	s.Must(s.HasField(claim, ".spec.accessModes[0]", "ReadWriteMany"))
}

func TestACopysSourceIsNeverPruned(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	kubectl(s, "create", platform, object("Secret", "registry", "stringData: {token: a}"))
	from := func(namespace string) string {
		return "copy: {kind: Secret, name: registry, namespace: " + namespace + "}"
	}
	s.Component("config", resources(from(platform), manifest("ConfigMap", "ca", "data: {ca: a}")))
	hub, other := active(s, "hub"), active(s, "other")
	s.Component("second", resources("copy: {kind: ConfigMap, name: ca, as: hub-ca, namespace: "+hub+"}"))

	edit(s, resources(from(hub)), hub)
	s.WaitGone(scenario.ConfigMap(other, "ca"))
	optOut(s, hub)

	later := active(s, "later")
	s.Must(errors.Join(s.HasField(scenario.Secret(later, "registry"), ".data.token", "YQ=="), s.HasField(scenario.ConfigMap(later, "hub-ca"), ".data.ca", "a")))
}

func TestASourceThatIsChosenByLabelIsNeverPruned(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources("manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: ca, labels: {share: all}}}", manifest("ConfigMap", "private", "")))
	hub, other := active(s, "hub"), active(s, "other")
	second := s.Component("second", "match: ns.name == 'none'"+resources("copy: {kind: ConfigMap, selector: {matchLabels: {share: all}}, namespace: "+hub+"}"))
	s.WaitField(scenario.Component(second), ".status.observedGeneration", "1")

	deletion := run(s, "config", resources(manifest("ConfigMap", "new", "")), "plan").Stdout
	optOut(s, hub)
	optOut(s, other)

	s.WaitGone(scenario.ConfigMap(hub, "private"))
	s.WaitGone(scenario.ConfigMap(other, "ca"))
	s.Must(errors.Join(s.HasField(scenario.ConfigMap(hub, "ca"), ".metadata.labels.share", "all"), scenario.Contains(deletion, "release ConfigMap ca in 1 namespace ("+hub+")")))
}
