package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/internal/worker"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// searchInterval spaces the searches, which each take a list for every kind.
const searchInterval = 2 * time.Second

func (l *Leader) searchWhenAsked(ctx context.Context) {
	var timer <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.searchNow:
		case <-timer:
		}
		again, err := l.search(ctx)
		if err != nil && ctx.Err() == nil {
			l.Log.Warn("Cannot search the restored namespaces; trying again", zap.Error(err))
			again = max(again, searchInterval)
		}
		if timer = nil; again > 0 {
			timer = time.After(again)
		}
		sleep(ctx, searchInterval)
	}
}

// search looks for objects with our marks that no watch covers, among the kinds that nsonboard may list.
func (l *Leader) search(ctx context.Context) (again time.Duration, err error) {
	l.mu.Lock()
	result := core.Searched{Restores: ask(l, core.SearchDue{}), Found: map[queue.Key][]string{}}
	l.mu.Unlock()
	if len(result.Restores) == 0 {
		return 0, nil
	}
	kinds, err := kube.WatchableKinds(l.kube.Discovery().ServerPreferredNamespacedResources())
	if err != nil {
		return 0, err
	}
	var errs []error
	unfinished := sets.New[string]()
	for _, kind := range kinds {
		found, err := l.unwatched(ctx, kind, result.Restores)
		if err != nil && !apierrors.IsForbidden(err) {
			return 0, errors.Join(append(errs, err)...)
		}
		for key, names := range found {
			l.mu.Lock()
			c := l.components[key.Component]
			l.mu.Unlock()
			if c == nil {
				result.Found[key] = append(result.Found[key], names...)
			} else if err := c.watchAgain(ctx, kind, key.Namespace); err != nil {
				errs = append(errs, fmt.Errorf("%s of Component %s: %w", names[0], c.name, err))
				unfinished.Insert(key.Namespace)
			}
		}
		for namespace, restore := range result.Restores {
			if err := l.rehome(ctx, kind, namespace, restore.Origin, found); err != nil {
				errs = append(errs, fmt.Errorf("clone %s: %w", namespace, err))
				unfinished.Insert(namespace)
			}
		}
	}
	for namespace, restore := range result.Restores {
		if err := l.findPatches(ctx, namespace, restore.Unclaimed, result.Found); err != nil {
			errs = append(errs, fmt.Errorf("namespace %s: %w", namespace, err))
			unfinished.Insert(namespace)
		}
	}
	for namespace := range unfinished { // so that the search after the end of its restore is still to come
		result.Restores[namespace] = core.Restore{UnderWay: true}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return ask(l, result), errors.Join(errs...)
}

// findPatches adds those of Components that do not exist, unless an heir has them.
func (l *Leader) findPatches(ctx context.Context, namespace string, notes nsmeta.Notes, found map[queue.Key][]string) error {
	for name, note := range notes {
		if l.componentMirror.Get(mirror.Key{Name: name}) != nil || len(validation.IsDNS1123Label(name)) > 0 {
			continue
		}
		key := queue.Key{Component: name, Namespace: namespace}
		targets, err := l.records.Unrecorded(ctx, l.objects, key, note)
		if err != nil {
			return err
		}
		for _, target := range targets {
			for _, edit := range target.Edits {
				found[key] = append(found[key], fmt.Sprintf("the patch of %s in %s", edit, target.Ref()))
			}
		}
	}
	return nil
}

// rehome has each Component that has objects of a kind look in a clone, since no watch shows an object with another namespace's marks.
func (l *Leader) rehome(ctx context.Context, kind schema.GroupKind, namespace, origin string, unwatched map[queue.Key][]string) (err error) {
	if origin == "" || origin == namespace {
		return nil
	}
	workers := map[*component]*worker.Worker{}
	l.mu.Lock()
	for name, c := range l.components {
		if !c.external && (unwatched[c.key(namespace)] != nil || slices.Contains(l.state.Component(name).Status.Kinds, kind.String())) {
			workers[c] = c.worker
		}
	}
	l.mu.Unlock()
	for c, w := range workers {
		found, failure := w.Rehome(ctx, kind, namespace, origin)
		if err = errors.Join(err, failure); found {
			c.send(core.Drifted{Key: c.key(namespace), Drift: core.Damaged})
		}
	}
	return err
}

func (l *Leader) unwatched(ctx context.Context, kind schema.GroupKind, restores map[string]core.Restore) (map[queue.Key][]string, error) {
	var watching []string
	l.mu.Lock()
	for name, c := range l.components {
		if c.external || slices.Contains(l.state.Component(name).Status.Kinds, kind.String()) {
			watching = append(watching, name)
		}
	}
	l.mu.Unlock()
	selector := fmt.Sprintf("%s,%[1]s notin (%s)", v1alpha1.LabelComponent, strings.Join(watching, ","))
	found := map[queue.Key][]string{}
	return found, l.objects.EachMetadata(ctx, kind, "", selector, func(object metav1.Object) {
		ref := render.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
		restore, searched := restores[ref.Namespace]
		if stored := ownership.Read(kind, object).MarksAfter(restore.Origin); searched && stored.Watched() && stored.For == ref.Namespace {
			key := queue.Key{Component: stored.Component, Namespace: ref.Namespace}
			found[key] = append(found[key], ref.String())
		}
	})
}

// watchAgain has a part see to its objects of a kind that the Component had dropped. The watch comes
// first, since a kind on record that can't be watched would fail every part.
func (c *component) watchAgain(ctx context.Context, kind schema.GroupKind, namespace string) error {
	c.mu.Lock()
	w := c.worker
	c.mu.Unlock()
	_, err := w.Inventory.Owned(ctx, kind, namespace)
	if err == nil {
		_, err = c.update(ctx, core.KindsUsed{Component: c.name, Kinds: []string{kind.String()}})
	}
	if err == nil {
		c.send(core.Drifted{Key: c.key(namespace), Drift: core.Damaged})
	}
	return err
}
