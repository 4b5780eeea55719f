package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/chaos/check"
	"github.com/nsonboard/nsonboard/test/harness"
)

const tenants = 6

// churn is the cluster's users. They go straight to the API server, and a fault may fail what they try.
type churn struct {
	*rig
	// pods outlast the churn, since the gate may hold them until all has healed.
	pods sync.WaitGroup

	mu sync.Mutex
	// done counts what worked, by kind.
	done map[string]int
}

// run returns once ctx has ended and only pods are in flight.
func (c *churn) run(ctx context.Context) {
	var users sync.WaitGroup
	for i := range uint64(tenants) {
		t := &tenant{churn: c, name: c.namespaceName(fmt.Sprint(i)), random: rand.New(rand.NewPCG(c.plan.seed, i+1))}
		c.checker.Name(t.name)
		users.Go(func() {
			for sleep(ctx, between(t.random, 0, 2)) {
				t.act(ctx)
			}
		})
	}
	users.Go(func() {
		random := rand.New(rand.NewPCG(c.plan.seed, tenants+2))
		for rotation := 1; sleep(ctx, between(random, 0.5, 5)); rotation++ {
			c.try(ctx, "source rotated", check.Source.Name, func(ctx context.Context) error { return c.writeSource(ctx, rotation) })
		}
	})
	random := rand.New(rand.NewPCG(c.plan.seed, tenants+1))
	for sleep(ctx, between(random, 0.2, 2.5)) {
		name := check.Churned[random.IntN(len(check.Churned))]
		c.try(ctx, "Component "+c.plan.edits(), name, func(ctx context.Context) error { return c.edit(ctx, name) })
	}
	users.Wait()
}

func (r *rig) namespaceName(suffix string) string {
	return fmt.Sprintf("seed%d-%s", r.plan.seed, suffix)
}

// writeSource puts the seed in the value, so that the first write is a change even where an earlier seed has run.
func (r *rig) writeSource(ctx context.Context, rotation int) error {
	return r.plane.Admin.ApplyYAML(ctx, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, stringData: {value: seed%d-%d}}",
		check.Source.Namespace, check.Source.Name, r.plan.seed, rotation))
}

// tenantNamespace has the value that the patch replaces.
func tenantNamespace(name string, labels map[string]string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: map[string]string{check.LevelAnnotation: check.OwnLevel}}}
}

// try lets a request finish when the churn stops, so that none lands after it.
func (c *churn) try(ctx context.Context, kind, name string, request func(context.Context) error) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	if err := request(ctx); err != nil {
		c.checker.Note("not done: %s, %s: %.200v", kind, name, err)
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.done[kind]++
	return true
}

func (c *churn) edit(ctx context.Context, name string) error {
	stored := harness.Component(name)
	if err := c.plane.Admin.Get(ctx, client.ObjectKey{Name: name}, stored); err != nil {
		return err
	}
	rollout := check.AtOnce
	if c.plan.staged {
		rollout = check.InWaves
	}
	spec, err := specJSON(name, check.Spec(name, stored.GetGeneration()+1, rollout, c.hook.spec()))
	if err != nil {
		return err
	}
	return c.plane.Admin.Patch(ctx, stored, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil,
		`[{"op": "test", "path": "/metadata/generation", "value": %d}, {"op": "replace", "path": "/spec", "value": %s}]`, stored.GetGeneration(), spec)))
}

func specJSON(name, specYAML string) ([]byte, error) {
	component, err := harness.NewComponent(name, specYAML)
	if err != nil {
		return nil, err
	}
	return json.Marshal(component.Object["spec"])
}

// tenant works on one namespace name.
type tenant struct {
	*churn
	name    string
	random  *rand.Rand
	existed bool
}

func (t *tenant) act(ctx context.Context) {
	admin, ns := t.plane.Admin, &corev1.Namespace{}
	err := admin.Get(ctx, client.ObjectKey{Name: t.name}, ns)
	if apierrors.IsNotFound(err) {
		t.create(ctx)
	}
	if err != nil || ns.DeletionTimestamp != nil {
		return // it looks again in a moment
	}
	switch roll := t.random.IntN(20); {
	case ns.Labels[harness.EnabledLabel] != "true" && roll < 14:
		t.label(ctx, "opted in", harness.EnabledLabel, `"true"`)
	case roll < 6:
		t.label(ctx, "relabelled", check.SizeLabel, t.pick(`"small"`, `"large"`, `"large"`, "null"))
	case roll < 9:
		t.label(ctx, "relabelled", check.TierLabel, t.pick(`"gold"`, `"gold"`, "null"))
	case roll < 11:
		t.label(ctx, "opted out", harness.EnabledLabel, t.pick(`"false"`, "null"))
	case roll < 13:
		t.deleteConfigMap(ctx)
	case roll < 15:
		t.racePod(ctx)
	case roll < 16:
		t.intrude(ctx)
	case roll < 17:
		t.copySettings(ctx)
	default:
		t.try(ctx, "deleted", t.name, func(ctx context.Context) error { return admin.Delete(ctx, ns) })
	}
}

func (t *tenant) pick(choices ...string) string { return choices[t.random.IntN(len(choices))] }

// create makes a namespace that has opted in, with a pod at its heels, or one where someone else's object comes first.
func (t *tenant) create(ctx context.Context) {
	ns := tenantNamespace(t.name, map[string]string{
		check.SizeLabel: t.pick("small", "large"), check.TierLabel: t.pick("gold", "gold", "tin"),
	})
	kind, next := "created", t.intrude
	if t.existed {
		kind = "recreated"
	}
	if t.random.IntN(5) > 0 {
		ns.Labels[harness.EnabledLabel], next = "true", t.racePod
	}
	if t.try(ctx, kind, t.name, func(ctx context.Context) error { return t.plane.Admin.Create(ctx, ns) }) {
		t.existed = true
		next(ctx)
	}
}

func (t *tenant) label(ctx context.Context, kind, key, jsonValue string) {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: %s}}}`, key, jsonValue))
	t.try(ctx, kind, t.name, func(ctx context.Context) error {
		return t.plane.Admin.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.name}}, patch)
	})
}

func (t *tenant) racePod(ctx context.Context) {
	t.pods.Go(func() {
		t.try(ctx, "pod tried", t.name, func(ctx context.Context) error {
			err := t.plane.Admin.Create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: t.name, GenerateName: "app-"},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app.invalid/app"}}},
			})
			if err != nil && strings.Contains(err.Error(), "pods.nsonboard.dev") {
				return nil // the gate has stopped it
			}
			return err
		})
	})
}

// intrude makes an object of someone else's, with a name that the Component app uses.
func (t *tenant) intrude(ctx context.Context) {
	meta := metav1.ObjectMeta{Namespace: t.name, Name: t.pick("settings", "extra", "deployer"), Labels: map[string]string{check.ForeignLabel: "true"}}
	var object client.Object = &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"value": "theirs"}}
	if meta.Name == "deployer" {
		object = &corev1.ServiceAccount{ObjectMeta: meta}
	}
	t.try(ctx, "clashing object made", t.name, func(ctx context.Context) error { return t.plane.Admin.Create(ctx, object) })
}

// copySettings makes a renamed copy, which bears nsonboard's marks and is the tenant's all the same.
func (t *tenant) copySettings(ctx context.Context) {
	t.try(ctx, "object copied", t.name, func(ctx context.Context) error {
		var original corev1.ConfigMap
		if err := t.plane.Admin.Get(ctx, client.ObjectKey{Namespace: t.name, Name: "settings"}, &original); err != nil {
			return err
		}
		meta := metav1.ObjectMeta{Namespace: t.name, GenerateName: "copy-", Labels: original.Labels, Annotations: original.Annotations}
		metav1.SetMetaDataLabel(&meta, check.ForeignLabel, "true")
		return t.plane.Admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta, Data: original.Data})
	})
}

// deleteConfigMap causes drift if the object is nsonboard's, and ends a conflict if it is not.
func (t *tenant) deleteConfigMap(ctx context.Context) {
	key := client.ObjectKey{Namespace: t.name, Name: t.pick("settings", "extra", "token")}
	t.try(ctx, "object deleted", t.name, func(ctx context.Context) error {
		var object corev1.ConfigMap
		if err := t.plane.Admin.Get(ctx, key, &object); err != nil {
			return err
		}
		t.checker.Doom(object.UID)
		return t.plane.Admin.Delete(ctx, &object, client.Preconditions{UID: &object.UID})
	})
}
