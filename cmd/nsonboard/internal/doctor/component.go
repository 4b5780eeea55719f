package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/controller"
)

// subscriberPatience is how long a part may wait before its subscriber is taken to be away.
const subscriberPatience = 30 * time.Second

func (e *exam) checkComponent(ctx context.Context, c *v1alpha1.Component) error {
	checked, errs := render.Check(c)
	if len(errs) > 0 {
		e.fail(manifests.WithoutSecrets(&c.Spec, errs[0].Error()), "Mend its spec. `nsonboard render -f FILE` checks one.")
		return nil
	}
	before := len(e.Checks)
	var err error
	var good string
	if c.Spec.External {
		good, err = "no part waits long for its subscriber", e.checkSubscriber(ctx, c)
	} else {
		good, err = e.checkRights(ctx, checked)
	}
	e.checkConditions(c, len(e.Checks) > before)
	e.checkPolicies(c)
	if err == nil && len(e.Checks) == before {
		e.ok("%s", good)
	}
	return err
}

// checkConditions passes on what the server says. Explained means that a cause of its not being ready is told already.
func (e *exam) checkConditions(c *v1alpha1.Component, explained bool) {
	switch ready := readyOf(c); {
	case ready.Reason == v1alpha1.ReasonEmbeddedNATS:
		e.say(Warn, "NATS is embedded, so a subscriber in another pod cannot reach it", "Run an external NATS server, and give nsonboard --nats-url.")
	case ready.Status != metav1.ConditionFalse, explained, ready.Reason == v1alpha1.ReasonQueueUnavailable, ready.Reason == v1alpha1.ReasonDeleting:
	default:
		e.fail("it is not ready: "+ready.Message, "Mend what the message names. It recovers by itself.")
	}
	if rolledOut := meta.FindStatusCondition(c.Status.Conditions, v1alpha1.ConditionRolledOut); rolledOut != nil && rolledOut.Reason == v1alpha1.ReasonHalted {
		e.say(Warn, "its rollout is halted", "`nsonboard status` shows the failures. Mend the spec, or revert it to roll back.")
	}
	if meta.IsStatusConditionTrue(c.Status.Conditions, v1alpha1.ConditionRemovalsHeld) {
		e.say(Warn, "removals wait for approval", "Undo the change that `nsonboard status` tells of, or "+removals.HowToApprove(c.Name)+".")
	}
	if failed := int(c.Status.Namespaces.Failed); failed > 0 && !explained {
		e.say(Warn, "it fails in "+screen.Count(failed, "namespace"), "`nsonboard status` shows why.")
	}
}

func (e *exam) checkSubscriber(ctx context.Context, c *v1alpha1.Component) error {
	if c.Status.Namespaces.Pending+c.Status.Namespaces.Removing == 0 {
		return nil
	}
	namespaces, err := e.Namespaces(ctx, v1alpha1.LabelPhase)
	var waiting []string
	for _, ns := range namespaces {
		part := nsmeta.PartOf(ns, c.Name)
		if (part.Reason == v1alpha1.ReasonWaitingForSubscriber || part.Reason == v1alpha1.ReasonRemoving) && time.Since(part.Since) > subscriberPatience {
			waiting = append(waiting, ns.Name)
		}
	}
	if len(waiting) > 0 {
		e.fail(fmt.Sprintf("no subscriber has answered for %s in %s", screen.Names(waiting, false), subscriberPatience),
			"Run the program that consumes the durable "+c.Name+", and see that it reaches NATS.")
	}
	return err
}

// checkRights asks the authorizer where the account is known, and adds the refusals that the server has met.
func (e *exam) checkRights(ctx context.Context, c *render.Component) (good string, err error) {
	account := cmp.Or(c.Spec.ServiceAccountRef, e.server.Account)
	good, who := "the server has been refused no right", "the user that nsonboard runs as"
	var rules []string
	if account != nil {
		good, who = describe(account)+" has the rights that it needs", describe(account)
		rights, err := e.rightsOf(ctx, c)
		if err == nil {
			rules, err = e.lacking(ctx, account, rights)
		}
		if err != nil {
			return "", err
		}
	}
	var serverRules []string
	if e.server.Account != nil {
		if serverRules, err = e.lacking(ctx, e.server.Account, e.serverRights(c)); err != nil {
			return "", err
		}
	}
	for _, rule := range c.Status.MissingRules {
		text := cause.FormatRule(rule)
		told := slices.ContainsFunc(slices.Concat(rules, serverRules), func(line string) bool { return strings.HasPrefix(line, text) })
		if !told && slices.Contains(rule.Verbs, "impersonate") {
			serverRules = append(serverRules, text)
		} else if !told {
			rules = append(rules, text)
		}
	}
	e.failForRules(who, rules)
	e.failForRules("the server", serverRules)
	return good, nil
}

func (e *exam) failForRules(who string, rules []string) {
	if len(rules) > 0 {
		fix := "Add these rules to a role of " + who + ":\n- " + strings.Join(rules, "\n- ")
		if strings.Contains(fix, "secrets") {
			fix += "\nSecrets need no cluster-wide rule: see rbac.copySources, rbac.hookSecrets and watchScope under Rights in docs/install.md."
		}
		e.fail(who+" lacks rights", fix)
	}
}

func describe(account *v1alpha1.ServiceAccountRef) string {
	return "ServiceAccount " + account.Namespace + "/" + account.Name
}

// rightsOf takes one namespace as a sample where the rights are given namespace by namespace.
func (e *exam) rightsOf(ctx context.Context, c *render.Component) ([]change.Right, error) {
	if c.Spec.WatchScope != v1alpha1.WatchNamespace {
		return controller.Rights(c, ""), nil
	}
	namespaces, err := e.Namespaces(ctx, v1alpha1.LabelPhase)
	for _, ns := range namespaces {
		if nsmeta.PartOf(ns, c.Name).Phase != "" {
			return controller.Rights(c, ns.Name), nil
		}
	}
	return nil, err
}

// serverRights are those that the server needs itself, whichever account writes the objects.
func (e *exam) serverRights(c *render.Component) (rights []change.Right) {
	add := func(verb, kind, namespace, name string) {
		rights = append(rights, change.Right{Ref: render.Ref{Kind: schema.GroupKind{Kind: kind}, Namespace: namespace, Name: name}, Verbs: []string{verb}})
	}
	if account := c.Spec.ServiceAccountRef; account != nil {
		add("impersonate", "ServiceAccount", account.Namespace, account.Name)
	}
	for _, hook := range c.Spec.Hooks {
		add("get", "Secret", e.server.Namespace, hook.SecretRef.Name)
	}
	return rights
}

// lacking returns a rule for each right that the account has not in full.
func (e *exam) lacking(ctx context.Context, account *v1alpha1.ServiceAccountRef, rights []change.Right) (rules []string, err error) {
	for _, right := range rights {
		mapping, err := e.RESTMapper().RESTMapping(right.Kind)
		if meta.IsNoMatchError(err) {
			e.fail("the cluster has no kind "+right.Kind.String(), "Install its CRD, or take the resource out of the Component.")
			continue
		} else if err != nil {
			return nil, err
		}
		if allowed, err := e.allows(ctx, account, right, mapping.Resource); err != nil {
			return nil, err
		} else if allowed {
			continue
		}
		text := cause.FormatRule(rbacv1.PolicyRule{
			APIGroups: []string{right.Kind.Group}, Resources: []string{mapping.Resource.Resource}, ResourceNames: strings.Fields(right.Name), Verbs: right.Verbs,
		})
		if right.Namespace != "" {
			text += " # in namespace " + right.Namespace
		}
		if !slices.Contains(rules, text) {
			rules = append(rules, text)
		}
	}
	return rules, nil
}

func (e *exam) allows(ctx context.Context, account *v1alpha1.ServiceAccountRef, right change.Right, resource schema.GroupVersionResource) (bool, error) {
	for _, verb := range right.Verbs {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:   "system:serviceaccount:" + account.Namespace + ":" + account.Name,
			Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + account.Namespace, "system:authenticated"},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: verb, Group: resource.Group, Resource: resource.Resource, Namespace: right.Namespace, Name: right.Name,
			},
		}}
		if err := e.Create(ctx, review); err != nil || !review.Status.Allowed {
			return false, err
		}
	}
	return true, nil
}
