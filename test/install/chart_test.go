package install

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func everything(t *testing.T) string {
	t.Helper()
	return read(t, "test", "install", "testdata", "everything.yaml")
}

func TestChartLints(t *testing.T) {
	for _, values := range []string{"", everything(t)} {
		_, err := helm(t, os.DevNull, values, "lint", "--strict", chartDir)
		must(t, err)
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	for values, want := range map[string]string{
		"replicas: 2":                                            "replicas above 1 need an external NATS",
		"nats: {auth: {secretName: a}}":                          "Set nats.url",
		"nats: {streamReplicas: 3}":                              "Set nats.url",
		"replicaCount: 2":                                        "replicaCount",
		"nats: {tls: {secretName: a}}":                           "secretName",
		"webhook: {failurePolicy: fail}":                         "failurePolicy",
		"webhook: {port: 8080}":                                  "port",
		"selector: {matchExpressions: [{key: a, operator: In}]}": "need values",
		"selector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}": "take none",
		"image: {repository: 'r.example.com:5000/nsonboard:0.1.0'}":               "image.tag",
		"exclude: ['Kube-[']":                             "exclude",
		"rbac: {lookups: [{resource: secrets, name: a}]}": "resource",
		"ports: {nats: null}":                             "must all be set",
		"{exclude: null, ports: null, flowSchema: null}":  "--reset-then-reuse-values",
		"sweepInterval: 0s":                               "sweepInterval",
		"sweepInterval: soon":                             "sweepInterval",
		"components: {Not_A_Label: {}}":                   "Not_A_Label",
		"selector: {tenant: 'true'}":                      "tenant",
		"rbac: {impersonate: [{name: a}]}":                "namespace",
		"rbac: {extraRules: [{resources: [pods]}]}":       "verbs",
		"certificate: {issuerRef: {kind: ClusterIssuer}}": "name",
	} {
		if result, err := template(t, values); err == nil || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: got %v, want an error with %q", values, err, want)
		}
	}
}

func TestInstallWithoutCertManagerSaysSo(t *testing.T) {
	s := scenario.Shared(t)
	// Its own CRD is there already, and Helm would complain of that only after rendering.
	_, err := helm(t, s.Admin.Kubeconfig, "", "install", "nsonboard", chartDir, "-n", s.Name("home"), "--create-namespace")
	s.Refused(err, "nsonboard needs cert-manager", "Install cert-manager first")

	// Argo CD renders with the cluster's kinds.
	_, err = template(t, "", "--api-versions", "apps/v1/Deployment")
	s.Refused(err, "nsonboard needs cert-manager")
	render(t, "", "--api-versions", "apps/v1/Deployment", "--api-versions", "cert-manager.io/v1")
}

func TestAPIServerAcceptsEveryObjectAndEveryPodIsRestricted(t *testing.T) {
	s := scenario.Shared(t)
	home := s.PlainNamespace("home")
	s.SetLabel(scenario.Namespace(home), "pod-security.kubernetes.io/enforce", "restricted")
	s.WaitObject(scenario.ServiceAccount(home, "default"))
	for _, values := range []string{"", everything(t)} {
		for _, object := range render(t, values, "-n", home) {
			if group := object.GroupVersionKind().Group; group == "cert-manager.io" || group == "monitoring.coreos.com" {
				continue
			}
			if spec, found, _ := unstructured.NestedMap(object.Object, "spec", "template", "spec"); found {
				delete(spec, "serviceAccountName")
				pod := scenario.Ref{APIVersion: "v1", Kind: "Pod", Namespace: home, Name: object.GetName()}.Object()
				pod.Object["spec"] = spec
				s.Must(s.Admin.Create(s.Context(), pod, client.DryRunAll))
			}
			// A new name, as the shared server has registered some of these.
			if object.GetKind() != "CustomResourceDefinition" {
				object.SetName(s.Name(object.GetName()))
				s.Must(s.Admin.Create(s.Context(), object, client.DryRunAll, client.FieldValidation("Strict")))
			}
		}
	}
}

func TestValuesReachThePod(t *testing.T) {
	objects := render(t, everything(t))
	for _, object := range objects {
		if object.GetLabels()["team"] != "platform" {
			t.Errorf("%s %s lacks the common label", object.GetKind(), object.GetName())
		}
	}
	pod := find[appsv1.Deployment](t, objects, "Deployment").Spec.Template
	for key, value := range find[corev1.Service](t, objects, "Service").Spec.Selector {
		if pod.Labels[key] != value {
			t.Errorf("the Service selects %s=%s, and the pod has %q", key, value, pod.Labels[key])
		}
	}
	container := pod.Spec.Containers[0]
	if container.Image != "registry.example.com/nsonboard:20260101" {
		t.Errorf("the image is %s", container.Image)
	}
	for _, arg := range []string{
		"--webhook-listen=:10250", "--webhook-failure-policy=Fail", "--selector=example.com/tenant=true", "--exclude=kube-*,infra-?",
		"--nats-url=tls://a.example.com:4222,tls://b.example.com:4222", "--nats-replicas=3", "--nats-nkey=/etc/nsonboard/nats/nkey",
	} {
		if !slices.Contains(container.Args, arg) {
			t.Errorf("no %s in %v", arg, container.Args)
		}
	}
	text, err := yaml.Marshal(pod)
	must(t, err)
	must(t, scenario.Contains(string(text), "pool: system", "key: system", "system-cluster-critical", "name: pull", "GOMEMLIMIT",
		"podAntiAffinity", "topology.kubernetes.io/zone", "example.com/note: 'a: b'", `tier: "1"`, "key: user.nk"))

	digest := "sha256:" + strings.Repeat("a", 64)
	pinned := find[appsv1.Deployment](t, render(t, "image: {tag: ignored, digest: '"+digest+"'}"), "Deployment")
	if image := pinned.Spec.Template.Spec.Containers[0].Image; image != "localhost/nsonboard@"+digest {
		t.Errorf("the image is %s", image)
	}
}

func TestServerKnowsEveryFlagOfTheChart(t *testing.T) {
	s := scenario.Shared(t)
	for _, values := range []string{
		"", everything(t),
		"nats: {url: a, auth: {type: creds, secretName: a}}", "nats: {url: a, auth: {type: token, secretName: a}}",
	} {
		args := find[appsv1.Deployment](t, render(t, values), "Deployment").Spec.Template.Spec.Containers[0].Args
		_, err := s.Admin.Nsonboard(s.Context(), append(args, "--help")...)
		s.Must(err)
	}
}

func TestDefaultRightsAreNarrow(t *testing.T) {
	for values, wantBindable := range map[string][]string{"": {"view", "edit"}, "rbac: {bindableClusterRoles: []}": nil} {
		var bindable []string
		for _, object := range render(t, values).only("ClusterRole", "Role") {
			for _, rule := range decode[rbacv1.ClusterRole](t, object).Rules {
				for _, word := range slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs) {
					if slices.Contains([]string{"*", "escalate", "impersonate", "secrets", "clusterrolebindings"}, word) &&
						(word != "clusterrolebindings" || !slices.Equal(rule.ResourceNames, []string{"nsonboard-uninstall"})) {
						t.Errorf("%s %s grants %s", object.GetKind(), object.GetName(), word)
					}
				}
				if slices.Contains(rule.Verbs, "bind") && len(rule.ResourceNames) == 0 {
					t.Errorf("with the values %q it may bind any role", values)
				} else if slices.Contains(rule.Verbs, "bind") {
					bindable = append(bindable, rule.ResourceNames...)
				}
			}
		}
		if !slices.Equal(bindable, wantBindable) {
			t.Errorf("with the values %q it may bind %v", values, bindable)
		}
	}
}

func TestHostNetworkAndItsPorts(t *testing.T) {
	deployment := find[appsv1.Deployment](t, render(t, "{hostNetwork: true, ports: {metrics: 9180, health: 9181, nats: 9182}}"), "Deployment")
	pod := deployment.Spec.Template.Spec

	must(t, scenario.Contains(fmt.Sprint(pod.HostNetwork, " ", pod.DNSPolicy, " surge ", deployment.Spec.Strategy.RollingUpdate.MaxSurge, pod.Containers[0].Args, pod.Containers[0].Ports),
		"true ClusterFirstWithHostNet surge 0", "--metrics-listen=:9180", "--health-listen=:9181", "--nats-listen=127.0.0.1:9182", "metrics 0 9180", "health 0 9181"))
}
