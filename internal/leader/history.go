package leader

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"go.uber.org/zap"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const labelRevisionOf = "nsonboard.dev/revision-of"

// history keeps the revisions that namespaces are on, as ControllerRevisions
// named <component>.<revision> in nsonboard's namespace.
type history struct {
	client appsv1client.ControllerRevisionInterface
}

// load returns every stored revision, by Component.
func (h history) load(ctx context.Context, log *zap.Logger) (map[string][]*render.Revision, error) {
	list, err := kube.Timed(ctx, "ControllerRevision", func(ctx context.Context) (*appsv1.ControllerRevisionList, error) {
		return h.client.List(ctx, metav1.ListOptions{LabelSelector: labelRevisionOf})
	})
	if err != nil {
		return nil, fmt.Errorf("list revisions: %w", err)
	}
	all := map[string][]*render.Revision{}
	for _, stored := range list.Items {
		revision, err := decode(stored.Data.Raw)
		if err != nil {
			log.Error("Ignoring a revision that cannot be read", zap.String("revision", stored.Name), zap.Error(err))
			continue
		}
		component, _, _ := strings.Cut(stored.Name, ".")
		all[component] = append(all[component], revision)
	}
	return all, nil
}

func decode(data []byte) (*render.Revision, error) {
	var spec v1alpha1.ComponentSpec
	if err := json.Unmarshal(data, &spec); err != nil {
		return nil, err
	}
	revision, errs := render.Compile(&spec)
	return revision, errs.ToAggregate()
}

// save stores a revision, unless it is there.
func (h history) save(ctx context.Context, c *v1alpha1.Component, revision *render.Revision) error {
	name := c.Name + "." + revision.ID
	data, err := json.Marshal(revision.Spec)
	if err != nil {
		return fmt.Errorf("encode revision %s: %w", name, err)
	}
	_, err = kube.Timed(ctx, "ControllerRevision", func(ctx context.Context) (*appsv1.ControllerRevision, error) {
		return h.client.Create(ctx, &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{labelRevisionOf: c.Name}},
			Data:       runtime.RawExtension{Raw: data},
			Revision:   c.Generation,
		}, metav1.CreateOptions{})
	})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("store revision %s: %w", name, err)
	}
	return nil
}

func (h history) delete(ctx context.Context, component, id string) error {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	if err := h.client.Delete(ctx, component+"."+id, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete revision %s.%s: %w", component, id, err)
	}
	return nil
}
