package install

import (
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// What admission does with a tenant's new namespace.
const (
	ignored     = "ignored"
	stamped     = "stamped and gated"
	needsServer = "failed calling webhook"
	needsRight  = "parameters/team"
)

var admissionCases = []struct {
	values string
	// optIn holds labels that the selector matches.
	optIn labels.Set
	// creates maps a new namespace's name and labels to the outcome.
	creates map[string]string
	// optsIn says which labels bring the namespace red, with its restricted value, into the Component.
	optsIn map[string]bool
}{{
	values: "selector: {matchLabels: {}}",
	creates: map[string]string{
		"a nsonboard.dev/enabled=True": stamped, "a nsonboard.dev/enabled=false": ignored, "a": ignored,
		"kube-a nsonboard.dev/enabled=true": ignored, "a team=red": needsRight,
	},
	optsIn: map[string]bool{"nsonboard.dev/enabled=true": true, "nsonboard.dev/enabled=false": false},
}, {
	values: `{exclude: [], selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: Exists},
		{key: d, operator: NotIn, values: [e, f]}, {key: g, operator: DoesNotExist}]}}`,
	optIn:   labels.Set{"a": "b", "c": ""},
	creates: map[string]string{"kube-a a=b,c=": stamped, "a a=b": ignored, "a nsonboard.dev/enabled=true": ignored},
	optsIn: map[string]bool{
		"a=b c=": true, "a=b c= d=x": true, "a=x c=": false, "a=b": false, "a=b c= d=f": false, "a=b c= g=": false,
	},
}, {
	values: `{exclude: ['*-system', 'ci-?'], webhook: {failurePolicy: Fail},
		selector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: Exists}]}}`,
	creates: map[string]string{"a": needsServer, "ci-12": needsServer, "ci-1": ignored, "a-system": ignored},
}}

func TestAdmissionHoldsWithNoServer(t *testing.T) {
	_, flags, err := harness.MutatingPolicies(t.Context())
	must(t, err)
	s := scenario.Private(t, harness.StackOptions{
		ControlPlane: harness.ControlPlaneOptions{APIServerArgs: flags}, EmbeddedNATS: true, NoStart: true,
	})
	s.Run("the chart's policies are harmless without the CRD", harmlessWithoutCRD)

	applyRights(s, "")
	s.Apply(`{apiVersion: nsonboard.dev/v1alpha1, kind: Component,
		metadata: {name: teams},
		spec: {holdPods: true, parameters: [{name: team, label: team, restricted: true}], %s}}`, settings)
	tenant := s.User("tenant", `[{apiGroups: [""], resources: [namespaces], verbs: [create, get, patch]}]`)
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: red, labels: {team: red}}}")

	s.Run("as the chart registers it", func(s *scenario.Scenario) {
		for _, c := range admissionCases {
			applyAdmission(s, c.values)
			waitOutcomes(s, tenant, c.creates, c.optsIn)
		}
	})
	// A webhook cannot have both a Service and a URL.
	s.Kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all")
	s.Run("as serve registers it", func(s *scenario.Scenario) {
		for _, c := range admissionCases {
			restartWith(s, c.values, c.optIn)
			s.Server.Kill()
			waitOutcomes(s, tenant, c.creates, c.optsIn)
		}
	})
}

func waitOutcomes(s *scenario.Scenario, tenant *harness.User, creates map[string]string, optsIn map[string]bool) {
	for namespace, want := range creates {
		if want == stamped && !s.StampsByPolicy() {
			want = ignored
		}
		s.Eventually("the namespace "+namespace, func() error {
			return scenario.Contains(tryCreate(s, tenant, namespace), want)
		})
	}
	for set, comesIn := range optsIn {
		s.Eventually("the labels "+set, func() error {
			err := kubectlAs(s, tenant, "label namespace red --dry-run=server %s", set)
			if comesIn {
				return scenario.Contains(fmt.Sprint(err), needsRight)
			}
			return err
		})
	}
}

// applyAdmission applies the chart's webhook configurations and policies. Their Service does not exist.
func applyAdmission(s *scenario.Scenario, values string) {
	var args []string
	if s.StampsByPolicy() {
		kind := schema.GroupKind{Group: admissionv1.GroupName, Kind: "MutatingAdmissionPolicy"}
		mapping, err := s.Admin.RESTMapper().RESTMapping(kind)
		s.Must(err)
		args = []string{"--api-versions", mapping.Resource.GroupVersion().String() + "/" + kind.Kind}
	}
	for _, object := range render(s.T, values, args...) {
		if object.GroupVersionKind().Group != admissionv1.GroupName {
			continue
		}
		const aks = "admissions.enforcer/disabled"
		if strings.HasSuffix(object.GetKind(), "WebhookConfiguration") && object.GetAnnotations()[aks] != "true" {
			s.T.Errorf("the %s %s lacks the annotation %s", object.GetKind(), object.GetName(), aks)
		}
		s.Must(s.Admin.ApplyObject(s.Context(), object))
	}
}

// tryCreate returns the outcome of a dry run for a name and labels, or its error.
func tryCreate(s *scenario.Scenario, as *harness.User, nameAndLabels string) string {
	name, text, _ := strings.Cut(nameAndLabels, " ")
	set, err := labels.ConvertSelectorToLabelsMap(text)
	s.Must(err)
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set}}
	if err := as.Create(s.Context(), ns, client.DryRunAll); err != nil {
		return err.Error()
	}
	switch marks := ns.Labels[harness.PhaseLabel] + "/" + ns.Labels[harness.GateLabel]; marks {
	case "/":
		return ignored
	case "Pending/closed":
		return stamped
	default:
		return marks
	}
}

func harmlessWithoutCRD(s *scenario.Scenario) {
	for _, object := range render(s.T, "").only("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding") {
		s.Must(s.Admin.ApplyObject(s.Context(), object))
	}
	// The API server has loaded the policies once a later one is in force.
	s.Deny(scenario.ConfigMap("default", "later"), "loaded")
	protected := scenario.ConfigMap(s.Namespace("team"), "protected")
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: protected, namespace: %s, labels: {nsonboard.dev/protected: 'true'}}}", protected.Namespace)
	s.Delete(protected)
	s.WaitGone(protected)
}

func TestServerAndWebhookGetTheSameSelector(t *testing.T) {
	objects := render(t, `selector:
  matchLabels: {example.com/tenant: "true", empty: ""}
  matchExpressions:
    - {key: tier, operator: In, values: [a, b]}
    - {key: env, operator: NotIn, values: [test]}
    - {key: owner, operator: Exists}
    - {key: retired, operator: DoesNotExist}`)
	want, err := metav1.LabelSelectorAsSelector(
		find[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration").Webhooks[0].ObjectSelector)
	must(t, err)
	var flag string
	for _, arg := range find[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec.Containers[0].Args {
		if value, found := strings.CutPrefix(arg, "--selector="); found {
			flag = value
		}
	}
	got, err := labels.Parse(flag)
	must(t, err)
	if got.String() != want.String() || want.Empty() {
		t.Errorf("the server selects %q, and the webhook %q", got, want)
	}
}
