package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// A hook is known by its URL, which hears of a namespace's leaving only from the last Component that has it there.

func callTo(record *records.Record, url string) int {
	return slices.IndexFunc(record.Calls, func(call records.Call) bool { return call.Hook.URL == url && !call.Leaving })
}

func hooksOf(job *Job) []v1alpha1.Hook {
	if job == nil || job.Revision == nil {
		return nil
	}
	return job.Revision.Spec.Hooks
}

func calls(job *Job, url string) bool {
	return slices.ContainsFunc(hooksOf(job), func(hook v1alpha1.Hook) bool { return hook.URL == url })
}

// inheritCalls takes each new hook's last call from a Component that has let it go, so that the hook gets an update.
// Just after an edit it waits for one that may be about to. Later on, the two are the hook's customers side by side.
func (r *Run) inheritCalls() error {
	for _, hook := range hooksOf(&r.job) {
		if slices.ContainsFunc(r.record.Calls, func(own records.Call) bool { return own.Hook.Name == hook.Name || own.Hook.URL == hook.URL }) {
			continue
		}
		var keeper string
		for _, other := range r.othersRecords() {
			at := callTo(other, hook.URL)
			if at >= 0 && calls(r.neighbour(other.Key).Latest, hook.URL) {
				keeper = other.Component
			} else if at >= 0 {
				call := other.Calls[at]
				call.Hook.Name, call.ID = hook.Name, ""
				r.record.Calls, keeper = append(r.record.Calls, call), ""
				break
			}
		}
		if keeper != "" && r.job.Fresh {
			return decide.CalledBy(hook.Name, keeper)
		}
	}
	return nil
}

// callLeftovers returns the calls on record to hooks that the part no longer has, last first.
func (r *Run) callLeftovers() (all []leftover) {
	for _, call := range slices.Backward(r.record.Calls) {
		name, url := call.Hook.Name, call.Hook.URL
		inSpec := slices.ContainsFunc(hooksOf(&r.job), func(hook v1alpha1.Hook) bool { return hook.Name == name })
		if !r.job.Remove && inSpec {
			continue
		}
		l := leftover{Loss: core.Loss{Name: "Hook " + name, Destroys: r.job.Remove && !r.job.Orphan}}
		for _, n := range r.beside(r.job.Key.Namespace) {
			switch {
			case call.Leaving || (!calls(n.Now, url) && !calls(n.Latest, url)):
			case n.key != r.job.Key && callTo(r.records.For(n.key, r.job.Namespace.UID), url) >= 0:
				l.harmless = true
			default:
				l.awaitHeir(n.key)
			}
		}
		// A mistyped hook that is dropped again would otherwise fail the part for good.
		lastTry := !inSpec && r.job.Revision != nil && !call.HasAnswered()
		if l.remove = func(ctx context.Context) error { return r.offboard(ctx, name, lastTry) }; l.harmless || (r.job.Remove && r.job.Orphan) {
			l.remove = func(ctx context.Context) error { return r.forgetCall(ctx, name) }
		}
		all = append(all, l)
	}
	return all
}

func (r *Run) offboard(ctx context.Context, name string, lastTry bool) error {
	err := r.hooks.Offboard(ctx, r.record, name, hooksOf(&r.job))
	if err != nil && lastTry && cause.Reason(err) == v1alpha1.ReasonHookFailed {
		return errors.Join(fmt.Errorf("%w; it was dropped and has never answered, so this was its last call", err), r.forgetCall(ctx, name))
	}
	return err
}

func (r *Run) forgetCall(ctx context.Context, name string) error {
	r.record.Calls = slices.DeleteFunc(r.record.Calls, func(call records.Call) bool { return call.Hook.Name == name })
	return r.records.Save(ctx, r.record)
}
