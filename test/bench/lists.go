package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"
)

const (
	listedTeam = 50
	teamList   = `
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: siblings}
spec:
  namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}
  lookups: [{name: all, list: {apiVersion: v1, kind: Namespace, matchLabels: {team: '${ns.labels.team}'}}}]
  variables: [{name: notes, value: {names: "${lookups.all.map(n, n.metadata.name).join(',')}"}}]
  resources:
  - manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: team, annotations: '${vars.notes}'}}
  - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: '${ns.labels.team}'}, data: '${vars.notes}'}`
)

// lists has a namespace join one of two teams of 50, and leave it again. Each has the list in an object of its own, and in one that its team shares.
func (b *bench) lists(ctx context.Context) error {
	return b.withRig(ctx, &rig{}, func(r *rig) error {
		var made atomic.Int64
		member := func(ctx context.Context) (*tenant, error) {
			return r.create(ctx, "member", labels.Merge(r.Server.OptIn, labels.Set{"team": fmt.Sprint("team-", made.Add(1)%2)}))
		}
		if err := r.Admin.ApplyYAML(ctx, teamList); err != nil {
			return err
		}
		if _, err := r.burst(ctx, 2*listedTeam, member, onboarded); err != nil {
			return err
		}
		for run := range 2 * b.runs {
			name, labels := "joins", "{team: team-0}"
			if run%2 == 1 {
				name, labels = "leaves", "{}"
			}
			edit := "{apiVersion: v1, kind: Namespace, metadata: {name: guest, labels: " + labels + "}}"
			if err := b.editTeam(ctx, r, "a namespace "+name+" a list", edit, listedTeam); err != nil {
				return err
			}
		}
		return nil
	})
}
