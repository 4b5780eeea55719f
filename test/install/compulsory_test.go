package install

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// recipe returns the values on the install page that start with the text.
func recipe(t *testing.T, start string) string {
	t.Helper()
	found := regexp.MustCompile("(?s)```yaml\n(" + start + ".*?)```").FindStringSubmatch(read(t, "docs", "install.md"))
	if found == nil {
		t.Fatalf("install.md has no values that start with %q", start)
	}
	return found[1]
}

// admissionFlags returns the chart's flags that decide which namespaces are onboarded.
func admissionFlags(t *testing.T, values string) []string {
	t.Helper()
	args := find[appsv1.Deployment](t, render(t, values), "Deployment").Spec.Template.Spec.Containers[0].Args
	wanted := regexp.MustCompile("^--(selector|exclude|webhook-failure-policy)=")
	return slices.DeleteFunc(args, func(arg string) bool { return !wanted.MatchString(arg) })
}

// restartWith starts the server again with the flags of other values.
func restartWith(s *scenario.Scenario, values string, optIn labels.Set) {
	s.T.Helper()
	s.Server.Kill()
	serve(s, harness.ServerOptions{Selector: optIn, Args: append(admissionFlags(s.T, values), "--sweep-interval=1s")})
}

func kubectlAs(s *scenario.Scenario, user *harness.User, line string, args ...any) error {
	_, err := user.Kubectl(s.Context(), strings.Fields(fmt.Sprintf(line, args...))...)
	return err
}

func guardrail(namespace string) scenario.Ref {
	return scenario.Ref{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: namespace, Name: "default-deny"}
}

func waitRefusal(s *scenario.Scenario, attempt func() error, text string) {
	s.T.Helper()
	s.Eventually("a refusal", func() error { return scenario.Contains(fmt.Sprint(attempt()), text) })
}

func TestWhichNamespacesAreOnboarded(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	values := recipe(t, "selector:")
	applyRights(s, values)
	restartWith(s, values, nil)
	_, err := applyHook(s, values)
	s.Must(err)
	s.WaitField(scenario.Component("guardrails"), ".status.observedGeneration", "1")
	tenant := s.User("tenant", `[{apiGroups: ["", networking.k8s.io], resources: [namespaces, namespaces/status, networkpolicies, resourcequotas], verbs: ['*']}]`)

	s.Run("compulsory onboarding leaves no way out", func(s *scenario.Scenario) { noWayOut(s, tenant) })
	s.Run("nor does an outage, and excluded namespaces stay writable", func(s *scenario.Scenario) {
		s.Server.Kill()
		s.Refused(kubectlAs(s, tenant, "create namespace kube-later"), "failed calling webhook")
		s.Refused(tenant.Create(s.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "default"}}), "failed calling webhook")
		s.Refused(tenant.Delete(s.Context(), guardrail("plain").Object()), "protected by Component guardrails")
		for _, name := range []string{"kube-system", "nsonboard", "default"} {
			s.SetLabel(scenario.Namespace(name), "written", "yes")
			s.Must(s.Absent(guardrail(name)))
		}
		s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "cert-manager"}})
	})
	s.Run("excluding onboarded namespaces is guarded", func(s *scenario.Scenario) { excludeOnboarded(s, values) })
	s.Run("opting in by a custom selector takes the right to a restricted value", func(s *scenario.Scenario) {
		restartWith(s, "selector: {matchLabels: {tenant: 'yes'}}", labels.Set{"tenant": "yes"})
		s.SetLabel(scenario.Namespace("plain"), "team", "red")
		s.Apply("{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: teams}, spec: {parameters: [{name: team, label: team, restricted: true}], %s}}", settings)
		waitRefusal(s, func() error { return kubectlAs(s, tenant, "label namespace plain tenant=yes --dry-run=server") }, "parameters/team")
		s.Must(kubectlAs(s, tenant, "label namespace plain --overwrite tenant=no %s=true", harness.EnabledLabel))
	})
}

func noWayOut(s *scenario.Scenario, tenant *harness.User) {
	for _, asked := range []metav1.ObjectMeta{
		{Name: "plain"}, {Name: "kube-mine"}, {GenerateName: "default"},
		{GenerateName: "a-", Labels: labels.Set{corev1.LabelMetadataName: "kube-system"}},
		{Name: "opted-out", Labels: labels.Set{harness.EnabledLabel: "false", harness.GateLabel: "open", harness.PhaseLabel: harness.Active}},
	} {
		namespace := &corev1.Namespace{ObjectMeta: asked}
		s.Must(tenant.Create(s.Context(), namespace))
		if gate := namespace.Labels[harness.GateLabel]; gate != "closed" {
			s.T.Errorf("namespace %s has the gate %q", namespace.Name, gate)
		}
		s.WaitObject(guardrail(namespace.Name))
	}
	s.WaitPhase("plain", harness.Active)
	waitRefusal(s, func() error { return tenant.Delete(s.Context(), guardrail("plain").Object(), client.DryRunAll) }, "protected by Component guardrails")
	s.Refused(kubectlAs(s, tenant, "annotate namespace plain %s=*", harness.PausedAnnotation), "may update Components")
	paused := metav1.ObjectMeta{Name: "paused", Annotations: map[string]string{harness.PausedAnnotation: "*"}}
	s.Refused(tenant.Create(s.Context(), &corev1.Namespace{ObjectMeta: paused}), "may update Components")

	unchanged := s.Unchanged(guardrail("plain"))
	s.Must(kubectlAs(s, tenant, "label namespace plain --overwrite %s=false %s-", harness.EnabledLabel, corev1.LabelMetadataName))
	s.Must(kubectlAs(s, tenant, `patch namespace plain --subresource=status --type=merge -p {"metadata":{"labels":{%q:"Removing"}}}`, harness.PhaseLabel))
	s.WaitPhase("plain", harness.Active)
	s.Consistently("the guardrail to stay", unchanged)
}

func excludeOnboarded(s *scenario.Scenario, values string) {
	restartWith(s, values, nil)
	var guardrails []scenario.Ref
	for i := range 11 {
		guardrails = append(guardrails, guardrail(s.WaitPhase(s.PlainNamespace(fmt.Sprint("infra-", i)), harness.Active).Name))
	}
	unchanged := s.Unchanged(guardrails...)

	values = strings.Replace(values, "exclude: [", "exclude: ['infra-*', ", 1)
	restartWith(s, values, nil)

	s.WaitField(scenario.Component("guardrails"), `.status.conditions[?(@.type=="RemovalsHeld")].status`, "True")
	s.Must(unchanged())
	_, err := s.Admin.Nsonboard(s.Context(), "approve", "guardrails")
	s.Must(err)
	s.WaitGone(guardrails...)

	// With Fail the webhook is not called for an excluded namespace, and so cannot warn.
	restartWith(s, strings.Replace(values, "failurePolicy: Fail", "failurePolicy: Ignore", 1), nil)
	var warnings strings.Builder
	config := rest.CopyConfig(s.Admin.Config)
	config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
	warned, err := client.New(config, client.Options{})
	s.Must(err)
	labelled := s.NewNamespace("infra-new")
	s.Must(errors.Join(warned.Create(s.Context(), labelled), scenario.Contains(warnings.String(), "never onboarded", "infra-*")))
	_, err = s.Admin.Nsonboard(s.Context(), "status", labelled.Name, "--wait")
	s.Refused(err, "the server excludes", "infra-*")
}
