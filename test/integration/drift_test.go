package integration

import (
	"errors"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// The slow check's default is ten minutes, so on the shared stack only a watch can repair in time.
func TestDriftIsRepaired(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", resources(configMap("settings", "version: one"), roleBinding("fetcher", "view")))
	name := onboarded(s, "team")
	object, binding := settingsIn(name), scenario.RoleBinding(name, "fetcher")

	for _, c := range []struct {
		title      string
		drift      func()
		ref        scenario.Ref
		path, want string
	}{
		{"an edited value", func() { s.Patch(object, "data: {version: edited}") }, object, versionPath, "one"},
		{"a removed value", func() { s.Patch(object, "data: null") }, object, versionPath, "one"},
		{"a deleted object", func() { s.Delete(object) }, object, versionPath, "one"},
		{"a stripped label", func() { s.SetLabel(object, harness.ComponentLabel, "") }, object, keeperPath, config},
		{"a changed label", func() { s.SetLabel(object, harness.ComponentLabel, "other") }, object, keeperPath, config},
		{"a replacement with no marks", func() { s.Must(s.Admin.Update(s.Context(), object.Object())) }, object, versionPath, "one"},
		{"an edit that wipes managedFields", func() {
			s.Patch(object, "{metadata: {managedFields: [{}]}, data: {version: edited}}")
		}, object, versionPath, "one"},
		{"an added subject", func() {
			s.Patch(binding, "subjects: [{kind: ServiceAccount, name: fetcher, namespace: %s}, {kind: User, name: bob}]", name)
		}, binding, ".subjects[*].name", "fetcher"},
	} {
		c.drift()
		s.Eventually("the repair of "+c.title, func() error { return s.HasField(c.ref, c.path, c.want) })
	}
	s.WaitPhase(name, harness.Active)
}

func TestAnObjectThatIsReplacedJustAfterARepairIsStillOurs(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name := onboarded(s, "team")
	object, event := settingsIn(name), writesOf("events", name)
	lift := s.Inject(harness.Fault{Match: event, Hang: true})

	s.Patch(object, "data: {version: edited}")
	s.WaitRequests(event, 1) // the run has written the object, and has not ended
	s.Must(s.Admin.Update(s.Context(), object.Object()))
	lift()

	s.WaitField(object, versionPath, "one")
	s.WaitPhase(name, harness.Active)
}

func TestOtherWritersFieldsSurvive(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	object := settingsIn(onboarded(s, "team"))

	s.Patch(object, "{metadata: {labels: {theirs: a}, annotations: {theirs: b}}, data: {theirs: c}}")
	s.Consistently("no answer to their edit", s.Unchanged(object))
	s.Component("config", settings("two"))

	s.WaitField(object, versionPath, "two")
	s.Must(errors.Join(s.HasField(object, ".metadata.labels.theirs", "a"),
		s.HasField(object, ".metadata.annotations.theirs", "b"), s.HasField(object, ".data.theirs", "c")))
}

// Applying the manifest over any of these edits gives an invalid object.
func TestAnEditThatClashesWithTheManifestIsUndone(t *testing.T) {
	s := scenario.Shared(t)
	const container = "{name: app, image: app, env: [{name: MODE, value: one}], livenessProbe: {tcpSocket: {port: 80}}}"
	s.Component("config", resources(
		"manifest: {apiVersion: v1, kind: Service, metadata: {name: unnamed}, spec: {ports: [port: 80]}}",
		"manifest: {apiVersion: v1, kind: Service, metadata: {name: named}, spec: {ports: [{name: http, port: 80}]}}",
		"manifest: {apiVersion: v1, kind: Service, metadata: {name: inside}, spec: {type: ClusterIP, ports: [port: 80]}}",
		configMap("settings", "version: one"),
		`manifest: {apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {strategy: {type: Recreate},
  selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [`+container+`]}}}}`))
	name := onboarded(s, "team")
	service := func(service string) scenario.Ref {
		return scenario.Ref{APIVersion: "v1", Kind: "Service", Namespace: name, Name: service}
	}
	app := scenario.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: name, Name: "app"}
	const containers = ".spec.template.spec.containers"
	editApp := func(container string) string {
		return `{"spec": {"template": {"spec": {"containers": [` + container + `]}}}}`
	}
	s.Kubectl("-n", name, "patch", "deployment/app", "-p", editApp(`{"name": "sidecar", "image": "b", "livenessProbe": {"httpGet": {"port": 90}}}`))
	s.Kubectl("-n", name, "set", "env", "deployment/app", "THEIRS=a", "--field-manager=kubectl-patch")
	s.Kubectl("-n", name, "patch", "service/named", "-p", `{"spec": {"sessionAffinity": "ClientIP"}}`)

	for _, c := range []struct {
		ref                    scenario.Ref
		kind, edit, path, want string
	}{
		{service("unnamed"), "merge", `{"spec": {"ports": [{"port": 81}]}}`, ".spec.ports[*].port", "80"},
		{service("named"), "merge", `{"spec": {"ports": [{"name": "http", "port": 81}]}}`, ".spec.ports[*].port", "80"},
		{service("inside"), "merge", `{"spec": {"type": "LoadBalancer", "loadBalancerSourceRanges": ["127.0.0.0/8"]}}`, ".spec.type", "ClusterIP"},
		{settingsIn(name), "merge", `{"data": {"version": null}, "binaryData": {"version": "eA==", "version.old": "eA=="}}`, ".binaryData", `{"version.old":"eA=="}`},
		{app, "merge", `{"spec": {"strategy": {"type": "RollingUpdate"}}}`, ".spec.strategy", `{"type":"Recreate"}`},
		{app, "strategic", editApp(`{"name": "app", "livenessProbe": {"tcpSocket": null, "httpGet": {"port": 81}}}`), containers + "[*].livenessProbe.httpGet.port", "90"},
		{app, "strategic", editApp(`{"name": "app", "env": [{"name": "MODE", "value": null, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]}`),
			containers + `[?(@.name=="app")].env[?(@.name=="MODE")]`, `{"name":"MODE","value":"one"}`},
	} {
		s.Kubectl("-n", name, "patch", c.ref.Kind, c.ref.Name, "--type", c.kind, "-p", c.edit)
		s.WaitField(c.ref, c.path, c.want)
	}

	s.WaitPhase(name, harness.Active)
	s.Must(errors.Join(s.HasField(service("named"), ".spec.sessionAffinity", "ClientIP"), s.HasField(app, containers+`[*].env[?(@.name=="THEIRS")].value`, "a a")))
	s.Consistently("no more writes", s.Unchanged(service("unnamed"), service("named")))
}

func TestAnEditOfTheManifestDropsNoOtherWritersEntry(t *testing.T) {
	s := scenario.Shared(t)
	withPorts := func(ports string) string {
		return resources("manifest: {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}" + ports + "]}}")
	}
	config := s.Component("config", withPorts(""))
	web := scenario.Ref{APIVersion: "v1", Kind: "Service", Namespace: onboarded(s, "team"), Name: "web"}
	s.Kubectl("-n", web.Namespace, "patch", "service/web", "-p", `{"spec": {"ports": [{"name": "metrics", "port": 9091}]}}`)
	untouched := s.Unchanged(web)

	s.Component("config", withPorts(", {name: metrics, port: 9090}"))

	s.WaitPart(web.Namespace, config, harness.Failed, "InvalidObject", "Duplicate value")
	s.Must(untouched())
}

func TestAFailedRepairIsNotActive(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	name := onboarded(s, "team")
	lift := unavailable(s, "configmaps", name)

	s.Delete(settingsIn(name))

	s.WaitPart(name, config, harness.Failed, harness.FaultMessage)
	s.WaitPhase(name, harness.Failed)
	lift()
	s.WaitPhase(name, harness.Active)
	s.Get(settingsIn(name))
}

func TestTheSlowCheckCoversWhatAWatchMissed(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{Args: []string{"--check-interval=2s"}}})
	config := s.Component("config", settings("one"))
	deleted, edited, healthy := onboarded(s, "deleted"), onboarded(s, "edited"), onboarded(s, "healthy")
	untouched := s.Unchanged(settingsIn(healthy), scenario.Namespace(healthy))
	s.WaitField(scenario.Component(config), ".status.namespaces.active", "3")
	s.Proxy.Forget()
	s.Consistently("no write while all is well", func() error { return none("writes", s.Proxy.Requests(writesOf("", ""))) })
	s.Proxy.MuteWatches(harness.Match{Resource: "configmaps"})

	s.Delete(settingsIn(deleted))
	s.Patch(settingsIn(edited), "data: {version: edited}")

	s.WaitField(settingsIn(deleted), versionPath, "one")
	s.WaitField(settingsIn(edited), versionPath, "one")
	s.Must(untouched())
}
