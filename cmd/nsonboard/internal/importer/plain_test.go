package importer_test

import (
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer"
)

func plain(t *testing.T, documents ...string) imported {
	t.Helper()
	return importText(t, "---\n"+strings.Join(documents, "\n---\n"), importer.Options{Name: "tenant"})
}

func TestTheNamespacesNameBecomesAnExpression(t *testing.T) {
	for _, c := range []struct{ namespace, spec, want string }{
		{"web", "[web, web-admins, db.web.svc, web web, cobweb, webs, web_1, '${web}', $web]", "[shop-prod, shop-prod-admins, db.shop-prod.svc, shop-prod shop-prod, cobweb, webs, web_1, '${web}', $web]"},
		{"a-b", "[a-b, a-a-b, a-bc, a-b-a-b]", "[shop-prod, a-shop-prod, a-bc, shop-prod-shop-prod]"},
		{"web", "{web: x, image: example.com/web, apiGroups: [web.example.com], namespaces: [web, web-ci]}", "{web: x, image: example.com/web, apiGroups: [web.example.com], namespaces: [shop-prod, web-ci]}"},
		{"web", "{ports: [{name: web, targetPort: web}], probe: {port: web}, backend: {name: web, port: {name: web}}}",
			"{ports: [{name: web, targetPort: web}], probe: {port: web}, backend: {name: shop-prod, port: {name: web}}}"},
		{"default", "{a: default-deny, b: default, namespace: default, c: db.default.svc, d: 'system:serviceaccount:default:default'}",
			"{a: default-deny, b: default, namespace: shop-prod, c: db.shop-prod.svc, d: 'system:serviceaccount:shop-prod:default'}"},
	} {
		plain(t, "{apiVersion: example.com/v1, kind: Thing, metadata: {name: t, namespace: "+c.namespace+"}, spec: "+c.spec+"}").
			renders("[{apiVersion: example.com/v1, kind: Thing, metadata: {name: t, namespace: shop-prod}, spec: " + c.want + "}]")
	}
}

func TestAChartsOutput(t *testing.T) {
	result := plain(t,
		"{apiVersion: v1, kind: Namespace, metadata: {name: web, labels: {tier: gold, nsonboard.dev/enabled: 'true'}}}",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: web}, imagePullSecrets: [{name: pull}]}",
		"{apiVersion: v1, kind: Service, metadata: {name: s, labels: {app.kubernetes.io/managed-by: Helm}}, spec: {clusterIP: None, ports: [{port: 80, nodePort: 30080, typo: 1}]}}",
		"{apiVersion: v1, kind: Pod, metadata: {name: check, annotations: {helm.sh/hook: test}}}",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: d}, spec: {replicas: 1, paused: true}}",
		"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: d}, spec: {scaleTargetRef: {kind: Deployment, name: d}}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: platform}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}")
	result.renders(`
- {apiVersion: v1, kind: Namespace, metadata: {name: shop-prod, labels: {tier: gold}}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop-prod}, imagePullSecrets: [{name: pull}]}
- {apiVersion: v1, kind: Service, metadata: {name: s, namespace: shop-prod}, spec: {clusterIP: None, ports: [{port: 80}]}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: d, namespace: shop-prod}, spec: {paused: true}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: d, namespace: shop-prod}, spec: {scaleTargetRef: {kind: Deployment, name: d}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: shop-prod, namespace: platform}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}`)
	result.notes("ServiceAccount default: every namespace has its own", "nodePort is left out", "typo is left out", "Pod check", "left to its autoscaler",
		"ClusterRole reader: it is outside the namespace", "ConfigMap web: web is taken for the namespace's name in metadata.name")
}

func TestASharedObjectThatNamesTheNamespaceGetsAWarning(t *testing.T) {
	plain(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: web}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: readers}, subjects: [{kind: ServiceAccount, name: a, namespace: web}]}").
		notes("ClusterRoleBinding readers: all namespaces would share it", "differ in subjects[0].namespace")
}

func TestASecretsValuesAreNeverPrinted(t *testing.T) {
	result := plain(t, "{apiVersion: v1, kind: Namespace, metadata: {name: web}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: web-db, namespace: web, labels: {of: web}, annotations: {backup: hunter2}}, stringData: {password: hunter2}}",
		"{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, metadata: {name: token, namespace: web, annotations: {kubernetes.io/service-account.name: ci}}, data: {token: hunter22}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: far, namespace: other}, stringData: {password: hunter2}}")
	if all := result.output + strings.Join(append(result.Remarks, result.Refusals...), "\n"); strings.Contains(all, "hunter2") {
		t.Errorf("the value is in:\n%s", all)
	}
	contains(t, strings.Join(result.Refusals, "\n"), "stdin:8: Secret far: not imported")
	result.notes("a copy of web/web-db")
	result.Refusals = nil
	result.gives("shop-prod/shop-prod-db shop-prod/token ci-dev/ci-dev-db ci-dev/token bare/bare-db bare/token")
}

func TestAnObjectThatRenderWouldRefuseIsNamed(t *testing.T) {
	result := plain(t,
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: huge}, data: {a: "+strings.Repeat("x", 1<<20)+"}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {generateName: c-}}",
		"{apiVersion: apps/v1, kind: Deploymnet, metadata: {name: typo}}")
	contains(t, strings.Join(result.Refusals, "\n"), "stdin:2: ConfigMap huge: not imported: the object is larger", "stdin:4: ConfigMap: not imported", "no kind Deploymnet")
}
