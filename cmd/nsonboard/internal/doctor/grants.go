package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// grant is a role or a binding, as a Component has it.
type grant struct {
	metav1.TypeMeta
	Metadata struct{ Name, Namespace string }
	kube.Grant
}

// grantsOf leaves out what depends on an expression. The server tells of that once a namespace runs into it.
func grantsOf(revision *render.Revision) (grants []grant) {
	varies := func(value fmt.Stringer) bool { return strings.Contains(value.String(), "${") }
	for _, resource := range revision.Spec.Resources {
		var g grant
		if resource.Manifest == nil || resource.When != "" || resource.ForEach != "" || json.Unmarshal(resource.Manifest.Raw, &g) != nil ||
			g.GroupVersionKind().Group != rbacv1.GroupName || varies(&g.RoleRef) {
			continue
		}
		g.Rules = slices.DeleteFunc(g.Rules, func(rule rbacv1.PolicyRule) bool { return varies(&rule) })
		grants = append(grants, g)
	}
	return grants
}

// lackedToGrant follows RBAC's rule: an account may give only what it holds, unless it may escalate or bind the role.
func (e *exam) lackedToGrant(ctx context.Context, account *v1alpha1.ServiceAccountRef, revision *render.Revision, sample string) (lacks []right, err error) {
	grants := grantsOf(revision)
	for _, g := range grants {
		namespace := cmp.Or(strings.TrimPrefix(g.Metadata.Namespace, "${ns.name}"), sample)
		if strings.HasPrefix(g.Kind, "Cluster") || strings.Contains(namespace, "${") {
			namespace = ""
		}
		bypass, binds := right{cause.RoleRule("escalate", g.Kind, g.Metadata.Name), namespace}, g.RoleRef.Name != ""
		if binds {
			bypass.PolicyRule = cause.RoleRule("bind", g.RoleRef.Kind, g.RoleRef.Name)
		}
		denied, err := e.lacking(ctx, account, bypass)
		if err != nil {
			return nil, err
		} else if len(denied) == 0 {
			continue
		}
		rules, exists := g.Rules, true
		if binds {
			if rules, exists, err = e.boundRules(ctx, g.Role(namespace), grants); err != nil {
				return nil, err
			}
		}
		var given []right
		for _, rule := range rules {
			given = append(given, right{rule, namespace})
		}
		if given, err = e.lacking(ctx, account, given...); err != nil {
			return nil, err
		}
		if !exists {
			e.fail("it binds "+g.Role(namespace).String()+", which does not exist", "Create the role, or mend the name.")
		} else if binds && len(given) > 0 {
			given = denied
		}
		lacks = append(lacks, given...)
	}
	return lacks, nil
}

// boundRules returns those of a role that the Component has itself, or else of the stored one.
func (e *exam) boundRules(ctx context.Context, role render.Ref, own []grant) (rules []rbacv1.PolicyRule, exists bool, err error) {
	if at := slices.IndexFunc(own, func(g grant) bool { return g.Kind == role.Kind.Kind && g.Metadata.Name == role.Name }); at >= 0 {
		return own[at].Rules, true, nil
	}
	if role.Kind.Kind == "Role" && role.Namespace == "" { // there is no namespace to look in
		return nil, true, nil
	}
	reader, err := kube.New(e.Config, e.RESTMapper())
	if err == nil {
		rules, err = reader.RulesOf(ctx, role)
	}
	return rules, err == nil, client.IgnoreNotFound(err)
}
