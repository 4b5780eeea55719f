package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
)

// takeInputs puts the files' Namespaces, and their objects that are looked up or copied, in the place of the cluster's.
// Each Component that could read one joins the plan.
func (p *Plan) takeInputs(ctx context.Context, c *cluster.Cluster, files *manifests.Set, onboard labels.Selector, request *preview.Request) (err error) {
	var given []*corev1.Namespace
	names := sets.New[string]()
	for _, ns := range files.Namespaces {
		given = append(given, ns.Namespace)
		names.Insert(ns.Name)
	}
	if request.Namespaces, _, err = c.Tenants(ctx, "", onboard, request.ServerNamespace, given...); err != nil {
		return err
	}
	inputs, err := files.Inputs() // whose Namespaces are filled in by now
	if err != nil {
		return err
	}
	request.Planned = kube.Planned{}
	for name := range names {
		request.Planned.Set(namespaceRef(name), inputs[namespaceRef(name)][0].Unstructured)
	}
	var revisions []*render.Revision
	for _, name := range slices.Sorted(maps.Keys(request.All)) {
		component := request.All[name]
		if component.Revision == nil || component.DeletionTimestamp != nil {
			continue
		}
		revisions = append(revisions, component.Revision)
		reads, err := takeObjects(component.Revision, files.Objects, inputs, request.Planned)
		if err != nil {
			return err
		}
		reader := &Component{Name: name, Edit: Unchanged, proposed: component, reader: true}
		// One namespace's share can make room for another, or take it.
		if reads = reads || (component.Revision.Budgeted && len(given) > 0) || (component.Revision.ReadsTime && !request.At.IsZero()) ||
			slices.ContainsFunc(given, func(ns *corev1.Namespace) bool { return component.Revision.Reads(namespaceRef(ns.Name)) }); !reads {
			reader.only = names
		}
		if (reads || len(given) > 0) && !slices.ContainsFunc(p.Components, func(other *Component) bool { return other.Name == name }) {
			p.Components = append(p.Components, reader)
		}
	}
	if err := files.CheckPlaced(revisions, func(o manifests.Object) bool {
		namespaced, unknown := c.IsObjectNamespaced(o.Unstructured) // a kind that the cluster lacks fails the lookup itself
		return namespaced && unknown == nil
	}); err != nil {
		return err
	}
	if p.PassedOver = files.PassedOver(revisions); len(p.Components)+len(files.Namespaces) == 0 && request.At.IsZero() {
		return errors.New("there is no Component or Namespace in the files, and nothing that a Component reads")
	}
	return p.warnOfDropped(ctx, c, request.Planned)
}

// warnOfDropped tells of the labels and keys that the files lack, and that kubectl apply would leave since no apply has set them.
func (p *Plan) warnOfDropped(ctx context.Context, c *cluster.Cluster, planned kube.Planned) error {
	for _, objects := range planned {
		for ref, given := range objects {
			stored, applied := &unstructured.Unstructured{}, &unstructured.Unstructured{}
			stored.SetGroupVersionKind(given.GroupVersionKind())
			if err := c.Get(ctx, client.ObjectKeyFromObject(given), stored); apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || meta.IsNoMatchError(err) {
				continue
			} else if err != nil {
				return fmt.Errorf("read %s: %w", ref, err)
			}
			if applied.UnmarshalJSON([]byte(stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) != nil || render.FoldStringData(applied.Object) != nil {
				applied.Object = nil
			}
			named := sets.New(slices.Concat(fields.LeavesOf(given), fields.LeavesOf(applied)).Paths()...)
			if left := slices.DeleteFunc(fields.LeavesOf(stored).Paths(), func(path string) bool {
				return named.Has(path) || (!strings.HasPrefix(path, "data.") && !strings.HasPrefix(path, "metadata.labels."))
			}); len(left) > 0 {
				p.Warnings = append(p.Warnings, fmt.Sprintf("%s: the plan drops %s, which the file lacks. kubectl replace does too, but kubectl apply would leave them",
					ref, strings.Join(cause.Shortened(left), ", ")))
			}
		}
	}
	slices.Sort(p.Warnings)
	return nil
}

// takeObjects reports whether the revision reads any.
func takeObjects(revision *render.Revision, objects []manifests.Object, inputs manifests.Inputs, planned kube.Planned) (reads bool, err error) {
	for _, o := range objects {
		if !revision.Reads(o.Ref()) {
			continue
		}
		stored, err := inputs.Stored(o.Ref())
		if err != nil {
			return false, err
		}
		planned.Set(o.Ref(), stored)
		reads = true
	}
	return reads, nil
}

func namespaceRef(name string) render.Ref {
	return render.Ref{Kind: schema.GroupKind{Kind: "Namespace"}, Name: name}
}
