package jobs

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// teamBudget is docs/examples/budget.yaml, with the teams' ConfigMaps in a namespace of the scenario's.
type teamBudget struct {
	*scenario.Scenario
	component, home, spec string
}

func newBudget(s *scenario.Scenario, edits ...string) teamBudget {
	s.T.Helper()
	b := teamBudget{Scenario: s, home: s.PlainNamespace("platform")}
	_, spec, _ := strings.Cut(example(s, "budget.yaml"), "\nspec:\n")
	b.spec = strings.NewReplacer(append(edits, "namespace: platform", "namespace: "+b.home)...).Replace(spec)
	b.component = s.Component("budget", b.spec)
	return b
}

// team sets a team's budget, and returns its name.
func (b teamBudget) team(base string, cpus int) string {
	b.T.Helper()
	b.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: team-%s}, data: {cpu: '%d'}}", b.home, b.Name(base), cpus)
	return b.Name(base)
}

func asking(team string, cpus int) labels.Set {
	return labels.Set{"example.com/team": team, "example.com/cpu": fmt.Sprint(cpus)}
}

func (b teamBudget) admitted(base, team string, cpus int) string {
	b.T.Helper()
	return b.has(b.Namespace(base, asking(team, cpus)), cpus)
}

func (b teamBudget) refused(base, team string, cpus int, texts ...string) string {
	b.T.Helper()
	name := b.Namespace(base, asking(team, cpus))
	b.waits(name, 0, texts...)
	return name
}

func (b teamBudget) ask(namespace string, cpus int) {
	b.T.Helper()
	b.SetLabel(scenario.Namespace(namespace), "example.com/cpu", fmt.Sprint(cpus))
}

func (b teamBudget) gives(namespace string, cpus int) error {
	return b.HasField(quota(namespace, "quota"), `.spec.hard.requests\.cpu`, fmt.Sprint(cpus))
}

// has waits until a namespace is Active with a quota.
func (b teamBudget) has(namespace string, cpus int) string {
	b.T.Helper()
	b.WaitField(quota(namespace, "quota"), `.status.hard.requests\.cpu`, fmt.Sprint(cpus))
	b.WaitPart(namespace, b.component, harness.Active)
	return namespace
}

// waits waits until a namespace is refused, and wants it to have a quota all the same.
func (b teamBudget) waits(namespace string, cpus int, texts ...string) {
	b.T.Helper()
	b.WaitPart(namespace, b.component, harness.Failed, append(texts, "OverBudget")...)
	b.Must(b.gives(namespace, cpus))
}

func (b teamBudget) staysAt(namespace string, cpus int) {
	b.T.Helper()
	b.Consistently("the quota to stay", func() error { return b.gives(namespace, cpus) })
}

func podOf(namespace string, cpus int) *corev1.Pod {
	requests := corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(int64(cpus), resource.DecimalSI)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: namespace},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app.invalid/app", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}
}

func (b teamBudget) use(namespace string, cpus int) scenario.Ref {
	b.T.Helper()
	b.Eventually("a pod", func() error { return b.Admin.Create(b.Context(), podOf(namespace, cpus)) })
	return scenario.Ref{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: "app"}
}

func TestNamespacesThatRaceGetNoMoreThanTheBudget(t *testing.T) {
	b := newBudget(scenario.Shared(t))
	team, names := b.team("web", 3), make([]string, 8)
	var racing errgroup.Group
	for i := range names {
		namespace := b.NewNamespace(fmt.Sprint("racer-", i), asking(team, 1))
		names[i] = namespace.Name
		racing.Go(func() error { return b.Admin.Create(b.Context(), namespace) })
	}
	b.Must(racing.Wait())
	b.WaitField(scenario.Component(b.component), ".status.namespaces['active','failed']", "3 5")
	losers := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return b.gives(name, 1) == nil })
	equal(b.Scenario, "refused", len(losers), 5)
	for _, name := range losers {
		b.waits(name, 0, "asks for requests.cpu=1", "has requests.cpu=0 left")
	}
	winner := names[slices.IndexFunc(names, func(name string) bool { return !slices.Contains(losers, name) })]
	tenant := b.User("tenant", `[{apiGroups: [""], resources: [resourcequotas], verbs: ['*']}]`)
	b.Refused(tenant.Delete(b.Context(), quota(winner, "quota").Object(), client.DryRunAll), "protected by Component")
	b.Must(b.HasField(quota(winner, "quota"), `.metadata.annotations.nsonboard\.dev/budget-group`, team))
}

func TestRoomGoesToTheLongestWaitingThatFits(t *testing.T) {
	b := newBudget(scenario.Shared(t))
	team := b.team("web", 4)
	shop := b.admitted("shop", team, 4)
	large := b.refused("z-large", team, 9, "of a budget of requests.cpu=4", shop+" (requests.cpu=4)")
	first, second := b.refused("y-first", team, 2), b.refused("a-second", team, 2)

	b.ask(shop, 2)
	b.has(first, 2)
	b.team("web", 5)
	b.waits(second, 0, "has requests.cpu=1 left", "a budget of requests.cpu=5")
	b.team("web", 6)
	b.has(second, 2)

	// A lowered budget lowers no quota, and refuses a raise until the group fits.
	unchanged := b.Unchanged(quota(shop, "quota"), quota(first, "quota"))
	b.team("web", 4)
	b.waits(large, 0, "a budget of requests.cpu=4")
	b.ask(shop, 3)
	b.waits(shop, 2)
	b.Must(unchanged())
	b.ask(first, 0)
	b.ask(second, 1)
	b.has(shop, 3)
}

func TestAShareIsNotFreeWhileItIsUsed(t *testing.T) {
	for name, way := range map[string]func(b teamBudget, namespace string){
		"lowering it": func(b teamBudget, namespace string) {
			b.ask(namespace, 0)
			b.has(namespace, 0)
		},
		"moving to a team that has no room for the pods": func(b teamBudget, namespace string) {
			b.Patch(scenario.Namespace(namespace), "metadata: {labels: {example.com/team: %s, example.com/cpu: '1'}}", b.team("other", 1))
			b.waits(namespace, 1, "and uses requests.cpu=2", "in group "+b.Name("web"))
		},
		"opting out": func(b teamBudget, namespace string) {
			b.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "")
			b.WaitPart(namespace, b.component, harness.Pending, "stays at zeros")
			b.Must(b.gives(namespace, 0))
		},
		"opting out and in": func(b teamBudget, namespace string) {
			b.Patch(scenario.Namespace(namespace), "metadata: {labels: {%s: null, example.com/cpu: '0'}}", harness.EnabledLabel)
			b.WaitPart(namespace, b.component, harness.Pending, "stays at zeros")
			b.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "true")
			b.has(namespace, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBudget(scenario.Shared(t), "holdPods: true", "holdPods: true\n  removalPolicy: Orphan")
			team := b.team("web", 2)
			shop := b.admitted("shop", team, 2)
			pod := b.use(shop, 2)
			way(b, shop)
			blog := b.refused("blog", team, 2, shop+" (requests.cpu=2")
			b.Delete(pod)
			b.has(blog, 2)
			if name == "opting out" {
				b.WaitPhase(shop, "")
				b.Must(b.Absent(quota(shop, "quota")))
			}
		})
	}
}

func TestANamespaceThatDropsItsTeamKeepsItsShare(t *testing.T) {
	b := newBudget(scenario.Shared(t))
	team := b.team("web", 2)
	shop := b.admitted("shop", team, 2)
	b.SetLabel(scenario.Namespace(shop), "example.com/team", "")
	b.WaitPart(shop, b.component, harness.Failed, "InvalidParameter")
	blog := b.refused("blog", team, 1, shop)

	b.SetLabel(scenario.Namespace(shop), "example.com/team", b.team("other", 2))
	b.has(blog, 1)
	b.Must(b.HasField(quota(shop, "quota"), `.metadata.annotations.nsonboard\.dev/budget-group`, b.Name("other")))
}

func TestTheBudgetHoldsAcrossRestartsAndBehindWatchesThatLag(t *testing.T) {
	b := newBudget(scenario.Private(t, harness.StackOptions{EmbeddedNATS: true}))
	step := func(name string, test func(b teamBudget)) {
		b.Run(name, func(s *scenario.Scenario) { test(teamBudget{s, b.component, b.home, b.spec}) })
	}
	step("a budget that was lowered behind its watch", func(b teamBudget) {
		shop := b.admitted("lagging", b.team("lagging", 4), 1)
		defer b.Proxy.MuteWatches(harness.Match{Resource: "configmaps", Namespace: b.home})()
		b.team("lagging", 2)
		b.ask(shop, 4)
		b.waits(shop, 1, "a budget of requests.cpu=2")
	})
	step("a write that lands, and seems to fail", func(b teamBudget) {
		team := b.team("unanswered", 4)
		shop := b.admitted("unanswered", team, 1)
		unmute := b.Proxy.MuteWatches(harness.Match{Resource: "resourcequotas"})
		lift := b.Inject(harness.Fault{Match: harness.Match{Verbs: harness.Writes, Resource: "resourcequotas", Namespace: shop}, Status: 504, AfterEffect: true})
		b.ask(shop, 4)
		b.WaitField(quota(shop, "quota"), `.spec.hard.requests\.cpu`, "4")
		b.ask(shop, 1)
		b.refused("beside", team, 2, shop+" (requests.cpu=4")
		lift()
		unmute()
		b.has(shop, 1)
	})
	step("a quota under a new name that is not yet in force", func(b teamBudget) {
		shop := b.admitted("renamed", b.team("renamed", 4), 1)
		b.ControllerManager.Freeze()
		b.Component("budget", strings.Replace(b.spec, "{name: quota}", `{name: "${ns.name == '`+shop+`' ? 'share' : 'quota'}"}`, 1))
		b.WaitPart(shop, b.component, harness.Pending, "next quota is in force")
		b.Get(quota(shop, "quota"))
		b.ControllerManager.Thaw()
		b.WaitGone(quota(shop, "quota"))
		b.WaitPart(shop, b.component, harness.Active)
	})
	step("a namespace whose pods outlast its quota, and the order of the line", func(b teamBudget) {
		team := b.team("web", 2)
		shop := b.admitted("shop", team, 2)
		pod := b.use(shop, 2)
		b.Patch(pod, "metadata: {finalizers: [example.com/slow]}")
		b.Patch(scenario.ConfigMap(shop, "team"), "metadata: {finalizers: [example.com/slower]}")
		first, second := b.refused("z-first", team, 2), b.refused("a-second", team, 2)
		b.Must(b.Server.Restart(b.Context()))
		b.Delete(scenario.Namespace(shop))
		b.waits(first, 0, "being deleted")
		b.Delete(quota(shop, "quota")) // as Kubernetes does where it does not delete pods first
		b.WaitNamespace(shop, "the namespace controller", func(ns *corev1.Namespace) bool {
			return slices.ContainsFunc(ns.Status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == corev1.NamespaceContentRemaining })
		})
		b.staysAt(first, 0)

		b.Patch(pod, "metadata: {finalizers: null}")
		b.has(first, 2)
		b.waits(second, 0)
		b.Patch(scenario.ConfigMap(shop, "team"), "metadata: {finalizers: null}")
		b.WaitGone(scenario.Namespace(shop))
		b.refused("shop", team, 2, first)

		b.Patch(b.use(first, 2), "metadata: {finalizers: [example.com/slow]}")
		b.Server.Kill()
		b.Delete(scenario.Namespace(first))
		b.Delete(quota(first, "quota"))
		b.Must(b.Server.Start(b.Context()))
		b.waits(second, 0, first+" (requests.cpu=2, being deleted)")
	})
}

func TestAdoptedQuotasCountAndNoneIsAWayRound(t *testing.T) {
	s := scenario.Shared(t)
	team := s.Name("web")
	existing := func(base string, cpus int, spec string) string {
		name := s.Namespace(base, asking(team, cpus))
		s.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: quota}, spec: %s}", name, spec)
		return name
	}
	early := s.Namespace("a-none", asking(team, 1))
	large, scoped := existing("large", 4, "{hard: {cpu: 4}}"), existing("scoped", 2, "{hard: {requests.cpu: 2}, scopes: [Terminating]}")
	uid := s.Get(quota(large, "quota")).GetUID()
	spec := func(name string) string {
		return `
parameters: [{name: team, label: example.com/team}, {name: cpu, label: example.com/cpu}]
budget: {group: '${params.team}', hard: {requests.cpu: 5, requests.nvidia.com/gpu: 2}}
resources: [{adopt: true, manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: ` + name + `}, spec: {hard: {cpu: '${params.cpu}'}}}}]`
	}
	b := teamBudget{Scenario: s, component: s.Component("budget", spec("quota"))}
	b.waits(early, 0, "has requests.cpu=0 left", large, scoped)
	b.has(large, 4)
	b.has(scoped, 2)
	equal(s, "the adopted quota", s.Get(quota(large, "quota")).GetUID(), uid)
	s.Must(s.HasField(quota(scoped, "quota"), ".spec.scopes", ""))
	s.Must(s.HasField(quota(large, "quota"), `.spec.hard.requests\.nvidia\.com/gpu`, "0"))

	s.Patch(quota(large, "quota"), "spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: Exists}]}}")
	s.WaitField(quota(large, "quota"), ".spec.scopeSelector", "")

	// Neither a new name for the Component, nor one for the quota, is a raise in a group that is over its budget.
	s.Delete(scenario.Component(b.component))
	b.component = s.Component("renamed", spec("quota"))
	s.WaitGone(scenario.Component(s.Name("budget")))
	b.has(large, 4)
	b.waits(early, 0)
	s.Component("renamed", spec("share"))
	s.WaitGone(quota(large, "quota"))
	s.Must(s.HasField(quota(large, "share"), ".spec.hard.cpu", "4"))

	s.Component("renamed", regexp.MustCompile("budget:.*").ReplaceAllString(spec("share"), ""))
	s.WaitField(quota(early, "share"), ".spec.hard", `{"cpu":"1"}`)
	s.Eventually("the records to go", func() error {
		return scenario.Contains(s.Kubectl("get", "configmaps", "-n", "nsonboard", "-l", "nsonboard.dev/record-of="+b.component).Stderr, "No resources found")
	})
}

func TestAMoveToAnotherComponentsBudgetIsARaiseThere(t *testing.T) {
	s := scenario.Shared(t)
	budgetOf := func(team string, cpus int) teamBudget {
		return teamBudget{Scenario: s, component: s.Component(team, fmt.Sprintf(`
match: ns.labels['example.com/team'] == '%s'
parameters: [{name: cpu, label: example.com/cpu}]
budget: {group: all, hard: {requests.cpu: %d}}
resources: [{manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {requests.cpu: '${params.cpu}'}}}}]`, team, cpus))}
	}
	web, ops := budgetOf("web", 2), budgetOf("ops", 1)
	shop := web.admitted("shop", "web", 2)
	uid := s.Get(quota(shop, "quota")).GetUID()
	s.SetLabel(scenario.Namespace(shop), "example.com/team", "ops")
	ops.waits(shop, 2, "stays with Component "+web.component)
	blog := web.refused("blog", "web", 2, shop)

	budgetOf("ops", 2)
	ops.has(shop, 2)
	web.has(blog, 2)
	equal(s, "the quota", s.Get(quota(shop, "quota")).GetUID(), uid)
}

func TestABudgetCountsAtOnceWhileItsEditGoesOutInWaves(t *testing.T) {
	s := scenario.Shared(t)
	edit := func(factor int, more string) string {
		return s.Component("budget", fmt.Sprintf(`
parameters: [{name: cpu, label: example.com/cpu}]
resources: [{manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {requests.cpu: '${int(params.cpu) * %d}'}}}}]
`, factor)+more)
	}
	const waves = "\nrollout: {waves: [{size: 1}], pause: 1h}"
	b := teamBudget{Scenario: s, component: edit(1, "")}
	canary, later := b.admitted("a", "web", 3), b.admitted("b", "web", 3)

	edit(1, "budget: {group: web, hard: {requests.cpu: 8}}"+waves)
	s.WaitField(quota(canary, "quota"), `.metadata.annotations.nsonboard\.dev/budget-group`, "web")
	b.ask(canary, 6)
	b.waits(canary, 3, later+" (requests.cpu=3)")
	b.ask(later, 2)
	b.has(canary, 6)

	edit(1, "budget: {group: web, hard: {requests.cpu: 8}}")
	s.WaitField(quota(later, "quota"), `.metadata.annotations.nsonboard\.dev/budget-group`, "web")
	edit(2, "budget: {group: web, hard: {requests.cpu: 16}}"+waves)
	b.has(canary, 12)
	s.Must(b.gives(later, 2))
}

func TestABudgetEndsWithItsComponentOrItsField(t *testing.T) {
	b := newBudget(scenario.Shared(t))
	team := b.team("web", 3)
	leave := func(base string) string {
		name := b.admitted(base, team, 1)
		b.use(name, 1)
		b.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "")
		b.WaitPart(name, b.component, harness.Pending, "stays at zeros", "requests.cpu")
		return name
	}
	left := leave("first")
	b.Component("budget", regexp.MustCompile(`(?s)  budget:.*(  resources:)`).ReplaceAllString(b.spec, "$1"))
	b.WaitGone(quota(left, "quota"))

	b.Component("budget", b.spec)
	left, stays := leave("second"), b.admitted("stays", team, 1)
	b.use(stays, 1)
	b.Delete(scenario.Component(b.component))
	b.WaitGone(scenario.Component(b.component), quota(left, "quota"), quota(stays, "quota"))
}
