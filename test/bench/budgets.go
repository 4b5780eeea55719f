package main

import (
	"context"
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
metadata: {name: %s}
spec:
  namespaceSelector: {matchLabels: {side: %[1]s}}
  parameters: [{name: team, label: team}]
  lookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: default, name: '${params.team}'}}]
  resources:
  - manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: share}, spec: {hard: {requests.cpu: '1'}}}`
	withBudget = `
  budget: {group: '${params.team}', hard: {requests.cpu: '${lookups.team.data.cpu}'}}`
)

// budgets times a burst of namespaces that each get a quota, with a budget and without.
func (b *bench) budgets(ctx context.Context) error {
	for range b.runs {
		for _, shape := range []struct{ namespaces, groups int }{{smallFleet, teamCount}, {b.burstSize, 1}} {
			if err := b.withRig(ctx, &rig{}, func(r *rig) error { return b.compareBudget(ctx, r, shape.namespaces, shape.groups) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// compareBudget goes there and back, so that a cluster that grows, or a machine that drifts, meets both sides alike.
func (b *bench) compareBudget(ctx context.Context, r *rig, namespaces, groups int) error {
	manifests := []string{fmt.Sprintf(groupQuota, "plain"), fmt.Sprintf(groupQuota, "budget") + withBudget}
	for group := range groups {
		manifests = append(manifests, fmt.Sprintf(groupBudget, fmt.Sprint("first-", group)), fmt.Sprintf(groupBudget, fmt.Sprint("second-", group)))
	}
	if err := r.Admin.ApplyYAML(ctx, strings.Join(manifests, "\n---\n")); err != nil {
		return err
	}
	took := map[string]float64{}
	for _, turn := range [][2]string{{"plain", "first"}, {"budget", "first"}, {"budget", "second"}, {"plain", "second"}} {
		var made atomic.Int64
		member := func(ctx context.Context) (*tenant, error) {
			team := fmt.Sprint(turn[1], "-", made.Add(1)%int64(groups))
			return r.create(ctx, "member", labels.Merge(r.Server.OptIn, labels.Set{"side": turn[0], "team": team}))
		}
		if err := r.settle(ctx); err != nil {
			return err
		}
		burst, err := r.burst(ctx, namespaces, member, onboarded)
		if err != nil {
			return err
		}
		took[turn[0]] += burst.onboarded
	}
	name := fmt.Sprintf("burst of %d in groups of %d", namespaces, namespaces/groups)
	b.add(name+": with no budget, s", took["plain"]/2)
	b.add(name+": with a budget ÷ with none", took["budget"]/took["plain"])
	return nil
}
