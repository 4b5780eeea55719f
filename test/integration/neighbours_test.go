package integration

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAKindIsFollowedFromVersionToVersion(t *testing.T) {
	s := scenario.Shared(t)
	group := s.ID + ".example.com"
	serve := func(versions ...string) {
		entries := make([]string, len(versions))
		for i, version := range versions {
			entries[i] = version + ", schema: {openAPIV3Schema: {type: object}}"
		}
		s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
  names: {kind: Gadget, plural: gadgets}, versions: [{%s}]}}`, group, strings.Join(entries, "}, {"))
	}
	spec := func(version string) string {
		return resources("manifest: {apiVersion: "+group+"/"+version+", kind: Gadget, metadata: {name: ours}}",
			"mode: Patch, selector: {matchLabels: {owner: them}}, manifest: {apiVersion: "+group+"/"+version+", kind: Gadget, metadata: {labels: {seen: 'yes'}}}")
	}
	gadget := func(namespace, name string) scenario.Ref {
		return scenario.Ref{APIVersion: group + "/v1", Kind: "Gadget", Namespace: namespace, Name: name}
	}
	serve("name: v1beta1, served: true, storage: true")
	s.Component("gadgets", spec("v1beta1"))
	leaves, stays := onboarded(s, "leaves"), onboarded(s, "stays")
	s.Apply("{apiVersion: %s/v1beta1, kind: Gadget, metadata: {name: theirs, namespace: %s, labels: {owner: them}}}", group, leaves)
	serve("name: v1beta1, served: true, storage: false", "name: v1, served: true, storage: true")
	s.WaitField(gadget(leaves, "theirs"), ".metadata.labels.seen", "yes")
	s.Component("gadgets", spec("v1"))
	onboarded(s, "between")

	serve("name: v1beta1, served: false, storage: false", "name: v1, served: true, storage: true")
	s.Eventually("v1beta1 to go", func() error {
		_, err := s.Admin.Kubectl(s.Context(), "get", "--raw", "/apis/"+group+"/v1beta1/gadgets")
		return equal("it is refused", err != nil, true)
	})

	s.Get(gadget(onboarded(s, "new"), "ours"))
	optOut(s, leaves)
	s.WaitPhase(leaves, "")
	s.Must(errors.Join(s.Absent(gadget(leaves, "ours")), s.HasField(gadget(leaves, "theirs"), ".metadata.labels.seen", "")))
	s.Delete(gadget(stays, "ours"))
	s.WaitObject(gadget(stays, "ours"))
}

func TestAWriteOutlastsAWebhookThatHangsAndFailsOpen(t *testing.T) {
	s := scenario.Shared(t)
	var calls atomic.Int32
	s.Webhook("hangs", "configmaps", "failurePolicy: Ignore", func(request *http.Request, object *unstructured.Unstructured) string {
		if calls.Add(1); object.GetName() == "settings" {
			<-request.Context().Done()
		}
		return ""
	})
	probe := scenario.ConfigMap(s.PlainNamespace("probe"), "probe")
	s.Eventually("the webhook to be called", func() error {
		return errors.Join(s.Admin.Create(s.Context(), probe.Object(), client.DryRunAll), equal("called", calls.Load() > 0, true))
	})
	s.Component("config", settings("one"))

	name := onboarded(s, "team")

	s.Must(none("failures", s.Events(name, "PartFailed")))
}

func TestTheDefaultDenyExamplesCloseAgain(t *testing.T) {
	s := scenario.Shared(t)
	for file, policy := range map[string]string{"standard.yaml": "deny", "adopt.yaml": "default-deny"} {
		text, err := os.ReadFile(harness.Path("docs", "examples", file))
		s.Must(err)
		components, err := harness.ParseYAML(string(text))
		s.Must(err)
		spec, err := json.Marshal(components[len(components)-1].Object["spec"])
		s.Must(err)
		component := s.Component(policy, string(spec))
		name := s.Namespace(policy)
		s.WaitPart(name, component, harness.Active)
		object := scenario.Ref{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: name, Name: policy}

		s.Patch(object, "spec: {ingress: [{}]}")

		s.WaitField(object, ".spec.ingress", "")
	}
}
