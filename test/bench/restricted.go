package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	restrictedComponents = 200
	// All have one parameter in common, and each has a parameter and a selector of its own.
	restrictedComponent = `---
{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: c%[1]d}, spec: {
  namespaceSelector: {matchLabels: {tier: t%[1]d}},
  parameters: [{name: team, label: team, restricted: true}, {name: p%[1]d, label: p%[1]d, default: none, restricted: true}],
  resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c%[1]d}}]}}
`
	tenantRights = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: tenant}, rules: [
  {apiGroups: [""], resources: [namespaces], verbs: [create, patch]}, {apiGroups: [nsonboard.dev], resources: [parameters/team], verbs: [use]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: tenant},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenant}, subjects: [{kind: User, name: tenant}]}`
	// exemptUnchecked lets requests with and without the policy take turns.
	exemptUnchecked = `{"spec": {"matchResources": {"objectSelector": {"matchExpressions": [{"key": "unchecked", "operator": "DoesNotExist"}]}}}}`
)

// restricted times a tenant's writes of a Namespace with the policy nsonboard-restricted, and without.
func (b *bench) restricted(ctx context.Context) error {
	return b.withRig(ctx, &rig{bare: true}, func(r *rig) error {
		manifests := []string{tenantRights + "\n"}
		for i := range restrictedComponents {
			manifests = append(manifests, fmt.Sprintf(restrictedComponent, i))
		}
		if err := r.Admin.ApplyYAML(ctx, strings.Join(manifests, "")); err != nil {
			return err
		}
		if _, err := r.Admin.Kubectl(ctx, "patch", "validatingadmissionpolicybinding", "nsonboard-restricted", "--type=merge", "-p", exemptUnchecked); err != nil {
			return err
		}
		tenant, err := r.User("tenant")
		if err != nil {
			return err
		}
		if err := r.settle(ctx); err != nil {
			return err
		}
		for _, annotations := range []int{0, 5000} {
			if err := b.timeWrites(ctx, r, tenant, annotations); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) timeWrites(ctx context.Context, r *rig, tenant client.Client, annotations int) error {
	var sides [2]*corev1.Namespace
	for i, side := range []string{"checked", "unchecked"} {
		sides[i] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint(side, "-", annotations), Labels: labels.Merge(r.Server.OptIn, labels.Set{side: "", "team": "blue", "tier": "t0"}),
		}}
		for n := range annotations {
			metav1.SetMetaDataAnnotation(&sides[i].ObjectMeta, fmt.Sprint("a", n), "a")
		}
		if err := tenant.Create(ctx, sides[i]); err != nil {
			return err
		}
	}
	refusal := tenant.Patch(ctx, sides[0].DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"p99": "a"}}}`)))
	if !strings.Contains(fmt.Sprint(refusal), "is restricted") {
		return fmt.Errorf("the policy is not in force: a claim was answered with %v", refusal) //nolint:errorlint // it may be nil
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	for range b.runs {
		// No Component reads the first, all restrict the second, and all select by the third.
		for _, label := range []string{"note", "team", "tier"} {
			var times [2][]float64
			for turn := range 40 {
				patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "v%d"}}}`, label, turn)
				began := time.Now()
				if err := tenant.Patch(ctx, sides[turn%2], client.RawPatch(types.MergePatchType, patch)); err != nil {
					return err
				}
				times[turn%2] = append(times[turn%2], time.Since(began).Seconds()*1000)
			}
			name := fmt.Sprintf("restricted: the label %s beside %d annotations, ", label, annotations)
			b.add(name+"ms", median(times[0]))
			b.add(name+"÷ without the policy", median(times[0])/median(times[1]))
		}
	}
	return nil
}
