package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	groupBudget = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %s}, data: {cpu: '1000'}}`
	groupQuota  = `
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: quota}
spec:
  namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}
  parameters: [{name: team, label: team}]
  lookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: default, name: '${params.team}'}}]
  resources:
  - manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: share}, spec: {hard: {requests.cpu: '1'}}}`
	withBudget = `
  budget: {group: '${params.team}', hard: {requests.cpu: '${lookups.team.data.cpu}'}}`
)

// budgets times a burst of namespaces that each get a quota, with a budget and without. Each side has a control plane of its own, and they take turns to go first.
func (b *bench) budgets(ctx context.Context) error {
	for run := range b.runs {
		for _, shape := range []struct{ namespaces, groups int }{{smallFleet, teamCount}, {b.burstSize, 1}} {
			var took [2]float64
			for turn := range 2 {
				side := (turn + run) % 2
				if err := b.withRig(ctx, &rig{}, func(r *rig) (err error) {
					took[side], err = r.burstInGroups(ctx, groupQuota+[]string{"", withBudget}[side], shape.namespaces, shape.groups)
					return err
				}); err != nil {
					return err
				}
			}
			name := fmt.Sprintf("burst of %d in groups of %d", shape.namespaces, shape.namespaces/shape.groups)
			b.add(name+": with no budget, s", took[0])
			b.add(name+": with a budget ÷ with none", took[1]/took[0])
		}
	}
	return nil
}

func (r *rig) burstInGroups(ctx context.Context, component string, namespaces, groups int) (seconds float64, err error) {
	manifests := []string{component}
	for group := range groups {
		manifests = append(manifests, fmt.Sprintf(groupBudget, fmt.Sprint("team-", group)))
	}
	if err := r.Admin.ApplyYAML(ctx, strings.Join(manifests, "\n---\n")); err != nil {
		return 0, err
	}
	var made atomic.Int64
	member := func(ctx context.Context) (*tenant, error) {
		return r.create(ctx, "member", labels.Merge(r.Server.OptIn, labels.Set{"team": fmt.Sprint("team-", made.Add(1)%int64(groups))}))
	}
	_, err = r.burst(ctx, clients, member, onboarded) // which opens the watches
	if err = errors.Join(err, r.settle(ctx)); err != nil {
		return 0, err
	}
	took, err := r.burst(ctx, namespaces, member, onboarded)
	return took.onboarded, err
}
