package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// foretell allows for the rights and the kinds that the plan itself would bring, of which a dry run knows nothing.
func (p *plan) foretell(ctx context.Context, f core.Forecast) (Outcome, error) {
	outcome, err := p.dryRun(ctx, p.asServer, f)
	missing := cause.MissingRights(outcome.Err)
	if _, unknownKind := errors.AsType[*meta.NoKindMatchError](outcome.Err); err != nil || (len(missing) == 0 && !unknownKind) {
		return outcome, err
	}
	known := p.withOwn(outcome)
	grant, err := known.grantOf(ctx, missing)
	if grant != "" {
		outcome, err = p.dryRun(ctx, p.asUser, f)
		outcome.Undecided = cmp.Or(outcome.Undecided, "It lacks rights today that "+grant+" of this plan gives, so the dry runs had yours")
	}
	var left cause.ListError
	for _, failure := range cause.Each(outcome.Err) {
		if crd := known.crdOf(failure); crd != "" {
			outcome.Undecided = "It needs a kind that CustomResourceDefinition " + crd + " of this plan brings"
		} else {
			left = append(left, failure)
		}
	}
	outcome.Err = left.Err()
	return outcome, err
}

// withOwn returns a plan in which what one namespace's run would write is planned too.
func (p *plan) withOwn(outcome Outcome) *plan {
	known := *p
	known.Planned = kube.Planned{}
	maps.Copy(known.Planned, p.Planned)
	for _, c := range outcome.Changes {
		if c.Writes() {
			known.Planned[c.Ref.Namespace] = maps.Clone(known.Planned[c.Ref.Namespace])
			known.Planned.Set(c.Ref, c.After)
		}
	}
	return &known
}

// crdOf names the planned CRD of the kind that an error misses, if there is one.
func (p *plan) crdOf(err error) string {
	unknown, ok := errors.AsType[*meta.NoKindMatchError](err)
	if !ok {
		return ""
	}
	for ref, crd := range p.Planned[""] {
		if crd == nil || ref.Kind.String() != "CustomResourceDefinition.apiextensions.k8s.io" {
			continue
		}
		spec, _ := crd.Object["spec"].(map[string]any)
		if names, _ := spec["names"].(map[string]any); spec["group"] == unknown.GroupKind.Group && names["kind"] == unknown.GroupKind.Kind {
			return ref.Name
		}
	}
	return ""
}

// grantOf names a planned role or binding, if with those of the plan the account would lack none of the rights.
func (p *plan) grantOf(ctx context.Context, missing []*cause.MissingRightError) (grant string, err error) {
	account := cmp.Or(p.Component.Spec.ServiceAccountRef, p.ServerAccount)
	if account == nil {
		return "", nil
	}
	for _, right := range missing {
		given, by, err := p.plannedRules(ctx, account, right.Namespace)
		if err != nil || by == "" {
			return "", err
		}
		held, err := p.wouldHold(ctx, right.Namespace, given, right.Rule)
		if err == nil && !held && len(right.Instead) > 0 {
			held, err = p.wouldHold(ctx, right.Namespace, given, right.Instead...)
		}
		if err != nil || !held {
			return "", err
		}
		grant = cmp.Or(grant, by)
	}
	return grant, nil
}

// wouldHold reports whether the account has today all of some rules that it is not given.
func (p *plan) wouldHold(ctx context.Context, namespace string, given []rbacv1.PolicyRule, wanted ...rbacv1.PolicyRule) (bool, error) {
	_, rest := rbacvalidation.Covers(given, wanted)
	for _, action := range kube.Actions(namespace, rest...) {
		if allowed, err := p.asServer.Inventory.Client.May(ctx, action); err != nil || !allowed {
			return false, err
		}
	}
	return true, nil
}

// plannedRules returns what the planned roles and bindings give an account in a namespace, and names one of them.
func (p *plan) plannedRules(ctx context.Context, account *v1alpha1.ServiceAccountRef, namespace string) (rules []rbacv1.PolicyRule, by string, err error) {
	ctx, _ = kube.WithDryRun(ctx, p.Planned) // which shows the planned roles
	bindings, err := p.bindings(ctx, namespace)
	if err != nil {
		return nil, "", err
	}
	for _, ref := range slices.SortedFunc(maps.Keys(bindings), compareRefs) {
		binding, err := kube.GrantIn(bindings[ref])
		if err != nil {
			return nil, "", err
		}
		if !slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return isAccount(s, ref.Namespace, account) }) {
			continue
		}
		role := binding.Role(ref.Namespace)
		planned := slices.DeleteFunc([]render.Ref{ref, role}, func(r render.Ref) bool { return p.Planned[r.Namespace][r] == nil })
		if len(planned) == 0 {
			continue
		}
		more, err := p.asUser.Inventory.Client.RulesOf(ctx, role)
		if client.IgnoreNotFound(err) != nil {
			return nil, "", err
		}
		rules, by = append(rules, more...), cmp.Or(by, planned[0].Kind.Kind+" "+planned[0].Name)
	}
	return rules, by, nil
}

// bindings returns those that would be in force in a namespace. It reads the stored ones only if a role is planned.
func (p *plan) bindings(ctx context.Context, namespace string) (map[render.Ref]*unstructured.Unstructured, error) {
	all, rolePlanned := map[render.Ref]*unstructured.Unstructured{}, false
	for _, scope := range []string{"", namespace} {
		for ref, object := range p.Planned[scope] {
			if object != nil && render.IsBinding(ref.Kind) {
				all[ref] = object
			} else if render.IsRBAC(ref.Kind) {
				rolePlanned = true
			}
		}
	}
	if !rolePlanned {
		return all, nil
	}
	for scope, kind := range map[string]string{namespace: "RoleBinding", "": "ClusterRoleBinding"} {
		ref := render.Ref{Kind: schema.GroupKind{Group: rbacv1.GroupName, Kind: kind}, Namespace: scope}
		list, err := p.asUser.Inventory.Client.Handle(ref, "v1", kube.ReadVerbs).List(ctx, "")
		if err != nil {
			return nil, fmt.Errorf("list %s: %w", kind, err)
		}
		for i, binding := range list.Items {
			ref.Name = binding.GetName()
			all[ref] = &list.Items[i]
		}
	}
	return all, nil
}

func isAccount(s rbacv1.Subject, home string, account *v1alpha1.ServiceAccountRef) bool {
	user, groups := kube.Identity(account)
	switch s.Kind {
	case rbacv1.ServiceAccountKind:
		return s.Name == account.Name && cmp.Or(s.Namespace, home) == account.Namespace
	case rbacv1.GroupKind:
		return slices.Contains(groups, s.Name)
	default:
		return s.Name == user
	}
}
