package jobs

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func TestACopyFollowsItsSourceAndOutlivesIt(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	source := func(password string) {
		s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: %s, labels: {private: a}}, type: example.com/db, data: {password: %s, admin: YQ==}}", platform, encoded(password))
	}
	component := s.Component("db", "resources: [{copy: {kind: Secret, namespace: "+platform+", name: db, as: login, keys: [password], labels: {for: '${ns.name}'}}}]")
	names := []string{s.Namespace("one"), s.Namespace("two")}
	s.WaitPart(names[0], component, harness.Failed, "SourceMissing", "Secret "+platform+"/db")
	s.WaitField(scenario.Component(component), readyReason, "SourceMissing")

	for _, password := range []string{"first", "rotated"} {
		source(password)
		for _, name := range names {
			s.WaitField(scenario.Secret(name, "login"), ".data", fmt.Sprintf(`{"password":%q}`, encoded(password)))
		}
	}
	s.WaitField(scenario.Component(component), readyReason, "Serving")
	login := scenario.Secret(names[0], "login")
	s.Must(s.HasField(login, ".type", "example.com/db"))
	s.Must(s.HasField(login, ".metadata.labels.for", names[0]))
	s.Must(s.HasField(login, ".metadata.labels.private", ""))

	s.Patch(login, "data: {password: YQ==}")
	s.WaitField(login, ".data.password", encoded("rotated"))

	untouched := s.Unchanged(login)
	s.Delete(scenario.Secret(platform, "db"))
	s.WaitPart(names[0], component, harness.Failed, "SourceMissing")
	s.WaitField(scenario.Component(component), readyReason, "SourceMissing")
	s.Consistently("the copy stays", untouched)
}

func TestACopyOfAConfigMapHasItsBinaryDataAndLosesDroppedKeys(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: ca, namespace: %s}, data: {old: '${ns.name}'}, binaryData: {der: AAEC}}", platform)
	s.Component("ca", "resources: [{copy: {kind: ConfigMap, namespace: "+platform+", name: ca}}]")
	copied := scenario.ConfigMap(active(s, "team"), "ca")
	s.Must(s.HasField(copied, ".binaryData.der", "AAEC"))
	s.Must(s.HasField(copied, ".data.old", "${ns.name}"))

	s.Patch(scenario.ConfigMap(platform, "ca"), "data: {old: null, new: b}")
	s.WaitField(copied, ".data", `{"new":"b"}`)
}

func TestATenantCannotChooseTheSource(t *testing.T) {
	s := scenario.Shared(t)
	refused(s, "db", `resources: [{copy: {kind: Secret, namespace: platform, name: "${ns.labels.which}"}}]`, "spec.resources[0].copy.name", "takes no expressions")
	refused(s, "db", `resources: [{copy: {kind: Secret, namespace: "${ns.name}", name: db}}]`, "spec.resources[0].copy.namespace")
}

func TestSecretDataAppearsNowhereEvenIfAdmissionQuotesIt(t *testing.T) {
	s := scenario.Shared(t)
	const password = "correct-horse-battery"
	platform, name := s.PlainNamespace("platform"), s.Namespace("team")
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: %s}, data: {password: %s}}", platform, encoded(password))
	s.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]
  validations: [{expression: "false", messageExpression: "'weak: ' + string(object.data.password) + ' %[2]s'"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, name, password)
	s.Eventually("the policy is in force", func() error {
		answer, err := s.Admin.Kubectl(s.Context(), "-n", name, "create", "secret", "generic", "probe", "--from-literal=password=x", "--dry-run=server")
		if err == nil {
			return fmt.Errorf("admitted: %s", answer.Stdout)
		}
		return scenario.Contains(answer.Stderr, "weak")
	})

	component := s.Component("db", "resources: [{copy: {kind: Secret, namespace: "+platform+", name: db}}]")

	s.WaitPart(name, component, harness.Failed, "weak: [redacted]")
	s.WaitField(scenario.Component(component), ".status.namespaces.failed", "1")
	seen := []string{
		s.WaitEvent(name, "PartFailed").Message, s.Server.Output(),
		s.Kubectl("get", "namespace/"+name, "component/"+component, "-o", "yaml").Stdout,
	}
	for stream, subject := range map[string]string{harness.WorkStream: "nsonboard.work.", harness.FailureStream: "nsonboard.failure."} {
		s.Eventually("the message is in "+stream, func() error {
			message, err := harness.NATSCLI(s.Context(), s.Server.NATSURL, "stream", "get", stream, "--last-for", subject+component+"."+name)
			seen = append(seen, message.Stdout)
			return err
		})
	}
	for _, text := range seen {
		if strings.Contains(text, password) || strings.Contains(text, encoded(password)) {
			t.Errorf("the password shows in: %s", text)
		}
	}
}

func TestACopyCanHaveItsOwnTypeAndAnnotations(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: root, namespace: %s}, type: kubernetes.io/tls, data: {tls.crt: YQ==, tls.key: Yg==, ca.crt: Yw==}}", platform)
	s.Component("ca", "resources: [{copy: {kind: Secret, namespace: "+platform+", name: root, keys: [ca.crt], type: Opaque, annotations: {for: '${ns.name}'}}}]")
	name := active(s, "team")
	s.Must(s.HasField(scenario.Secret(name, "root"), "['type','data']", `Opaque {"ca.crt":"Yw=="}`))
	s.Must(s.HasField(scenario.Secret(name, "root"), ".metadata.annotations.for", name))
}

func TestCopiesByLabelComeAndGoWithTheirSources(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.Namespace("platform") // it is onboarded itself, and keeps its sources
	source := func(name, value string) {
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s, labels: {share: all}}, data: {value: %s}}", name, platform, value)
	}
	source("first", "a")
	source("settings", "the source's")
	s.Component("shared", configMap("settings", "value: own")+"  when: ns.name != '"+platform+"'\n- copy: {kind: ConfigMap, namespace: "+platform+", selector: {matchLabels: {share: all}}}")
	name := active(s, "team")
	s.Must(s.HasField(scenario.ConfigMap(name, "first"), ".data.value", "a"))
	s.Must(s.HasField(scenario.ConfigMap(name, "settings"), ".data.value", "own"))

	source("first", "b")
	source("later", "c")
	s.WaitField(scenario.ConfigMap(name, "first"), ".data.value", "b")
	s.WaitField(scenario.ConfigMap(name, "later"), ".data.value", "c")

	s.SetLabel(scenario.ConfigMap(platform, "first"), "share", "")
	s.Delete(scenario.ConfigMap(platform, "later"))
	s.WaitGone(scenario.ConfigMap(name, "first"), scenario.ConfigMap(name, "later"))
	s.WaitPhase(name, harness.Active)
	s.WaitPhase(platform, harness.Active)
	s.Must(s.HasField(scenario.ConfigMap(platform, "first"), `.metadata.labels.nsonboard\.dev/component`, ""))
}

func TestASelectorPassesOverWhatKubernetesMade(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.Name("platform")
	component := s.Component("all", fmt.Sprintf("resources: [copy: {kind: Secret, namespace: %[1]s, selector: {}}, copy: {kind: ConfigMap, namespace: %[1]s, selector: {}}]", platform))
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Failed, "SourceMissing", "namespace "+platform+" does not exist")

	s.PlainNamespace("platform")
	for _, namespace := range []string{name, platform} {
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: %s}, data: {ca.crt: a}}", namespace)
	}
	s.Apply(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: token, namespace: %s, annotations: {kubernetes.io/service-account.name: default}}}`, platform)
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: %s}}", platform)
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: ca, namespace: %s}}", platform)

	s.WaitPart(name, component, harness.Active, "2 objects")
	s.Must(s.Absent(scenario.Secret(name, "token")))
}
