package install

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
	"github.com/nsonboard/nsonboard/webhook"
)

const serviceURL = "https://nsonboard.nsonboard.svc"

var serviceReference = regexp.MustCompile(`"service":\{"name":"(\w+)","namespace":"(\w+)","path":"([^"]+)"\}`)

// stored returns the object as the API server would keep it, with a Service written as its URL and no metadata.
func stored(s *scenario.Scenario, object client.Object) string {
	s.T.Helper()
	text, err := json.Marshal(object)
	s.Must(err)
	var plain unstructured.Unstructured
	s.Must(plain.UnmarshalJSON(serviceReference.ReplaceAll(text, []byte(`"url":"https://$1.$2.svc$3"`))))
	plain.SetName(s.Name(plain.GetName()))
	s.Must(s.Admin.Create(s.Context(), &plain, client.DryRunAll))
	delete(plain.Object, "metadata")
	text, err = json.MarshalIndent(plain.Object, "", "  ")
	s.Must(err)
	return string(text)
}

func TestChartRegistersWhatInstallDoes(t *testing.T) {
	_, flags, err := harness.MutatingPolicies(t.Context())
	must(t, err)
	s := scenario.Private(t, harness.StackOptions{ControlPlane: harness.ControlPlaneOptions{APIServerArgs: flags}, NoStart: true})
	for _, c := range []struct {
		values, selector string
		exclude          []string
		failClosed       bool
	}{
		{values: ""},
		{values: "selector: {matchLabels: {}}"},
		{values: "webhook: {failurePolicy: Fail}", failClosed: true},
		{values: "selector: {matchExpressions: [{key: tier, operator: In, values: [a]}]}", selector: "tier=a"},
		{
			values:   "{exclude: [], selector: {matchExpressions: [{key: a, operator: NotIn, values: [b, c]}, {key: d, operator: DoesNotExist}]}}",
			selector: "a notin (b,c),!d", exclude: []string{},
		},
		{
			values:   "{exclude: ['*-system', 'ci-?'], webhook: {failurePolicy: Fail}, selector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: Exists}]}}",
			selector: "kubernetes.io/metadata.name", exclude: []string{"*-system", "ci-?"}, failClosed: true,
		},
	} {
		selector, err := nsmeta.NewSelector(c.selector, "nsonboard")
		s.Must(err)
		if c.exclude != nil {
			selector, err = selector.Excluding(c.exclude)
			s.Must(err)
		}
		options := webhook.Options{Selector: selector, FailClosed: c.failClosed}
		want := webhook.Registration(options, serviceURL, nil)
		var args []string
		if s.StampsByPolicy() {
			mapping, err := s.Admin.RESTMapper().RESTMapping(schema.GroupKind{Group: admissionv1.GroupName, Kind: "MutatingAdmissionPolicy"})
			s.Must(err)
			want = append(want, webhook.MutatingPolicies(options, mapping.Resource.Version)...)
			args = []string{"--api-versions", mapping.Resource.GroupVersion().String() + "/MutatingAdmissionPolicy"}
		}
		var got rendered
		for _, object := range render(t, c.values, args...) {
			if object.GroupVersionKind().Group == admissionv1.GroupName {
				got = append(got, object)
			}
		}
		if len(got) != len(want) {
			t.Fatalf("the chart has %d admission objects, and --install %d", len(got), len(want))
		}
		for _, object := range want {
			kind := object.GetObjectKind().GroupVersionKind().Kind
			same := got.only(kind)
			at := slices.IndexFunc(same, func(o *unstructured.Unstructured) bool { return o.GetName() == object.GetName() })
			if at < 0 {
				t.Fatalf("the chart has no %s %s", kind, object.GetName())
			}
			const aks = "admissions.enforcer/disabled"
			if strings.HasSuffix(kind, "WebhookConfiguration") && same[at].GetAnnotations()[aks]+object.GetAnnotations()[aks] != "truetrue" {
				t.Errorf("the %s %s lacks the annotation %s", kind, object.GetName(), aks)
			}
			if chart, install := same[at].GetAnnotations()[nsmeta.AnnotationExclude], object.GetAnnotations()[nsmeta.AnnotationExclude]; chart != install {
				t.Errorf("the chart excludes %q, and --install %q", chart, install)
			}
			if chart, install := stored(s, same[at]), stored(s, object); chart != install {
				t.Errorf("with the values %q, the chart (-) and package webhook (+) differ in the %s:\n%s",
					c.values, kind, diff.Diff(strings.Split(chart, "\n"), strings.Split(install, "\n")))
			}
		}
	}
	s.Run("its policies are harmless without the CRD", harmlessWithoutCRD)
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
