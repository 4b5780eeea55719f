package leader

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/summary"
)

// publishSummary keeps the ConfigMap that nsonboard explain reads.
func (l *Leader) publishSummary(ctx context.Context) {
	configMaps := l.kube.CoreV1().ConfigMaps(l.Namespace)
	stored := mirror.New(mirror.Config[corev1.ConfigMap]{
		Source: mirror.From(configMaps).Where("", "metadata.name="+summary.Name),
		Trim: func(object metav1.Object) *corev1.ConfigMap {
			configMap, _ := object.(*corev1.ConfigMap)
			return configMap
		},
		Changed: func(mirror.Change[corev1.ConfigMap]) { l.summarizeNow.send() },
		Health:  mirror.LogErrors(l.Log, "ConfigMap "+summary.Name),
	})
	l.running.Go(func() { stored.Run(ctx, l.CheckInterval) })
	for attempt := 1; ctx.Err() == nil; attempt++ {
		var again <-chan time.Time
		if stored.Synced(ctx) != nil { // the mirror logs it
			again = time.After(dispatch.Backoff(attempt))
		} else if err := l.storeSummary(ctx, stored); err == nil {
			attempt = 0
		} else if again = time.After(dispatch.Backoff(attempt)); ctx.Err() == nil {
			l.Log.Warn("Cannot write ConfigMap "+summary.Name+"; trying again", zap.Error(err))
		}
		sleep(ctx, editInterval)
		select {
		case <-ctx.Done():
		case <-l.summarizeNow:
		case <-again:
		}
	}
}

func (l *Leader) storeSummary(ctx context.Context, stored *mirror.Mirror[corev1.ConfigMap]) error {
	all := summary.Summary{Version: l.Version, Selector: l.Selector.String(), Excluded: l.Selector.Excluded()}
	l.mu.Lock()
	for _, name := range slices.Sorted(maps.Keys(l.components)) {
		if c := l.components[name]; c.summary != nil {
			all.Components = append(all.Components, *c.summary)
		}
	}
	l.mu.Unlock()
	text, err := json.Marshal(all)
	key, configMaps := mirror.Key{Namespace: l.Namespace, Name: summary.Name}, l.kube.CoreV1().ConfigMaps(l.Namespace)
	configMap := cmp.Or(stored.Get(key).DeepCopy(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: summary.Name}})
	if err != nil || configMap.Data[summary.Key] == string(text) {
		return err
	}
	configMap.Data = map[string]string{summary.Key: string(text)}
	return stored.Write(key, func() (metav1.Object, error) {
		return kube.Timed(ctx, "ConfigMap", func(ctx context.Context) (*corev1.ConfigMap, error) {
			if configMap.UID == "" {
				return configMaps.Create(ctx, configMap, metav1.CreateOptions{})
			}
			return configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
		})
	})
}
