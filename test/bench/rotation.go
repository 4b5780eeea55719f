package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/test/harness"
)

var secrets = corev1.SchemeGroupVersion.WithResource("secrets")

const (
	source = `{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: source}, stringData: {token: %s}}`
	copier = `
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: copier}
spec: {resources: [copy: {kind: Secret, namespace: default, name: source, as: copy}]}`
)

// rotation times a new value of a Secret until every namespace's copy has changed.
func (b *bench) rotation(ctx context.Context, r *rig) error {
	if err := r.Admin.ApplyYAML(ctx, fmt.Sprintf(source, "old")+"\n---"+copier); err != nil {
		return err
	}
	if err := r.awaitCopies(ctx, "old"); err != nil {
		return err
	}
	if err := r.settle(ctx); err != nil {
		return err
	}
	before, _ := r.changesOf(secrets.Resource)
	began := time.Now()
	if err := r.Admin.ApplyYAML(ctx, fmt.Sprintf(source, "new")); err != nil {
		return err
	}
	last, err := r.awaitChanges(ctx, secrets.Resource, before+1+int(r.created.Load()))
	if err != nil {
		return err
	}
	b.add("rotation of a Secret with 1,000 copies, s", last.Sub(began).Seconds())
	return r.awaitCopies(ctx, "new")
}

func (r *rig) awaitCopies(ctx context.Context, token string) error {
	return harness.Poll(ctx, patience, func(ctx context.Context) error {
		copies, err := r.kube.CoreV1().Secrets("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=copy"})
		if err != nil {
			return err
		}
		missing := r.created.Load()
		for _, secret := range copies.Items {
			if string(secret.Data["token"]) == token {
				missing--
			}
		}
		if missing > 0 {
			return fmt.Errorf("%d namespaces lack a copy with the %s token", missing, token)
		}
		return nil
	})
}
