// Package estate makes up namespaces that have grown over the years, for the tests of import.
package estate

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Label is on each of the namespaces.
const Label = "example.com/estate"

// Seeded returns the manifests of some namespaces. They have four sizes of quota and custom ones, a LimitRange with
// exceptions, admin bindings named for groups, and some objects of their own. With labelled, labels tell the size and the team.
func Seeded(seed uint64, namespaces int, labelled bool) string {
	random := rand.New(rand.NewPCG(seed, 0))
	var files strings.Builder
	for i, place := range random.Perm(namespaces) {
		name, team := fmt.Sprintf("app%d-%d", seed, place), fmt.Sprint("team", random.IntN(namespaces/3))
		rarely := func(times int) bool { return random.IntN(times) == 0 }
		add := func(apiVersion, kind, object, format string, args ...any) {
			fmt.Fprintf(&files, "---\n{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s}, %s}\n", apiVersion, kind, name, object, fmt.Sprintf(format, args...))
		}
		bind := func(object, role, group string) {
			const rbac = "rbac.authorization.k8s.io"
			add(rbac+"/v1", "RoleBinding", object, "roleRef: {apiGroup: %s, kind: ClusterRole, name: %s}, subjects: [{apiGroup: %[1]s, kind: Group, name: %[3]s}]", rbac, role, group)
		}
		size := []string{"small", "small", "small", "medium", "medium", "large", "x-small", "", "", ""}[i%10]
		labels := fmt.Sprintf("%s: s%d, env: %s", Label, seed, []string{"dev", "prod"}[random.IntN(2)])
		if labelled {
			labels += fmt.Sprintf(", example.com/team: %s, example.com/size: '%s'", team, size)
		}
		fmt.Fprintf(&files, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}, annotations: {example.com/ticket: T%d}}}\n", name, labels, i)

		if cpu := len(size); size != "" {
			add("v1", "ResourceQuota", size, "spec: {hard: {limits.cpu: '%d', limits.memory: %dGi, requests.storage: 20Gi}}", cpu+int(size[0])%4, 4*cpu)
		} else if !rarely(12) {
			add("v1", "ResourceQuota", name+"-custom", "spec: {hard: {limits.cpu: '%d', %s: '2'}}", 20+i%900, []string{"pods", "services"}[i%2])
		}
		if memory := "1Gi"; !rarely(20) {
			if rarely(10) {
				memory = fmt.Sprint(2+random.IntN(3), "Gi")
			}
			add("v1", "LimitRange", "default-limits", "spec: {limits: [{type: Container, default: {cpu: 500m, memory: %s}, defaultRequest: {cpu: 100m, memory: 100Mi}}]}", memory)
		}
		if !rarely(15) {
			add("networking.k8s.io/v1", "NetworkPolicy", "default-deny", "spec: {podSelector: {}, policyTypes: [Ingress]}")
		}
		bind("namespace-admin-"+team, "admin", team)
		if i != 7 {
			bind("auditors", "view", "audit")
		}
		if rarely(8) {
			bind(fmt.Sprint("namespace-admin-guests", i), "admin", fmt.Sprint("guests", i))
		}
		if rarely(12) && i != 7 {
			bind(fmt.Sprint("ci", i), []string{"edit", "view"}[i%2], fmt.Sprint("robots", i))
		}
		if rarely(8) {
			add("v1", "ConfigMap", fmt.Sprint("notes", i), "data: {owner: %s}", team)
		}
	}
	return files.String()
}
