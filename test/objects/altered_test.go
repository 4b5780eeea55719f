package objects

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// awaitWebhook makes namespaces until one is Altered, since a webhook takes effect a moment after it is registered.
func awaitWebhook(s *scenario.Scenario, base string) (name string) {
	s.T.Helper()
	try := 0
	s.Eventually("the webhook to alter an object", func() error {
		try++
		name = active(s, fmt.Sprint(base, try))
		return scenario.Contains(harness.PartOf(s.GetNamespace(name), s.Name("config")).Reason, "Altered")
	})
	return name
}

func TestWhatAWebhookGivesOneNamespaceIsNoDefaultForAnother(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {rules: {type: array, items: {type: object,
      properties: {path: {type: string}, allow: {type: boolean, default: false}, limit: {type: integer, default: 1000000}}}}}}}}}}]}}`)
	s.Eventually("the schema to be published", func() error {
		return scenario.Contains(s.Kubectl("get", "--raw", "/openapi/v3").Stdout, "apis/example.com/v1")
	})
	s.Webhook("vip", "widgets", "", func(_ *http.Request, widget *unstructured.Unstructured) string {
		if strings.HasPrefix(widget.GetNamespace(), "favoured") {
			return "[{op: add, path: /spec/rules/0/allow, value: true}]"
		}
		return ""
	})
	spec := resources("manifest: {apiVersion: example.com/v1, kind: Widget, metadata: {name: it}, spec: {rules: [{path: a}]}}")
	config := s.Component("config", spec)
	favoured, other := awaitWebhook(s, "favoured"), active(s, "other")
	s.WaitPart(favoured, config, harness.Active, "spec.rules[0].allow")
	s.WaitPart(other, config, harness.Active, "Provisioned")
	widget := scenario.Ref{APIVersion: "example.com/v1", Kind: "Widget", Namespace: other, Name: "it"}
	forge := func() {
		s.Kubectl("-n", other, "patch", "widget", "it", "--field-manager=nsonboard-create", "--type=json",
			"-p", `[{"op": "add", "path": "/spec/rules/0/allow", "value": true}]`)
	}
	audit := func() string {
		return run(s, "config", spec, "audit", "-l", "kubernetes.io/metadata.name="+other).Stdout
	}
	s.Must(scenario.Contains(audit(), "No findings"))

	forge()
	s.WaitField(widget, ".spec.rules[0].allow", "false")

	s.Must(s.Server.Stop())
	forge()
	s.Must(scenario.Contains(audit(), "spec.rules[0].allow"))
	s.Must(s.Server.Start(s.Context()))
	s.WaitField(widget, ".spec.rules[0].allow", "false")
}

func TestAValueOfAWebhooksThatVariesIsNotWrittenAgain(t *testing.T) {
	s := scenario.Shared(t)
	var calls atomic.Int32
	s.Webhook("clock", "configmaps", "", func(_ *http.Request, object *unstructured.Unstructured) string {
		if object.GetName() != "settings" {
			return ""
		}
		return fmt.Sprintf("[{op: add, path: /data/at, value: '%d'}]", calls.Add(1))
	})
	s.Component("config", resources(manifest("ConfigMap", "settings", "data: {at: never}"), manifest("ServiceAccount", "last", "")))
	name := awaitWebhook(s, "team")
	unchanged := s.Unchanged(scenario.ConfigMap(name, "settings"))

	s.Delete(scenario.ServiceAccount(name, "last"))

	s.WaitObject(scenario.ServiceAccount(name, "last"))
	s.Must(unchanged())
}

func TestAWebhookThatBreaksOnAProbeStopsNoRepair(t *testing.T) {
	s := scenario.Shared(t)
	s.Webhook("mirror", "deployments", "", func(_ *http.Request, object *unstructured.Unstructured) string {
		if text, _ := object.MarshalJSON(); !strings.Contains(string(text), `"image":`) {
			return "[{op: remove, path: /no/such/field}]" // which the API server answers with a 500
		}
		return "[{op: add, path: /spec/replicas, value: 0}]"
	})
	s.Component("config", resources(manifest("Deployment", "app", "spec: {replicas: 1, "+fmt.Sprintf(podsOf, "{name: app, image: app}")+"}")))
	name := awaitWebhook(s, "team")

	s.Kubectl("-n", name, "set", "image", "deployment/app", "app=other")

	s.WaitField(ref("Deployment", name, "app"), ".spec.template.spec.containers[0].image", "app")
}
