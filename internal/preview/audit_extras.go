package preview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// findExtras tells of the objects that no part renders. A released one has no label to list it by, and may be of a kind that no Component has any more.
func (a *audit) findExtras(ctx context.Context, namespaces []*corev1.Namespace) error {
	// It holds each audited namespace, and is true for a tenant.
	isTenant := map[string]bool{}
	for _, name := range a.Others {
		isTenant[name] = false
	}
	going, origins := sets.New[string](), map[string]string{}
	for _, ns := range namespaces {
		origins[ns.Name] = ns.Annotations[v1alpha1.AnnotationRestoredFrom]
		if isTenant[ns.Name] = true; ns.DeletionTimestamp != nil {
			going.Insert(ns.Name)
		}
	}
	var unread []string
	var why error
	for _, kind := range slices.SortedFunc(maps.Keys(sets.New(a.Kinds...).Insert(a.Unmanaged...)), func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) }) {
		asked := slices.Contains(a.Unmanaged, kind)
		err := a.client.EachMetadata(ctx, kind, "", "", func(object metav1.Object) {
			ref, stored := render.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}, ownership.Read(kind, object)
			stored.Marks = stored.MarksAfter(origins[ref.Namespace])
			_, audited := isTenant[stored.For]
			switch {
			case a.rendered.Has(ref), going.Has(ref.Namespace), a.unknown.Has(queue.Key{Component: stored.Component, Namespace: stored.For}):
			case stored.For != "" && (audited || a.AllNamespaces) && (a.AllComponents || a.Components[stored.Component] != nil):
				a.findings = append(a.findings, Finding{Namespace: stored.For, Component: stored.Component, Ref: ref, State: LeftOver, Message: a.whyLeft(stored)})
			case asked && isTenant[ref.Namespace] && !render.InEveryNamespace(ref):
				a.findings = append(a.findings, Finding{Namespace: ref.Namespace, Ref: ref, State: Unmanaged, Message: "None of the audited Components renders it"})
			}
		})
		if err != nil && (asked || ctx.Err() != nil) {
			return fmt.Errorf("look for what is not rendered: %w", err)
		} else if err != nil {
			unread, why = append(unread, kind.String()), cmp.Or(why, err)
		}
	}
	if len(unread) > 0 {
		a.findings = append(a.findings, Finding{State: Note, Fields: unread, Message: fmt.Sprintf("Kinds that could not be searched for what is left over: %d. The first: %v", len(unread), why)})
	}
	return nil
}

func (a *audit) whyLeft(stored ownership.Object) string {
	switch {
	case stored.Terminating:
		return "It is being deleted, and a finalizer holds it. Take that off, unless its controller is about to"
	case stored.Released:
		return "It is no longer rendered, and was released. Delete it or, to keep it, remove its annotation " + v1alpha1.AnnotationOwner
	case a.Components[stored.Component] == nil:
		return "Its Component does not exist. Delete it or, to keep it, remove its annotation " + v1alpha1.AnnotationOwner
	default:
		return "It is no longer rendered, and has yet to be removed. `nsonboard status` says what it waits for"
	}
}
