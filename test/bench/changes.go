package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

const (
	// member begins the names of the namespaces that a change is timed in.
	member = "member"

	valueInput = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: input}, data: {value: %s}}`
	settings   = `{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: settings}, spec: {%s}}`
	fromLookup = `lookups: [{name: input, ref: {apiVersion: v1, kind: ConfigMap, namespace: default, name: input}}],
  resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {value: '${lookups.input.data.value}'}}]`
	fromSource = `resources: [copy: {kind: ConfigMap, namespace: default, name: input, as: settings}]`
	fromSpec   = `resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {value: %s}}]`
)

// change is one way to give every namespace's ConfigMap a new value. Edit is a manifest with a place for that.
type change struct{ name, component, edit string }

var changes = []change{
	{"lookup", fmt.Sprintf(settings, fromLookup), valueInput},
	{"source", fmt.Sprintf(settings, fromSource), valueInput},
	{"Component", "", fmt.Sprintf(settings, fromSpec)},
}

func (b *bench) changes(ctx context.Context) error {
	for _, c := range changes {
		fleets := map[*rig]*valueWatch{}
		if err := b.inTurns(ctx, true, func(r *rig, run int) (err error) {
			if run == 0 {
				if fleets[r], err = r.populate(ctx, c, b.changeSize); err != nil {
					return err
				}
			}
			if err := b.timeChange(ctx, fleets[r], c, run); err != nil || run < b.runs-1 {
				return err
			}
			return b.besideChange(ctx, fleets[r], c)
		}); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}

// valueWatch counts, as any client might, the members that have each value in a ConfigMap.
type valueWatch struct {
	*rig
	members []string
	// has and lastAt are guarded by the observer's mutex.
	has    map[string]int
	lastAt time.Time
	// notedAt is when a member's Namespace last changed. That mutex guards it too.
	notedAt time.Time
}

// populate makes namespaces that have one ConfigMap of nsonboard's, and one for the floor.
func (r *rig) populate(ctx context.Context, c change, size int) (*valueWatch, error) {
	if err := r.Admin.ApplyYAML(ctx, fmt.Sprintf(c.edit, "first")+"\n---\n"+c.component); err != nil {
		return nil, err
	}
	w := &valueWatch{rig: r, has: map[string]int{}}
	if _, err := r.burst(ctx, size, func(ctx context.Context) (*tenant, error) {
		t, err := r.create(ctx, member, r.optInLabels())
		if err != nil {
			return nil, err
		}
		r.mu.Lock()
		w.members = append(w.members, t.name)
		r.mu.Unlock()
		return t, r.Admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: t.name, Name: "floor"}, Data: map[string]string{"value": "first"}})
	}, onboarded); err != nil {
		return nil, err
	}
	core := informers.NewSharedInformerFactory(r.kube, 0).Core().V1()
	return w, errors.Join(r.watch("values", core.ConfigMaps().Informer(), cache.ResourceEventHandlerFuncs{UpdateFunc: w.updated}),
		r.watch("members", core.Namespaces().Informer(), cache.ResourceEventHandlerFuncs{UpdateFunc: w.noted}), r.settle(ctx))
}

func (w *valueWatch) noted(_, _ any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notedAt = time.Now()
}

func (w *valueWatch) updated(old, item any) {
	before, _ := old.(*corev1.ConfigMap)
	if after, ok := item.(*corev1.ConfigMap); ok && strings.HasPrefix(after.Namespace, member) && after.Data["value"] != before.Data["value"] {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.has[after.Data["value"]]++
		w.lastAt = time.Now()
	}
}

// lacking returns how many members have yet to get the value, and when the last change came.
func (w *valueWatch) lacking(value string) (int, time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.members) - w.has[value], w.lastAt
}

// patchAll is the floor: 16 clients merge-patch the ConfigMaps, in protobuf.
func (w *valueWatch) patchAll(ctx context.Context, value string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	patch := fmt.Appendf(nil, `{"data": {"value": %q}}`, value)
	for _, namespace := range w.members {
		group.Go(func() error {
			_, err := w.kube.CoreV1().ConfigMaps(namespace).Patch(ctx, "floor", types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		})
	}
	return group.Wait()
}

// spread is what it took until every member had a value. Only the seconds leave out the aftermath.
type spread struct {
	seconds float64
	// noted is how long it took until the last Namespace was written, if any was.
	noted    float64
	cpu      cpuUse
	requests requestCount
}

func (b *bench) spreadOf(ctx context.Context, w *valueWatch, name, value string, begin func() error) (s spread, err error) {
	before, err := w.apiRequests(ctx)
	if err != nil {
		return s, err
	}
	var began time.Time
	s.cpu, err = w.cpuOf(ctx, func() error {
		return b.profiling(ctx, w.rig, name, func() error {
			began = time.Now()
			if err := begin(); err != nil {
				return err
			}
			last, err := awaitAll(ctx, "namespaces with the value "+value, func() (int, time.Time) { return w.lacking(value) })
			s.seconds = last.Sub(began).Seconds()
			return err
		})
	})
	w.mu.Lock()
	s.noted = w.notedAt.Sub(began).Seconds()
	w.mu.Unlock()
	after, readErr := w.apiRequests(ctx)
	s.requests = requestCount{after.writes - before.writes, after.reads - before.reads}
	return s, errors.Join(err, readErr)
}

func (b *bench) timeChange(ctx context.Context, w *valueWatch, c change, run int) error {
	var floor, ours spread
	byHand, edited := fmt.Sprint("by-hand-", run), fmt.Sprint("edited-", run)
	sides := []func() error{func() (err error) {
		floor, err = b.spreadOf(ctx, w, c.name+"-floor", byHand, func() error { return w.patchAll(ctx, byHand) })
		return err
	}, func() (err error) {
		ours, err = b.spreadOf(ctx, w, c.name, edited, func() error { return w.Admin.ApplyYAML(ctx, fmt.Sprintf(c.edit, edited)) })
		return err
	}}
	if run%2 == 1 {
		slices.Reverse(sides)
	}
	for _, side := range sides {
		if err := side(); err != nil {
			return err
		}
	}
	name, size := "edit of a "+c.name+": ", float64(len(w.members))
	b.add(name+"floor, ms a namespace", floor.seconds*1000/size)
	b.add(name+"ms a namespace", ours.seconds*1000/size)
	b.add(name+"time ÷ floor", ours.seconds/floor.seconds)
	if ours.noted > 0 {
		b.add(name+"time ÷ floor, until the Namespaces say so", ours.noted/floor.seconds)
	}
	if run == 0 { // it meets the objects as they were created, and a process that has never changed them
		b.add(name+"time ÷ floor, the first", ours.seconds/floor.seconds)
	}
	b.add(name+"writes a namespace", ours.requests.writes/size)
	b.add(name+"reads a namespace", ours.requests.reads/size)
	b.add(name+"Kubernetes' CPU a namespace for the floor, ms", floor.cpu.kubernetes*1000/size)
	b.add(name+"Kubernetes' CPU a namespace for nsonboard, ms", ours.cpu.kubernetes*1000/size)
	b.add(name+"nsonboard's own CPU a namespace, ms", ours.cpu.nsonboard*1000/size)
	return nil
}

// besideChange makes new namespaces, one after another, while a change spreads.
func (b *bench) besideChange(ctx context.Context, w *valueWatch, c change) error {
	began := time.Now()
	if err := w.Admin.ApplyYAML(ctx, fmt.Sprintf(c.edit, "last")); err != nil {
		return err
	}
	var times []float64
	for lacking := 1; lacking > 0 && time.Since(began) < patience; lacking, _ = w.lacking("last") {
		took, err := w.oneAtATime(ctx, w.optIn, onboarded, upTo(1))
		if err != nil {
			return err
		}
		times = append(times, took.onboarded*1000)
	}
	b.add("edit of a "+c.name+": a new namespace meanwhile, median, ms", median(times))
	b.add("edit of a "+c.name+": a new namespace meanwhile, p95, ms", quantile(times, 0.95))
	return w.settle(ctx)
}
