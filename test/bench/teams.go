package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	teamCount = 100
	teamSize  = smallFleet / teamCount
	// The bystanders are ConfigMaps that lie beside the teams', and that no namespace looks up.
	bystanderCount = 2000
	bystanderBytes = 50 << 10

	teamObject = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: team-%d}, data: {memory: %dGi}}`
	teamLimits = `
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: teams}
spec:
  namespaceSelector: {matchExpressions: [{key: team, operator: Exists}]}
  parameters: [{name: team, label: team}]
  lookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: default, name: 'team-${params.team}'}}]
  resources:
  - manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: team}, spec: {limits: [{type: Pod, max: {memory: '${lookups.team.data.memory}'}}]}}`
)

// teams has 1,000 namespaces look up the objects of 100 teams.
func (b *bench) teams(ctx context.Context) error {
	return b.withRig(ctx, &rig{}, func(r *rig) error {
		manifests := []string{teamLimits}
		for team := range teamCount {
			manifests = append(manifests, fmt.Sprintf(teamObject, team, 1))
		}
		if err := r.Admin.ApplyYAML(ctx, strings.Join(manifests, "\n---\n")); err != nil {
			return err
		}
		var made atomic.Int64
		teamMember := func(ctx context.Context) (*tenant, error) {
			return r.create(ctx, "member", labels.Merge(r.Server.OptIn, labels.Set{"team": fmt.Sprint(made.Add(1) % teamCount)}))
		}
		if _, err := r.burst(ctx, smallFleet, teamMember, onboarded); err != nil {
			return err
		}
		for run := range b.runs {
			if err := b.editTeam(ctx, r, "edit of a team's object", fmt.Sprintf(teamObject, run%teamCount, 2+run), teamSize); err != nil {
				return err
			}
		}
		return b.addBystanders(ctx, r)
	})
}

func (b *bench) editTeam(ctx context.Context, r *rig, name, edited string, size int) error {
	if err := r.settle(ctx); err != nil {
		return err
	}
	before, _ := r.changesOf("limitranges")
	began := time.Now()
	if err := r.Admin.ApplyYAML(ctx, edited); err != nil {
		return err
	}
	last, err := r.awaitChanges(ctx, "limitranges", before+size)
	if err = errors.Join(err, r.settle(ctx)); err != nil {
		return err
	}
	after, _ := r.changesOf("limitranges")
	b.add(fmt.Sprintf("%s: until its %d namespaces have it, ms", name, size), last.Sub(began).Seconds()*1000)
	b.add(name+": objects changed", float64(after-before))
	return nil
}

func (b *bench) addBystanders(ctx context.Context, r *rig) error {
	before, err := r.liveHeap(ctx)
	if err != nil {
		return err
	}
	data := map[string]string{"text": strings.Repeat("x", bystanderBytes)}
	for i := range bystanderCount {
		if err := r.Admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("other-", i)}, Data: data}); err != nil {
			return err
		}
	}
	after, err := r.liveHeap(ctx)
	b.add("heap that 2,000 other ConfigMaps of 50 KiB add, MiB", after-before)
	return err
}
