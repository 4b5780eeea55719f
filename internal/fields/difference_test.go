package fields

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// The objects here have no managedFields, as old ones may not. test/operate has those of a real API server.
func TestDifferenceOfAnObjectWithNoManagers(t *testing.T) {
	const policy, limits = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nspec: ", "apiVersion: v1\nkind: LimitRange\nspec: "
	const settings, pod, binding = "apiVersion: v1\nkind: ConfigMap\ndata: ", "apiVersion: v1\nkind: Pod\nspec: ", "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nroleRef: "
	for _, c := range []struct{ kind, manifest, stored, paths, added string }{
		{policy, "{podSelector: {}}", "{podSelector: {}, policyTypes: [Ingress]}", "", ""},
		{policy, "{podSelector: {}}", "{podSelector: {}, ingress: [{}]}", "", "spec.ingress"},
		{policy, "{podSelector: {}}", "{podSelector: {matchLabels: {type: a}}}", "spec.podSelector.matchLabels", ""},
		{policy, "{ingress: []}", "{ingress: [{}]}", "spec.ingress[0]", ""},
		{policy, "{ingress: [{ports: [{port: 80}]}]}", "{ingress: [{}, {ports: [{port: 80, protocol: TCP}]}]}", "spec.ingress[0]", ""},
		{policy, "{ingress: [{from: [{podSelector: {}}]}]}", "{ingress: [{from: [{podSelector: {}, namespaceSelector: {}}]}]}", "spec.ingress[0].from[0].namespaceSelector", ""},
		{policy, "{ingress: [{ports: [{port: 80}]}]}", "{ingress: [{ports: [{port: 80, protocol: UDP}]}]}", "spec.ingress[0].ports[0].protocol", ""},
		{policy, "{ingress: [{from: [{podSelector: {}, namespaceSelector: {}}]}]}", "{ingress: [{from: [{namespaceSelector: {}}]}]}", "spec.ingress[0].from[0].podSelector", ""},
		{policy, "{ingress: [{ports: [{port: 1}, {port: 2}]}]}", "{ingress: [{ports: [{port: 2}, {port: 1}]}]}", "spec.ingress[0].ports", ""},
		{limits, "{limits: [{type: Container, max: {cpu: 1000m}}]}", "{limits: [{type: Container, max: {cpu: '1'}, default: {cpu: '1'}, defaultRequest: {cpu: '1'}}]}", "", ""},
		{limits, "{limits: [{type: Container, max: {cpu: 1}}]}", "{limits: [{type: Container, max: {cpu: '1'}, default: {cpu: '1'}, defaultRequest: {cpu: 5m}}]}", "spec.limits[0].defaultRequest.cpu", ""},

		{settings, "{same: '', type: '', lost: ''}", "{same: '', type: a}", "data.lost data.type", ""},
		{pod, "{containers: [{name: a, env: [{name: A, value: ''}, {name: B, value: ''}]}]}", "{containers: [{name: a, env: [{name: A}, {name: B, value: b}]}]}", "spec.containers[0].env[1].value", ""},
		{pod, "{containers: [{name: a, ports: [{name: p, containerPort: 1, hostPort: 0}]}]}", "{containers: [{name: a, ports: [{name: p, containerPort: 1, hostPort: 80}]}]}", "spec.containers[0].ports[0].hostPort", ""},
		{pod, "{dnsPolicy: '', hostPID: false}", "{dnsPolicy: ClusterFirst}", "", ""},
		{binding, "{apiGroup: '', name: view}", "{apiGroup: rbac.authorization.k8s.io, name: view}", "", ""},
	} {
		manifest, stored := &unstructured.Unstructured{}, &unstructured.Unstructured{}
		for object, spec := range map[*unstructured.Unstructured]string{manifest: c.manifest, stored: c.stored} {
			if err := yaml.Unmarshal([]byte(c.kind+spec), object); err != nil {
				t.Fatal(err)
			}
		}
		managed, err := Read(stored, manifest)
		if err != nil {
			t.Fatal(err)
		}
		got := managed.Difference(false)
		if paths, added := strings.Join(got.Paths, " "), strings.Join(slices.Sorted(maps.Keys(managed.Added())), " "); paths != c.paths || added != c.added {
			t.Errorf("%s beside %s: %q differ and %q were added, want %q and %q", c.manifest, c.stored, paths, added, c.paths, c.added)
		}
	}
}
