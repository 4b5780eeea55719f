package main

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
)

const (
	wideNamespaces = 100
	slowNamespaces = 200
	webhookDelay   = 5 * time.Second
)

func onboarded(t *tenant) []chan struct{} { return []chan struct{}{t.onboarded} }

// configMaps adds Components of one ConfigMap each, for the namespaces that the maker makes.
func (r *rig) configMaps(ctx context.Context, group string, count int) (maker, error) {
	for i := range count {
		name := fmt.Sprint(group, "-", i)
		component, err := harness.NewComponent(name, fmt.Sprintf(
			"{namespaceSelector: {matchLabels: {group: %s}}, resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}]}", group, name))
		if err == nil {
			err = r.Admin.ApplyObject(ctx, component)
		}
		if err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) (*tenant, error) {
		return r.create(ctx, group, labels.Merge(r.Server.OptIn, labels.Set{"group": group}))
	}, r.settle(ctx)
}

func (r *rig) failures(ctx context.Context) (float64, error) {
	metrics, err := r.Server.Metrics(ctx)
	return metrics.Sum("nsonboard_part_failures_total", nil), err
}

// wide gives 100 namespaces 10 Components, and on another control plane 100, in the place of the standard ones.
func (b *bench) wide(ctx context.Context) error {
	took := map[int]float64{}
	for _, count := range []int{10, 100} {
		if err := b.withRig(ctx, &rig{}, func(r *rig) error {
			for _, args := range [][]string{{"annotate", "components", "--all", "nsonboard.dev/approve-removals=" + time.Now().UTC().Format(time.RFC3339)}, {"delete", "components", "--all"}} {
				if _, err := r.Admin.Kubectl(ctx, args...); err != nil {
					return err
				}
			}
			create, err := r.configMaps(ctx, "wide", count)
			if err != nil {
				return err
			}
			name := fmt.Sprintf("%d Components × 100 namespaces: ", count)
			if err := b.profiling(ctx, r, fmt.Sprint("wide-", count), func() error {
				burst, err := r.burst(ctx, wideNamespaces, create, onboarded)
				took[count] = burst.onboarded
				return err
			}); err != nil {
				return err
			}
			failed, failuresErr := r.failures(ctx)
			memory, memoryErr := r.peakMemory()
			b.add(name+"until Onboarded, s", took[count])
			b.add(name+"failed attempts", failed)
			b.add(name+"peak memory, MiB", memory)
			return errors.Join(failuresErr, memoryErr)
		}); err != nil {
			return err
		}
	}
	b.add("100 Components ÷ 10", took[100]/took[10])
	return nil
}

// smallLevel gives nsonboard about 12 of the API server's 600 seats.
const smallLevel = `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: small}
spec: {type: Limited, limited: {nominalConcurrencyShares: 5, borrowingLimitPercent: 0, limitResponse: {type: Queue, queuing: {}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: small}
spec:
  priorityLevelConfiguration: {name: small}
  rules:
  - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: nsonboard, name: nsonboard}}]
    resourceRules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*'], clusterScope: true, namespaces: ['*']}]`

func (b *bench) slow(ctx context.Context) error { return b.besideSlowWebhook(ctx, "") }

func (b *bench) cramped(ctx context.Context) error {
	b.prefix = "in a small priority level, "
	defer func() { b.prefix = "" }()
	return b.besideSlowWebhook(ctx, smallLevel)
}

// besideSlowWebhook has someone's webhook take 5 s over the ConfigMaps of 200 namespaces, and times others meanwhile.
func (b *bench) besideSlowWebhook(ctx context.Context, manifests string) error {
	return b.withRig(ctx, &rig{}, func(r *rig) error {
		if err := r.Admin.ApplyYAML(ctx, manifests); err != nil {
			return err
		}
		hook := &slowWebhook{}
		server := httptest.NewTLSServer(hook)
		defer server.Close()
		if err := hook.register(ctx, r, server); err != nil {
			return err
		}
		create, err := r.configMaps(ctx, "slow", 1)
		if err != nil {
			return err
		}
		began, last := time.Now(), make([]*tenant, slowNamespaces)
		for i := range last {
			if last[i], err = create(ctx); err != nil {
				return err
			}
		}
		var unrelated []float64
		for range 40 {
			took, err := r.paced(ctx, upTo(1))
			if err != nil {
				return err
			}
			unrelated = append(unrelated, took.onboarded*1000)
		}
		for _, t := range last {
			if err := await(ctx, t, onboarded); err != nil {
				return err
			}
		}
		failed, err := r.failures(ctx)
		hook.mu.Lock()
		defer hook.mu.Unlock()
		b.add("beside a slow webhook: an unrelated namespace's median, ms", median(unrelated))
		b.add("beside a slow webhook: an unrelated namespace's worst, ms", quantile(unrelated, 1))
		b.add("beside a slow webhook: most calls at once", float64(hook.peak))
		b.add("beside a slow webhook: until all 200 are Onboarded, s", time.Since(began).Seconds())
		b.add("beside a slow webhook: failed attempts", failed)
		return errors.Join(err, hook.err)
	})
}

type slowWebhook struct {
	mu          sync.Mutex
	calls, peak int
	err         error
}

func (h *slowWebhook) count(change int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls += change
	h.peak, h.err = max(h.peak, h.calls), errors.Join(h.err, err)
}

func (h *slowWebhook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	err := json.NewDecoder(request.Body).Decode(&review)
	if h.count(1, err); err == nil {
		time.Sleep(webhookDelay)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		err = json.NewEncoder(w).Encode(review)
	}
	h.count(-1, err)
}

func (h *slowWebhook) register(ctx context.Context, r *rig, server *httptest.Server) error {
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	if err != nil {
		return err
	}
	return r.Admin.ApplyYAML(ctx, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: slow}
webhooks:
- name: slow.example.com
  clientConfig: {url: %q, caBundle: %s}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}]
  sideEffects: None
  admissionReviewVersions: [v1]`, server.URL, authority))
}
