package kube

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Identity returns what the authorizer knows a ServiceAccount as.
func Identity(account *v1alpha1.ServiceAccountRef) (user string, groups []string) {
	return "system:serviceaccount:" + account.Namespace + ":" + account.Name,
		[]string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace, "system:authenticated"}
}

// Actions returns each thing that some rules allow in a namespace.
func Actions(namespace string, rules ...rbacv1.PolicyRule) (actions []authorizationv1.ResourceAttributes) {
	for _, whole := range rules {
		for _, rule := range rbacvalidation.BreakdownRule(whole) {
			if len(rule.Resources) == 0 { // a URL
				continue
			}
			resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
			actions = append(actions, authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: resource, Subresource: subresource,
				Name: cmp.Or(rule.ResourceNames...),
			})
		}
	}
	return actions
}

// May asks the authorizer whether the Client could do something.
func (c *Client) May(ctx context.Context, action authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &action}}
	return Timed(ctx, "SelfSubjectAccessReview", func(ctx context.Context) (bool, error) {
		err := c.typed.Create(ctx, review, client.DryRunAll)
		return review.Status.Allowed, err
	})
}

// Grant is a role or a binding, of either scope.
type Grant struct {
	Rules    []rbacv1.PolicyRule `json:"rules"`
	Subjects []rbacv1.Subject    `json:"subjects"`
	RoleRef  rbacv1.RoleRef      `json:"roleRef"`
}

// GrantIn reads a role or a binding.
func GrantIn(object *unstructured.Unstructured) (g Grant, err error) {
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &g); err != nil {
		return g, fmt.Errorf("read %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return g, nil
}

// Role names the one that a binding in a namespace refers to.
func (g Grant) Role(namespace string) render.Ref {
	if g.RoleRef.Kind != "Role" {
		namespace = ""
	}
	return render.Ref{Kind: schema.GroupKind{Group: rbacv1.GroupName, Kind: g.RoleRef.Kind}, Namespace: namespace, Name: g.RoleRef.Name}
}

// RulesOf reads those of a role.
func (c *Client) RulesOf(ctx context.Context, role render.Ref) ([]rbacv1.PolicyRule, error) {
	stored, err := c.Handle(role, "v1", ReadVerbs).Get(ctx)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", role, err)
	}
	g, err := GrantIn(stored)
	return g.Rules, err
}
