package doctor

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// right is a rule that an account needs in one namespace or, for "", in all.
type right struct {
	rbacv1.PolicyRule
	namespace string
}

// checkRights asks the authorizer where the account is known, and adds the refusals that the server has met.
func (e *exam) checkRights(ctx context.Context, c *render.Component) (good string, err error) {
	account := cmp.Or(c.Spec.ServiceAccountRef, e.server.Account)
	good, who := "the server has been refused no right", "the user that nsonboard runs as"
	var lacks, serverLacks []right
	if account != nil {
		who = "ServiceAccount " + account.Namespace + "/" + account.Name
		if lacks, err = e.lackedFor(ctx, account, c); err != nil {
			return "", err
		}
		good = who + " has the rights that it needs"
	}
	if e.server.Account != nil {
		if serverLacks, err = e.lacking(ctx, e.server.Account, e.serverRights(c)...); err != nil {
			return "", err
		}
	}
	for _, rule := range c.Status.MissingRules {
		switch {
		case slices.ContainsFunc(slices.Concat(lacks, serverLacks), func(told right) bool { return reflect.DeepEqual(told.PolicyRule, rule) }):
		case slices.Contains(rule.Verbs, "impersonate"):
			serverLacks = append(serverLacks, right{PolicyRule: rule})
		default:
			lacks = append(lacks, right{PolicyRule: rule})
		}
	}
	e.failForRights(who, lacks)
	e.failForRights("the server", serverLacks)
	return good, nil
}

func (e *exam) failForRights(who string, rights []right) {
	if len(rights) == 0 {
		return
	}
	lines := []string{"Add these rules to a role of " + who + ":"}
	for _, r := range rights {
		line := "- " + cause.FormatRule(r.PolicyRule)
		if r.namespace != "" {
			line += " # in namespace " + r.namespace
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if slices.ContainsFunc(rights, func(r right) bool { return slices.Contains(r.Resources, "secrets") }) {
		lines = append(lines, "Secrets need no cluster-wide rule: see rbac.copySources, rbac.hookSecrets and watchScope under Rights in docs/install.md.")
	}
	e.fail(who+" lacks rights", strings.Join(lines, "\n"))
}

// lackedFor takes one of the Component's namespaces as a sample, for the rights that can be given namespace by namespace.
func (e *exam) lackedFor(ctx context.Context, account *v1alpha1.ServiceAccountRef, c *render.Component) ([]right, error) {
	namespaces, err := e.Namespaces(ctx, v1alpha1.LabelPhase)
	sample, watched := "", ""
	if at := slices.IndexFunc(namespaces, func(ns *corev1.Namespace) bool { return nsmeta.PartOf(ns, c.Name).Phase != "" }); at >= 0 {
		sample = namespaces[at].Name
	}
	if c.Spec.WatchScope == v1alpha1.WatchNamespace {
		watched = sample
	}
	if err != nil || (c.Spec.WatchScope == v1alpha1.WatchNamespace && sample == "") {
		return nil, err
	}
	rights, err := e.rightsOf(c.Revision, watched)
	if err != nil {
		return nil, err
	}
	lacks, err := e.lacking(ctx, account, rights...)
	if err != nil {
		return nil, err
	}
	toGrant, err := e.lackedToGrant(ctx, account, c.Revision, sample)
	return append(lacks, toGrant...), err
}

// rightsOf lists what it takes to watch and write a revision's objects.
func (e *exam) rightsOf(revision *render.Revision, namespace string) (rights []right, err error) {
	add := func(ref render.Ref, verbs []string) {
		switch mapping, mapErr := e.RESTMapper().RESTMapping(ref.Kind); {
		case meta.IsNoMatchError(mapErr):
			e.fail("the cluster has no kind "+ref.Kind.String(), "Install its CRD, or take the resource out of the Component.")
		case mapErr != nil:
			err = cmp.Or(err, mapErr)
		default:
			rights = append(rights, rightTo(verbs, mapping.Resource.GroupResource(), ref.Namespace, ref.Name))
		}
	}
	for _, kind := range revision.Kinds() {
		add(render.Ref{Kind: kind, Namespace: namespace}, kube.OwnVerbs)
	}
	for _, kind := range revision.Targets() {
		add(render.Ref{Kind: kind, Namespace: namespace}, kube.PatchVerbs)
	}
	for _, source := range revision.Sources() {
		add(source.Ref, kube.ReadVerbs)
	}
	for _, l := range revision.Lookups {
		if l.Own {
			l.Scope.Namespace = namespace
		}
		add(l.Scope, kube.ReadVerbs)
	}
	return rights, err
}

func rightTo(verbs []string, resource schema.GroupResource, namespace, name string) right {
	rule := rbacv1.PolicyRule{APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: verbs}
	if name != "" {
		rule.ResourceNames = []string{name}
	}
	return right{rule, namespace}
}

// serverRights are those that the server needs itself, whichever account writes the objects.
func (e *exam) serverRights(c *render.Component) (rights []right) {
	if account := c.Spec.ServiceAccountRef; account != nil {
		rights = append(rights, rightTo([]string{"impersonate"}, corev1.Resource("serviceaccounts"), account.Namespace, account.Name))
	}
	for _, hook := range c.Spec.Hooks {
		rights = append(rights, rightTo([]string{"get"}, corev1.Resource("secrets"), e.server.Namespace, hook.SecretRef.Name))
	}
	return rights
}

// lacking returns the rights that the account has not in full.
func (e *exam) lacking(ctx context.Context, account *v1alpha1.ServiceAccountRef, rights ...right) (lacks []right, err error) {
	user, groups := kube.Identity(account)
	for _, r := range rights {
		for _, action := range kube.Actions(r.namespace, r.PolicyRule) {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, Groups: groups, ResourceAttributes: &action}}
			if err := e.Create(ctx, review); err != nil {
				return nil, err
			}
			if !review.Status.Allowed {
				lacks = append(lacks, r)
				break
			}
		}
	}
	return lacks, nil
}
