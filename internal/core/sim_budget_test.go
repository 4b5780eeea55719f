package core_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// A namespace's label team is its group, and its label cpu what it asks. Each pod takes one CPU.
const cpu = "requests.cpu"

var teamNames = []string{"red", "blue"}

// budgets is what a seed with a budget adds to the cluster.
type budgets struct {
	// limits holds each group's budgets so far, the latest last.
	limits map[string][]limit
	// pods and enforced, which is status.hard, are by namespace. So is charged, the group that the pods were started in.
	pods, enforced map[string]int64
	charged        map[string]string
	// sums holds each group's shares after the last step. Decided is when the run was asked for whose write this step has landed.
	sums    map[string]int64
	decided time.Time
}

type limit struct {
	since time.Time
	cpus  int64
}

func cpus(n int64) budget.Amounts {
	return budget.Amounts{cpu: *resource.NewQuantity(n, resource.DecimalSI)}
}

func cpusIn(amounts budget.Amounts) int64 {
	amount := amounts[cpu]
	return amount.Value()
}

func quotaRef(namespace string) render.Ref {
	return render.Ref{Kind: budget.QuotaKind, Namespace: namespace, Name: "quota"}
}

func desiredQuota(group string, hard budget.Amounts) *decide.Desired {
	return &decide.Desired{Spec: &v1alpha1.Resource{Protect: true}, Hash: group + "/" + hard.String()}
}

// askOf has no Budget. It is nil for a namespace that names no team.
func askOf(ns nsmeta.Inputs) *budget.Ask {
	asked, err := strconv.ParseInt(cmp.Or(ns.Labels["cpu"], "1"), 10, 64)
	if err != nil || ns.Labels["team"] == "" {
		return nil
	}
	return &budget.Ask{Group: ns.Labels["team"], Name: "quota", Hard: cpus(asked)}
}

// teamLife is tenants who try all that might get them more than their team's budget.
func (w *world) teamLife() {
	w.budgets = budgets{limits: map[string][]limit{}, pods: map[string]int64{}, enforced: map[string]int64{}, charged: map[string]string{}}
	for _, team := range teamNames {
		w.setBudget(team, 4)
	}
	w.editComponent("a", func(spec *v1alpha1.ComponentSpec) {
		spec.Budget, spec.RemovalPolicy = &v1alpha1.Budget{}, pick(w, "", "", v1alpha1.RemovalOrphan)
	})
	w.pass(time.Second)
	w.faulty = true
	for range 60 {
		w.teamActs(pick(w, namespaceNames...))
		w.pass(w.upTo(pick(w, 20*time.Millisecond, 200*time.Millisecond, 2*time.Second)))
	}
}

func (w *world) teamActs(name string) {
	label := func(key, value string) {
		w.note("SET %s of %s to %q", key, name, value)
		w.editNamespace(name, func(ns *corev1.Namespace) {
			if ns.Labels[key] = value; value == "" {
				delete(ns.Labels, key)
			}
		})
	}
	switch ns, act := w.namespaces[name], w.random.IntN(24); {
	case act == 0:
		w.crash()
	case act == 1:
		w.setBudget(pick(w, teamNames...), pick[int64](w, 2, 4, 6))
	case ns == nil:
		w.createNamespace(name)
		label("team", pick(w, teamNames...))
	case ns.DeletionTimestamp != nil:
	case act < 4:
		w.deleteNamespace(name)
	case act < 6:
		label(optIn, map[string]string{"": "true"}[ns.Labels[optIn]])
	case act < 9:
		label("team", pick(w, "red", "blue", "red", "blue", ""))
	case act < 16:
		label("cpu", pick(w, "0", "1", "2", "3", "4"))
	case act < 21:
		w.startPods(name)
	default:
		w.endPods(name)
	}
}

func (w *world) setBudget(team string, n int64) {
	w.note("EDIT the budget of %s to %d", team, n)
	w.limits[team] = append(w.limits[team], limit{w.now, n})
	w.changed("Budget", team, func(l *leader, _ bool) {
		l.limits[team] = n
		l.send(core.InputChanged{Component: "a", Namespaces: namespaceNames, Change: core.Change{Trigger: queue.TriggerLookup, Input: team}})
	})
}

// largestBudget returns the most that a group has had at any time since another.
func (w *world) largestBudget(team string, since time.Time) (most int64) {
	for _, l := range slices.Backward(w.limits[team]) {
		if most = max(most, l.cpus); l.since.Before(since) {
			break
		}
	}
	return most
}

// startPods takes all that admission lets it. It goes by status.hard, and adds to status.used itself.
func (w *world) startPods(name string) {
	quota := w.objects[quotaRef(name)]
	if quota == nil || len(quota.Quota.Used) == 0 || cpusIn(quota.Quota.Used) >= w.enforced[name] {
		return
	}
	w.pods[name] += w.enforced[name] - cpusIn(quota.Quota.Used)
	w.note("START pods in %s, which now has %d", name, w.pods[name])
	w.putQuota(name, quota.Marks, quota.Quota.Group, quota.Quota.Hard, cpus(w.enforced[name]), "")
}

func (w *world) endPods(name string) {
	w.note("END the pods of %s", name)
	w.pods[name] = 0
	w.countPods(name)
}

// countPods is the quota controller.
func (w *world) countPods(name string) {
	w.after(w.latency(), func() {
		quota := w.objects[quotaRef(name)]
		if quota != nil && (len(quota.Quota.Used) == 0 || cpusIn(quota.Quota.Used) != w.pods[name] || cpusIn(quota.Quota.Hard) != w.enforced[name]) {
			w.enforced[name] = cpusIn(quota.Quota.Hard)
			w.putQuota(name, quota.Marks, quota.Quota.Group, quota.Quota.Hard, cpus(w.pods[name]), "")
		}
	})
}

func (w *world) putQuota(name string, marks ownership.Marks, group string, hard, used budget.Amounts, writer string) change {
	if len(used) == 0 {
		w.enforced[name] = 0
	}
	w.charged[name] = group
	w.countPods(name)
	share := cpus(max(cpusIn(hard), w.enforced[name], cpusIn(used)))
	w.note("the quota of %s in %s is %s, with %s used and a share of %s", name, group, hard, used, share)
	return w.putObject(quotaRef(name), &ownership.Object{Marks: marks, Quota: &budget.Quota{
		Name: "quota", Group: group, Resources: hard.Names(), Hard: hard, Used: used, Share: share,
	}}, writer)
}

// shareOf shares no code with the ledger.
func (w *world) shareOf(name string) int64 {
	if quota := w.objects[quotaRef(name)]; quota != nil {
		return max(cpusIn(quota.Quota.Hard), w.enforced[name], cpusIn(quota.Quota.Used), w.pods[name])
	}
	return w.pods[name]
}

// checkBudgets follows every step: none raises a group's shares past its budget.
func (w *world) checkBudgets() {
	if w.limits == nil {
		return
	}
	before := w.sums
	w.sums = map[string]int64{}
	for _, name := range namespaceNames {
		w.sums[w.charged[name]] += w.shareOf(name)
	}
	for _, team := range teamNames {
		if most := w.largestBudget(team, w.decided); w.sums[team] > max(before[team], most) {
			w.breaks("the shares of %s go from %d to %d, past its budget of %d", team, before[team], w.sums[team], most)
		}
	}
	w.decided = w.now
}

// checkSharesAtRest: a namespace has a quota whether it fits or not, and waits only while it does not.
func (w *world) checkSharesAtRest() {
	for _, name := range namespaceNames {
		ns := w.namespaces[name]
		if w.limits == nil || !w.wanted(queue.Key{Component: "a", Namespace: name}) || askOf(nsmeta.InputsOf(ns)) == nil {
			continue
		}
		ask, part := askOf(nsmeta.InputsOf(ns)), nsmeta.PartOf(ns, "a")
		others := w.sums[ask.Group]
		if w.charged[name] == ask.Group {
			others -= w.shareOf(name)
		}
		for _, other := range namespaceNames {
			// One that can't be rendered keeps a claim whose quota was never written, since nothing tells of its pods.
			if records := w.records[queue.Key{Component: "a", Namespace: other}]; len(records) > 0 && w.objects[quotaRef(other)] == nil {
				others += cpusIn(records[0].Claim.Shares[ask.Group])
			}
		}
		switch fits := others+max(cpusIn(ask.Hard), w.pods[name]) <= w.largestBudget(ask.Group, w.now); {
		case w.objects[quotaRef(name)] == nil:
			w.breaks("%s has no quota, and says %q", name, part.Message)
		case part.Phase != v1alpha1.PhaseActive && (fits || part.Reason != v1alpha1.ReasonOverBudget):
			w.breaks("%s asks for %s, the others in %s hold %d, and it says %q", name, ask.Hard, ask.Group, others, part.Message)
		}
	}
}

func (w *world) mendBudgets() {
	if w.limits == nil {
		return
	}
	for _, team := range teamNames {
		w.setBudget(team, 100)
	}
	for _, name := range slices.Sorted(maps.Keys(w.namespaces)) {
		w.endPods(name)
		w.editNamespace(name, func(ns *corev1.Namespace) { ns.Labels["team"] = cmp.Or(ns.Labels["team"], "red") })
	}
}

// ask stands in for Worker.askOf, with the budget that the watch shows.
func (l *leader) ask(job core.Job) *budget.Ask {
	ask := askOf(job.Namespace)
	if ask == nil || job.Remove || !l.compiled[job.RevisionID].Budgeted {
		return nil
	}
	ask.Budget = cpus(l.limits[ask.Group])
	return ask
}

// share stands in for Run.Share and Run.Claim.
func (r *worker) share(then func(error)) {
	key, asked := r.job.Key, r.ask(r.job)
	if !r.job.InBudget {
		then(nil)
		return
	}
	if asked != nil && asked.Raises(cmp.Or(r.view[quotaRef(key.Namespace)], &ownership.Object{}).Quota) {
		asked.Budget = cpus(r.largestBudget(asked.Group, r.job.Asked))
	}
	r.verdict = ask(r.leader, core.ShareAsked{Job: r.job, Ask: asked})
	claim, had := r.verdict.Claim, r.records[key]
	if r.verdict.Deferred {
		r.fail(core.ErrOvertaken)(then)
		return
	}
	if asked != nil && r.verdict.Hard == nil {
		r.verdict.Group, r.verdict.Hard = asked.Group, asked.Hard
	}
	if asked != nil {
		r.wants[quotaRef(key.Namespace)] = desiredQuota(r.verdict.Group, r.verdict.Hard)
	}
	if ns := r.namespaces[key.Namespace]; claim.IsZero() && len(had) > 0 && ns != nil && ns.DeletionTimestamp != nil {
		r.verdict.Lingers, r.result.Lingers = budget.AwaitsPods, true
		then(nil)
		return
	}
	if r.job.Gone && !claim.IsZero() {
		then(nil)
		return
	}
	steps := []workStep{r.storeClaim(r.job.Namespace.UID, claim)}
	for _, record := range had {
		if record.UID != r.job.Namespace.UID {
			steps = append(steps, r.storeClaim(record.UID, budget.Claim{}))
		}
	}
	r.do(steps, then)
}

// storeClaim writes only onto the record that it has seen.
func (r *worker) storeClaim(uid string, claim budget.Claim) workStep {
	find := func(records []core.Record) (found budget.Claim) {
		if at := slices.IndexFunc(records, func(record core.Record) bool { return record.UID == uid }); at >= 0 {
			found = records[at].Claim
		}
		return found
	}
	return func(then func(error)) {
		key := r.job.Key
		seen := find(r.records[key])
		if seen.Equal(claim) {
			then(nil)
			return
		}
		r.writeRecordIf(func() bool { return find(r.world.records[key]).Equal(seen) }, key, core.Record{UID: uid, OnboardingID: r.job.Tenant().OnboardingID, Claim: claim}, then)
	}
}

// offBasis stands in for package apply's check that a quota is as its Verdict took it to be.
func (r *worker) offBasis(ref render.Ref, stored *ownership.Object) bool {
	if ref.Kind != budget.QuotaKind || r.wants[ref] == nil || cmp.Or(stored, &ownership.Object{}).Quota.SameAs(r.verdict.Basis) {
		return false
	}
	r.seen[[2]string{"Object", ref.Key()}], r.result.Again = r.version, true
	if r.view[ref] != r.objects[ref] {
		r.showObject(ref, r.objects[ref], r.job.Key.Component)
	}
	return true
}

// storeQuota is store for a quota. A create has no precondition, and so lands in a later namespace of the name too.
func (r *worker) storeQuota(ref render.Ref, stored *ownership.Object, d decide.Decision) (change, error) {
	switch r.decided = r.job.Asked; {
	case r.objects[ref] != stored:
		return nil, errConflict
	case r.lookUp(ref.Namespace).Gone && stored == nil:
		return nil, core.ErrOvertaken
	case stored == nil:
		return r.putQuota(ref.Namespace, d.Marks, r.verdict.Group, r.verdict.Hard, nil, "a"), nil
	case d.Drain:
		return r.putQuota(ref.Namespace, d.Marks, stored.Quota.Group, stored.Quota.Zeros(), stored.Quota.Used, "a"), nil
	case d.Action == decide.Delete:
		return r.putObject(ref, nil, "a"), nil
	case d.Action == decide.Release:
		return r.putQuota(ref.Namespace, d.Marks, stored.Quota.Group, stored.Quota.Hard, stored.Quota.Used, "a"), nil
	default:
		return r.putQuota(ref.Namespace, d.Marks, r.verdict.Group, r.verdict.Hard, stored.Quota.Used, "a"), nil
	}
}

func (l *leader) showQuota(key queue.Key, ref render.Ref) {
	if ref.Kind == budget.QuotaKind {
		l.send(core.QuotaChanged{Key: key, Name: ref.Name, Quota: cmp.Or(l.view[ref], &ownership.Object{}).Quota})
	}
}
