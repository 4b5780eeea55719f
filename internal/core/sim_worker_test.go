package core_test

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// hookLoss is the name under which a leaving part tells of its record.
const hookLoss = "its record"

// worker is one run, in steps between which anything can happen.
type worker struct {
	*leader
	job    core.Job
	result core.Result
	wants  map[render.Ref]*decide.Desired
	digest string
	// reported holds the losses that the core was asked to consent to. Deferred says that one has no consent yet.
	reported []string
	consent  core.Consent
	deferred bool
	verdict  budget.Verdict
	failed   cause.ListError
}

type workStep func(then func(error))

func (r *worker) do(steps []workStep, end func(error)) {
	if len(steps) == 0 {
		end(nil)
		return
	}
	steps[0](func(err error) {
		if err != nil {
			end(err)
		} else if !r.dead {
			r.do(steps[1:], end)
		}
	})
}

func (r *worker) plan() []workStep {
	var steps []workStep
	job := &r.job
	if r.follows[job.Key], r.reads[job.Key] = nil, false; job.Unseen {
		live := r.lookUp(job.Key.Namespace)
		if job.Namespace.UID, job.Gone = live.UID, live.Gone; live.Concerns {
			return []workStep{r.fail(core.ErrOvertaken)}
		}
	}
	for _, record := range r.records[job.Key] {
		if record.Claim.IsZero() && (job.Remove || record.UID != job.Namespace.UID) {
			steps = append(steps, r.callHook(record.UID, false), func(then func(error)) { r.writeRecord(job.Key, core.Record{UID: record.UID}, then) })
		}
	}
	if !job.Remove {
		return append(steps, r.provision(r.compiled[job.RevisionID])...)
	}
	return []workStep{r.survey, r.share, r.takeAway, func(then func(error)) {
		if r.verdict.Lingers != "" {
			r.leave(r.verdict.Lingers, true)
		}
		if slices.Contains(r.reported, hookLoss) && !r.consent.Granted.Has(hookLoss) {
			r.leave(hookLoss, false)
		}
		if r.deferred {
			r.fail(nil)(then)
		} else {
			r.do(append([]workStep{r.patchLabel(false), r.fail(nil)}, steps...), then)
		}
	}}
}

func (r *worker) provision(revision *revision) (steps []workStep) {
	key, uid, own := r.job.Key, r.job.Namespace.UID, refOf(r.job.Key.Namespace, r.job.Key.Component)
	wants, err := revision.render(key.Component, r.job.Namespace, r.teams[key.Namespace].at(r.job.Now))
	rendering := r.rendering(r.job)
	r.wants, r.digest, r.reads[key] = wants, rendering.Digest, revision.ReadsData
	steps = append(steps, r.fail(nil), func(then func(error)) {
		r.result.Change = ask(r.leader, core.Rendered{Job: r.job, Rendering: rendering})
		if err == nil {
			then(nil)
		} else {
			r.share(func(error) { then(err) })
		}
	})
	if (revision.hook || revision.content == initial) &&
		!slices.ContainsFunc(r.records[key], func(record core.Record) bool { return record.UID == uid && (record.OwesRemoval || !revision.hook) }) {
		steps = append(steps, func(then func(error)) {
			r.writeRecord(key, core.Record{UID: uid, OnboardingID: r.job.Tenant().OnboardingID, OwesRemoval: revision.hook, Requesters: []string{}}, then)
		})
	}
	if revision.hook {
		steps = append(steps, r.callHook(uid, true))
	}
	steps, r.result.Objects = append(steps, r.survey, r.share), len(r.wants)
	for _, ref := range sortedRefs(r.wants) {
		if ref != own || revision.content != fails {
			steps = append(steps, r.ensure(ref))
			continue
		}
		r.checkCanary(key.Namespace)
		r.failed = append(r.failed, errors.New("the object is invalid"))
	}
	return append(steps, r.fail(nil), r.takeAway, r.patchLabel(revision.content == labelling), func(then func(error)) {
		r.succeeded(key, revision.Hash(r.job.Namespace).String())
		then(nil)
	})
}

func (r *worker) unrendered() []render.Ref {
	return slices.DeleteFunc(objectsOf(r.view, r.job.Key), func(ref render.Ref) bool { return r.job.Gone || r.wants[ref] != nil })
}

func (r *worker) survey(then func(error)) {
	job, revision := r.job, r.compiled[r.job.RevisionID]
	survey := core.Surveyed{Job: job, Empties: len(r.wants) == 0}
	for _, ref := range r.unrendered() {
		action := decide.Object(r.caseOf(ref, r.view[ref])).Action
		byData := !job.Remove && revision.looksUp && strings.HasPrefix(ref.Name, teamAdmin) && revision.mayMake(job.Key.Component, ref)
		loss := core.Loss{Name: ref.Name, Waits: action == decide.Wait, Destroys: action == decide.Delete, ByData: byData}
		if heir := (queue.Key{Component: r.heirOf(ref), Namespace: ref.Namespace}); loss.Waits && heir.Component != "" {
			loss.Heir, loss.Seen = heir, "wanted as "+r.hashIn(r.state.Neighbour(heir).Latest, ref)
		}
		if loss.Waits || r.view[ref].Hash != ownership.HashDrained {
			survey.Losses = append(survey.Losses, loss)
		}
	}
	if job.Remove && slices.ContainsFunc(r.records[job.Key], func(record core.Record) bool {
		return record.UID == job.Namespace.UID && !job.Gone && record.Claim.IsZero()
	}) {
		survey.Losses = append(survey.Losses, core.Loss{Name: hookLoss, Destroys: !job.Orphan})
	}
	for _, loss := range survey.Losses {
		if !loss.Waits {
			r.reported = append(r.reported, loss.Name)
		}
	}
	if r.consent = ask(r.leader, survey); r.consent.Counted {
		r.update(core.RemovalsDue{Component: job.Key.Component}, then)
	} else {
		then(nil)
	}
}

func (r *worker) ensure(ref render.Ref) workStep {
	return func(then func(error)) {
		stored := r.view[ref]
		if other := holder(stored); other != "" && other != r.job.Key.Component {
			if r.follow(ref); !r.watching[other] {
				stored = nil
			}
		}
		r.converge(ref, stored, func(d decide.Decision) {
			if d.Action == decide.Wait {
				r.result.Waiting, r.result.Lingers = ref.Name+" "+d.Why, true
			}
		})(func(err error) {
			if ref.Kind == budget.QuotaKind && r.verdict.Err != nil {
				r.failed = append(r.failed, r.verdict.Err)
			} else if ref.Kind == budget.QuotaKind {
				r.result.Waiting += r.verdict.Waiting
			}
			then(err)
		})
	}
}

func (r *worker) takeAway(then func(error)) {
	var steps []workStep
	for _, ref := range r.unrendered() {
		steps = append(steps, func(then func(error)) {
			if action := decide.Object(r.caseOf(ref, r.view[ref])).Action; action != decide.Wait && action != decide.Leave && !r.consent.Granted.Has(ref.Name) && cmp.Or(r.view[ref], &ownership.Object{}).Hash != ownership.HashDrained {
				r.leave(ref.Name, false)
				then(nil)
				return
			}
			r.converge(ref, r.view[ref], func(d decide.Decision) {
				if d.Action == decide.Wait {
					r.leave(ref.Name+" "+d.Why, true)
				}
				if heir := r.heirOf(ref); d.Action == decide.Wait && heir != "" {
					if r.result.Lingers = true; heir != r.job.Key.Component {
						r.result.Heirs = append(r.result.Heirs, queue.Key{Component: heir, Namespace: ref.Namespace})
					}
				}
			})(then)
		})
	}
	r.do(steps, func(err error) { then(cmp.Or(err, r.failed.Err())) })
}

func (r *worker) leave(what string, waits bool) {
	r.result.Left += what + "; "
	r.deferred, r.result.Again = r.deferred || !waits, r.result.Again || (!waits && !slices.Contains(r.reported, what))
}

func (r *worker) follow(ref render.Ref) { r.follows[r.job.Key] = append(r.follows[r.job.Key], ref) }

// converge stands in for package apply. An object's failure does not end the run.
func (r *worker) converge(ref render.Ref, stored *ownership.Object, left func(decide.Decision)) workStep {
	return func(then func(error)) {
		if r.offBasis(ref, stored) {
			r.fail(core.ErrOvertaken)(then)
			return
		}
		d := decide.Object(r.caseOf(ref, stored))
		if d.Action == decide.Leave || d.Action == decide.Wait || d.Action == decide.Conflict {
			if left(d); d.Action == decide.Wait {
				r.follow(ref)
			} else if d.Err != nil {
				r.failed = append(r.failed, d.Err)
			}
			then(nil)
			return
		}
		r.write(func() (change, error) { return r.store(ref, stored, d) }, func(err error) {
			switch {
			case errors.Is(err, errConflict), err == nil && d.Action == decide.Delete && (stored.Finalizers || d.Drain):
				if stored == nil {
					r.follow(ref)
				}
				r.converge(ref, r.objects[ref], left)(then)
			case errors.Is(err, errUnavailable):
				r.failed, r.result.Unanswered = append(r.failed, err), r.result.Unanswered || (ref.Kind == budget.QuotaKind && r.wants[ref] != nil)
				then(nil)
			default:
				then(err)
			}
		})
	}
}

// store is a write's arrival at the API server.
func (r *worker) store(ref render.Ref, stored *ownership.Object, d decide.Decision) (change, error) {
	key := r.job.Key
	switch {
	case ref.Kind == budget.QuotaKind:
		return r.storeQuota(ref, stored, d)
	case r.overtaken():
		return nil, core.ErrOvertaken
	case r.objects[ref] != stored:
		return nil, errConflict
	case d.Action == decide.Delete:
		r.checkDeletion(r.job, ref)
		return r.putObject(ref, deleted(*stored), key.Component), nil
	}
	// No one is left to remove what a dead leader's write brings after its Component has finished leaving.
	if c := r.components[key.Component]; r.dead && !r.job.Remove && (c == nil || c.DeletionTimestamp != nil) {
		r.mayLeave.Insert(key.Component)
	}
	return r.putObject(ref, &ownership.Object{Marks: d.Marks, Finalizers: stored != nil && stored.Finalizers}, key.Component), nil
}

func (r *worker) caseOf(ref render.Ref, stored *ownership.Object) decide.Case {
	job := r.job
	c := decide.Case{
		Part: decide.Part{Component: job.Key.Component, Namespace: ref.Namespace, UID: types.UID(job.Namespace.UID), Orphan: job.Orphan, Exiting: job.Exiting},
		Ref:  ref, Desired: r.wants[ref], Stored: stored, Intact: true,
	}
	if c.LeavesBudget = job.Remove && !job.Deleting; c.Desired == nil {
		c.Needed, c.Heir, c.Failing = job.Remove && job.Orphan, r.heirOf(ref), len(r.failed) > 0
	} else if other := holder(stored); other != "" {
		r.result.Borrows = r.result.Borrows || other != job.Key.Component
		n, own := r.state.Neighbour(queue.Key{Component: other, Namespace: ref.Namespace}), r.state.Component(job.Key.Component)
		if c.Holder = (&decide.Holder{Now: r.hashIn(n.Now, ref), Latest: r.hashIn(n.Latest, ref)}); n.Component != nil && own != nil {
			c.Holder.Orphan = n.Component.Spec.RemovalPolicy == v1alpha1.RemovalOrphan
			c.Holder.OtherAccount = !reflect.DeepEqual(n.Component.Spec.ServiceAccountRef, own.Spec.ServiceAccountRef)
		}
	}
	return c
}

func (r *worker) hashIn(job *core.Job, ref render.Ref) string {
	if job == nil {
		return ""
	}
	revision := r.compiled[job.RevisionID]
	if revision == nil {
		return decide.Unrenderable
	}
	switch objects, err := revision.render(job.Key.Component, job.Namespace, r.teams[ref.Namespace].at(r.now)); {
	case err != nil && revision.mayMake(job.Key.Component, ref):
		return decide.Unrenderable
	case objects[ref] == nil:
		return ""
	default:
		return objects[ref].Hash
	}
}

func (r *worker) heirOf(ref render.Ref) string {
	for _, component := range componentNames {
		n := r.state.Neighbour(queue.Key{Component: component, Namespace: ref.Namespace})
		for _, job := range []*core.Job{n.Now, n.Latest} {
			if job != nil && job.RevisionID != "" && r.hashIn(job, ref) != "" &&
				(component != r.job.Key.Component || (job == n.Latest && job.RevisionID != r.job.RevisionID)) {
				return component
			}
		}
	}
	return ""
}

func (r *worker) fail(err error) workStep {
	return func(then func(error)) { r.after(r.latency(), func() { then(err) }) }
}

func (r *worker) callHook(uid string, onboard bool) workStep {
	return func(then func(error)) {
		if r.fault(10) {
			r.fail(errors.New("the hook answers 503"))(then)
			return
		}
		if r.served[tenancy{r.job.Key, uid}] = true; !onboard {
			delete(r.served, tenancy{r.job.Key, uid})
		}
		r.fail(nil)(then)
	}
}

func (r *worker) overtaken() bool {
	live := r.lookUp(r.job.Key.Namespace)
	return live.Gone || live.UID != r.job.Namespace.UID
}

func (r *worker) patchLabel(wanted bool) workStep {
	name, label := r.job.Key.Namespace, r.job.Key.Component
	return func(then func(error)) {
		if r.overtaken() || (r.namespaces[name].Labels[label] != "") == wanted {
			then(nil)
			return
		}
		r.editNamespace(name, func(ns *corev1.Namespace) {
			if ns.Labels[label] = "on"; !wanted {
				delete(ns.Labels, label)
			}
		})
		r.result.PatchedNamespace = r.namespaces[name].ResourceVersion
		r.fail(nil)(then)
	}
}
