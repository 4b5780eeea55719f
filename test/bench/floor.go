package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// workloadSize is how many objects docs/examples/standard.yaml gives a namespace.
const workloadSize = 6

var workloadResources = []schema.GroupVersionResource{
	corev1.SchemeGroupVersion.WithResource("serviceaccounts"), corev1.SchemeGroupVersion.WithResource("limitranges"),
	rbacv1.SchemeGroupVersion.WithResource("rolebindings"), networkingv1.SchemeGroupVersion.WithResource("networkpolicies"),
}

func inWorkload(name string) bool {
	return name == "fetcher" || name == "builder" || name == "deny" || name == "defaults"
}

// workload returns those objects, with none of nsonboard's marks.
func workload(namespace string) []client.Object {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }
	objects := []client.Object{
		&networkingv1.NetworkPolicy{ObjectMeta: named("deny"), Spec: networkingv1.NetworkPolicySpec{
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
		}},
		&corev1.LimitRange{ObjectMeta: named("defaults"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
			Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")},
		}}}},
	}
	for _, account := range []string{"fetcher", "builder"} {
		objects = append(objects, &corev1.ServiceAccount{ObjectMeta: named(account)}, &rbacv1.RoleBinding{
			ObjectMeta: named(account),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "view"},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account, Namespace: namespace}},
		})
	}
	return objects
}

// byHand is the floor: it creates a namespace that nsonboard ignores, and then
// the six objects in parallel, in protobuf, as quickly as a client can.
func (r *rig) byHand(ctx context.Context) (*tenant, error) { return r.byHandWith(duties{})(ctx) }
