package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// A run is made of short bursts, so that a slow spell of the machine meets every side.
const costsSize, costsRounds = 50, 6

// duties are what nsonboard does and the floor does not, so that a plain client can take them on one by one.
type duties struct{ account, marks, status, apply bool }

// costs prices each thing that nsonboard adds: by giving it to the floor or, for admission, by taking it from nsonboard.
func (b *bench) costs(ctx context.Context) error {
	whole, noWebhook, noPolicies := &rig{}, &rig{}, &rig{}
	return b.withRigs(ctx, []*rig{whole, noWebhook, noPolicies}, func() error {
		for r, kind := range map[*rig]string{noWebhook: "mutatingwebhookconfigurations", noPolicies: "validatingadmissionpolicybindings"} {
			if _, err := r.Admin.Kubectl(ctx, "delete", kind, "--all"); err != nil {
				return err
			}
		}
		type side struct {
			name   string
			rig    *rig
			create maker
			until  goal
		}
		sides := []side{
			{"the floor", whole, whole.byHand, complete},
			{"… as a ServiceAccount", whole, whole.byHandWith(duties{account: true}), complete},
			{"… and with marks", whole, whole.byHandWith(duties{account: true, marks: true}), complete},
			{"… and a status write", whole, whole.byHandWith(duties{account: true, marks: true, status: true}), completeAndOnboarded},
			{"… and by server-side apply", whole, whole.byHandWith(duties{account: true, marks: true, status: true, apply: true}), completeAndOnboarded},
			{"nsonboard", whole, whole.optIn, completeAndOnboarded},
			{"… without its webhook", noWebhook, noWebhook.optIn, completeAndOnboarded},
			{"… without its policies", noPolicies, noPolicies.optIn, completeAndOnboarded},
		}
		for run := range b.runs {
			took, used := make([]float64, len(sides)), make([]float64, len(sides))
			random := rand.New(rand.NewPCG(uint64(run), 0))
			for range costsRounds {
				for _, i := range random.Perm(len(sides)) {
					s := sides[i]
					before, beforeErr := s.rig.cpu()
					burst, err := s.rig.burst(ctx, costsSize, s.create, s.until)
					after, afterErr := s.rig.cpu()
					if err := errors.Join(beforeErr, err, afterErr); err != nil {
						return fmt.Errorf("%s: %w", s.name, err)
					}
					took[i], used[i] = took[i]+burst.complete, used[i]+after.kubernetes-before.kubernetes
				}
			}
			for i, s := range sides {
				b.add("costs: "+s.name+": until the objects ÷ floor", took[i]/took[0])
				b.add("costs: "+s.name+": Kubernetes' CPU a namespace, ms", used[i]*1000/costsSize/costsRounds)
			}
		}
		return nil
	})
}

// byHandWith is the floor with some duties more.
func (r *rig) byHandWith(d duties) maker {
	as := r.Admin
	if d.account {
		as = r.as
	}
	return func(ctx context.Context) (*tenant, error) {
		t, err := r.create(ctx, "floor", nil)
		if err != nil {
			return nil, err
		}
		var group errgroup.Group
		for _, object := range workload(t.name) {
			if d.marks {
				mark(object, t)
			}
			group.Go(func() error {
				if d.apply {
					return applyAs(ctx, as, object)
				}
				return as.Create(ctx, object)
			})
		}
		if err = group.Wait(); err == nil && d.status {
			err = as.Status().Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.name}}, client.RawPatch(types.MergePatchType, []byte(statusPatch)))
		}
		if err != nil {
			return nil, fmt.Errorf("fill namespace %s: %w", t.name, err)
		}
		return t, nil
	}
}

// mark gives an object marks of the size of nsonboard's, under keys that nsonboard ignores.
func mark(object client.Object, t *tenant) {
	object.SetLabels(map[string]string{"bench.example/component": "guardrails"})
	object.SetAnnotations(map[string]string{"bench.example/owner": "guardrails/" + t.name + "/ServiceAccount/fetcher", "bench.example/applied": "0123456789ab"})
	object.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: t.name, UID: t.uid}})
}

const (
	activePart  = `"status": "True", "reason": "Provisioned", "message": "Provisioned 2 objects", "lastTransitionTime": "2026-01-01T00:00:00Z"`
	statusPatch = `{"metadata": {"labels": {"bench.example/phase": "Active"}, "annotations": {"bench.example/parts": "a=0123456789.0123456789,b=0123456789.0123456789,c=0123456789.0123456789"}},
"status": {"conditions": [{"type": "Onboarded", ` + activePart + `}, {"type": "bench.example/a", ` + activePart + `},
{"type": "bench.example/b", ` + activePart + `}, {"type": "bench.example/c", ` + activePart + `}]}}`
)

func applyAs(ctx context.Context, as *harness.User, object client.Object) error {
	kind, err := as.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	object.GetObjectKind().SetGroupVersionKind(kind)
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	return as.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, data), client.FieldOwner("bench"), client.FieldValidation(metav1.FieldValidationIgnore))
}
