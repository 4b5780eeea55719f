package operate

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/charts"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var (
	validating  = scenario.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration", Name: "nsonboard"}
	certificate = scenario.Ref{APIVersion: "cert-manager.io/v1", Kind: "Certificate", Namespace: "nsonboard", Name: "nsonboard"}
)

// diagnoses waits until doctor has the exit code and the texts, since the API server and nsonboard take a moment over each change.
func diagnoses(s *scenario.Scenario, code int, texts ...string) (result harness.Result) {
	s.T.Helper()
	s.Eventually("doctor", func() error {
		if result = nsonboard(s, "doctor"); result.ExitCode != code {
			return fmt.Errorf("exit code %d:\n%s%s", result.ExitCode, result.Stdout, result.Stderr)
		}
		return scenario.Contains(result.Stdout, texts...)
	})
	return result
}

func TestDoctorFindsWhatIsAway(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{NoStart: true})
	golden(t, "doctor/nothing", nsonboard(s, "doctor"))
	exits(t, nsonboard(s, "status"), 2, "no Component CRD")
	s.Must(s.Server.Start(s.Context()))
	fleet(s, 1)
	golden(t, "doctor/healthy", nsonboard(s, "doctor"))
	exits(t, nsonboard(s, "doctor", "-o", "json"), 0, `"verdict": "ok"`)

	s.NATS.Kill()
	diagnoses(s, 1, "fail     NATS: no work can be queued for config", "Fix: See that NATS runs")
	s.Must(s.NATS.Start(s.Context()))
	diagnoses(s, 0, "ok       NATS")

	s.Kubectl("patch", "crd", "components.nsonboard.dev", "--type=json", "-p",
		`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/resources/items/properties/adopt"}]`)
	s.Delete(scenario.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingAdmissionPolicyBinding", Name: "nsonboard"})
	s.Server.Kill()
	golden(t, "doctor/broken", diagnoses(s, 1, "connection refused"))

	s.Server.Command.Args = append(s.Server.Command.Args, "--leader-elect")
	s.Must(s.Server.Start(s.Context()))
	diagnoses(s, 0, " leads\n")
	authority := must(harness.NewAuthority())
	s.Kubectl("patch", "validatingwebhookconfiguration", "nsonboard", "--type=json", "-p",
		fmt.Sprintf(`[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": %q}]`, base64.StdEncoding.EncodeToString(authority.PEM)))
	diagnoses(s, 1, "x509", "caBundle does not vouch")
	s.Server.Kill()
	diagnoses(s, 1, "no replica renews the Lease")
}

func TestDoctorWarnsOfAServerOfAnotherRelease(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	ours := s.Server.Command.Path
	// The other release is this program with another number in the Chart.yaml that it holds.
	version := charts.Version()
	other := "9" + version[1:]
	s.Server.Command.Path = filepath.Join(t.TempDir(), "nsonboard")
	s.Must(os.WriteFile(s.Server.Command.Path, bytes.Replace(must(os.ReadFile(ours)), []byte("&version "+version), []byte("&version "+other), 1), 0o755))
	s.Must(s.Server.Start(s.Context()))
	diagnoses(s, 0, "warn     Version: the command is "+version+", and the server "+other)

	s.Server.Command.Path = ours
	s.Must(s.Server.Restart(s.Context()))
	diagnoses(s, 0, "ok       Version")
}

// No pod runs here, so the test makes the objects of an installation by the chart, and writes their statuses.
func TestDoctorOnAnInstallationByTheChart(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	fleet(s, 1)
	s.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: nsonboard, namespace: nsonboard, labels: {app.kubernetes.io/name: nsonboard}},
		spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {serviceAccountName: nsonboard, containers: [{name: a, image: a}]}}}}`)
	s.SetAnnotation(validating, "cert-manager.io/inject-ca-from", "nsonboard/nsonboard")
	s.Component("registry", "serviceAccountRef: {namespace: nsonboard, name: copier}\nresources: [copy: {kind: Secret, namespace: platform, name: registry}]")
	waitCondition(s, s.Name("registry"), "Ready", "MissingRights")
	golden(t, "doctor/rights", nsonboard(s, "doctor"))
	exits(t, plan(s, "config", settings("v2")), 2, "fail with MissingRights", "rights of ServiceAccount nsonboard/nsonboard")

	s.Kubectl("patch", "-n", "nsonboard", "deployment/nsonboard", "--subresource=status", "--type=merge", "-p", `{"status": {"replicas": 1, "readyReplicas": 1}}`)
	s.Grant("system:serviceaccount:nsonboard:nsonboard", `[{apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: ['*']}]`)
	s.Grant("system:serviceaccount:nsonboard:copier", `[{apiGroups: [""], resources: [secrets], verbs: ['*']}]`)
	diagnoses(s, 1, "source Secret platform/registry does not exist")
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: platform}}")
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: platform}}")
	s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: certificates.cert-manager.io},
		spec: {group: cert-manager.io, scope: Namespaced, names: {kind: Certificate, plural: certificates},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	diagnoses(s, 1, "Certificate: nsonboard/nsonboard does not exist")
	s.Apply("{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: nsonboard, namespace: nsonboard}, spec: {secretName: tls, issuerRef: {name: ca}}}")

	in := func(d time.Duration) string { return time.Now().Add(d).UTC().Format(time.RFC3339) }
	for _, c := range []struct {
		ready           string
		renewal, expiry time.Duration
		code            int
		want            string
	}{
		{"False", time.Hour, 2 * time.Hour, 1, "is not ready: the issuer is away"},
		{"True", -2 * time.Hour, -time.Hour, 1, "expired at"},
		{"True", -time.Hour, time.Hour, 0, "warn     Certificate: nsonboard/nsonboard was due for renewal"},
		{"True", time.Hour, 2 * time.Hour, 0, "is ready, and valid until"},
	} {
		s.Patch(certificate, "status: {renewalTime: %q, notAfter: %q, conditions: [{type: Ready, status: %q, message: the issuer is away}]}", in(c.renewal), in(c.expiry), c.ready)
		diagnoses(s, c.code, c.want)
	}
	exits(t, plan(s, "config", settings("v2")), 1, "1 to change")

	outside := s.Component("outside", "external: true")
	s.WaitPart(s.Name("team-00"), outside, harness.Pending, "WaitingForSubscriber")
	diagnoses(s, 0, "NATS is embedded, so a subscriber in another pod cannot reach it")
	s.Kubectl("patch", "namespace", s.Name("team-00"), "--subresource=status", "-p",
		fmt.Sprintf(`{"status": {"conditions": [{"type": "nsonboard.dev/%s", "lastTransitionTime": %q}]}}`, outside, in(-time.Minute)))
	diagnoses(s, 1, "no subscriber has answered for team-00")

	reader := s.User("reader", "[{apiGroups: [nsonboard.dev], resources: [components], verbs: [list]}]")
	exits(t, run(t, harness.Command{Args: []string{"doctor"}, Env: reader.Env()}), 0, "unknown  Registration", "someone who has that right")
}
