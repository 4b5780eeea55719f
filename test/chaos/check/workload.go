// Package check judges a chaos run by what etcd stored and what the hook and the subscriber were told.
//
// It imports nothing of the product. What a namespace should have is written
// here twice: as Components for nsonboard, and as plain Go for the checker.
package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// The Components of the workload.
const (
	Guard = "guard"
	App   = "app"
	Vault = "vault"
	Pull  = "pull"
	DNS   = "dns"
	Herd  = "herd"
)

var (
	// Churned lists those that serve the tenants, and that the churn edits.
	Churned = []string{Guard, App, Vault, Pull, DNS}
	// Components lists them all.
	Components = append(slices.Clone(Churned), Herd)
	// Source is the Secret that Pull copies.
	Source = Key{"secrets", "default", "registry"}
)

const (
	// SizeLabel is a parameter: small, large, or absent for small.
	SizeLabel = "chaos.test/size"
	// TierLabel selects a namespace for Vault with the value gold.
	TierLabel = "chaos.test/tier"
	// ForeignLabel marks an object as someone else's.
	ForeignLabel = "chaos.test/foreign"

	// generationMark is an annotation, or a label on a copy, which takes no annotations.
	generationMark = "chaos.test/generation"
	defaultCPU     = "500m"
)

// The rollouts of the workload. Each lets the churn through: its removals, and the conflicts that it causes.
const (
	AtOnce  = "rollout: {maxRemovals: 100%}\n"
	InWaves = "rollout: {maxRemovals: 100%, maxFailures: 100, waves: [{size: 1}, {size: 50%}]}\n"
)

// Spec returns a Component's spec at a generation, which each of its objects then bears. Hook is an entry of spec.hooks.
func Spec(component string, generation int64, rollout, hook string) string {
	const (
		size    = "{name: size, label: " + SizeLabel + ", default: small, enum: [small, large]}"
		sized   = "parameters: [" + size + "]\n"
		tenants = "namespaceSelector: {matchExpressions: [{key: " + herdLabel + ", operator: DoesNotExist}]}\n"
	)
	manifest := func(apiVersion, kind, name, rest string) string {
		return fmt.Sprintf("- manifest: {apiVersion: %s, kind: %s, metadata: {name: %q, annotations: {%s: '%d'}}, %s}\n",
			apiVersion, kind, name, generationMark, generation, rest)
	}
	switch component {
	case Guard:
		return rollout + tenants + "holdPods: true\nresources:\n" +
			manifest("v1", "LimitRange", "defaults", "spec: {limits: [{type: Container, default: {cpu: "+defaultCPU+"}}]}")
	case Vault:
		return rollout + sized + "namespaceSelector: {matchLabels: {" + TierLabel + ": gold}}\ndependsOn: [guard]\nhooks: [" + hook + "]\nresources:\n" +
			manifest("v1", "ConfigMap", "token", "data: {value: '${hooks.vault.token}'}")
	case Pull:
		return rollout + tenants + "resources:\n" +
			fmt.Sprintf("- copy: {kind: Secret, namespace: %s, name: %s, labels: {%s: '%d'}}\n", Source.Namespace, Source.Name, generationMark, generation) +
			"- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {annotations: {" + LevelAnnotation + ": " + patchedLevel + "}}}}\n"
	case DNS: // it has no objects, so a parameter makes each generation a new revision
		return rollout + tenants + fmt.Sprintf("external: true\nparameters: [%s, {name: generation, label: %s, default: '%d'}]\n", size, generationMark, generation)
	case Herd: // it keeps the default limits on failures and removals, whatever the rollout of the others
		owner := "nobody"
		if generation == BadEdit {
			owner = "${ns.labels.owner}"
		}
		return "rollout: {waves: [{selector: {matchLabels: {" + herdLabel + ": " + firstWave + "}}}]}\n" +
			"namespaceSelector: {matchExpressions: [{key: " + herdLabel + ", operator: Exists}]}\nresources:\n" +
			manifest("v1", "ConfigMap", "owner", "data: {value: '"+owner+"'}")
	}
	spec := rollout + tenants + sized + "resources:\n" +
		manifest("v1", "ConfigMap", "settings", "data: {value: '${params.size}'}") +
		manifest("v1", "ConfigMap", "extra", "data: {value: extra}") + "  when: params.size == 'large'\n" +
		manifest("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "chaos-${ns.name}",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: Group, name: '${ns.name}'}]")
	if generation%2 == 1 {
		spec += manifest("v1", "ServiceAccount", "deployer", "")
	}
	return spec
}

// want is one object that a part should have.
type want struct {
	key     Key
	content string
	// fleeting is set if the next generation drops it.
	fleeting bool
	// copied is set if it follows Source.
	copied bool
}

func (c *Checker) wants(component string, generation int64, ns *corev1.Namespace) []want {
	switch component {
	case Guard:
		return []want{{key: Key{"limitranges", ns.Name, "defaults"}, content: defaultCPU}}
	case Vault:
		return []want{{key: Key{"configmaps", ns.Name, "token"}, content: token(string(ns.UID), sizeOf(ns))}}
	case Pull:
		return []want{{key: Key{"secrets", ns.Name, Source.Name}, content: contentOf(c.stored[Source]), copied: true}}
	case DNS:
		return nil
	case Herd:
		owner := "nobody"
		if generation == BadEdit {
			owner = ns.Labels["owner"]
		}
		return []want{{key: Key{"configmaps", ns.Name, "owner"}, content: owner}}
	}
	all := []want{
		{key: Key{"configmaps", ns.Name, "settings"}, content: sizeOf(ns)},
		{key: Key{"clusterrolebindings", "", "chaos-" + ns.Name}, content: ns.Name},
	}
	if sizeOf(ns) == "large" {
		all = append(all, want{key: Key{"configmaps", ns.Name, "extra"}, content: "extra"})
	}
	if generation%2 == 1 {
		all = append(all, want{key: Key{"serviceaccounts", ns.Name, "deployer"}, fleeting: true})
	}
	return all
}

func contentOf(object client.Object) string {
	switch o := object.(type) {
	case *corev1.ConfigMap:
		return o.Data["value"]
	case *corev1.Secret:
		return string(o.Data["value"])
	case *corev1.LimitRange:
		if len(o.Spec.Limits) == 1 {
			return o.Spec.Limits[0].Default.Cpu().String()
		}
	case *rbacv1.ClusterRoleBinding:
		if len(o.Subjects) == 1 {
			return o.Subjects[0].Name
		}
	}
	return ""
}

// generationOf is 0 for an object that no Component of the workload made.
func generationOf(object client.Object) int64 {
	generation, err := strconv.ParseInt(cmp.Or(object.GetAnnotations()[generationMark], object.GetLabels()[generationMark]), 10, 64)
	if err != nil || isForeign(object) {
		return 0
	}
	return generation
}

func isForeign(object client.Object) bool {
	return object != nil && object.GetLabels()[ForeignLabel] != ""
}

func token(uid, size string) string { return size + "-" + uid }

func sizeOf(ns *corev1.Namespace) string {
	if size := ns.Labels[SizeLabel]; size != "" {
		return size
	}
	return "small"
}

func enabled(ns *corev1.Namespace) bool {
	return ns.Labels[harness.EnabledLabel] == "true" && ns.DeletionTimestamp == nil
}

func selects(component string, ns *corev1.Namespace) bool {
	return enabled(ns) && inHerd(ns) == (component == Herd) && (component != Vault || ns.Labels[TierLabel] == "gold")
}

func gateClosed(ns *corev1.Namespace) bool { return ns.Labels[harness.GateLabel] == "closed" }
