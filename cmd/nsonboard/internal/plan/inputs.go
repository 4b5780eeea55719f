package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
)

// takeInputs puts the files' Namespaces, and their objects that are looked up or copied, in the place of the cluster's.
// Each Component that could read one joins the plan.
func (p *Plan) takeInputs(ctx context.Context, c *cluster.Cluster, files *manifests.Set, onboard labels.Selector, request *preview.Request) error {
	inputs, err := files.Inputs()
	if err != nil {
		return err
	}
	request.Planned = kube.Planned{}
	var revisions []*render.Revision
	for _, name := range slices.Sorted(maps.Keys(request.All)) {
		component := request.All[name]
		if component.Revision == nil || component.DeletionTimestamp != nil {
			continue
		}
		revisions = append(revisions, component.Revision)
		reads, err := takeObjects(c, component.Revision, files.Objects, inputs, request.Planned)
		if err != nil {
			return err
		}
		reads = reads || len(files.Namespaces) > 0 || (component.Revision.ReadsTime && !request.At.IsZero())
		if reads && !slices.ContainsFunc(p.Components, func(other *Component) bool { return other.Name == name }) {
			p.Components = append(p.Components, &Component{Name: name, Edit: Unchanged, proposed: component, reader: true})
		}
	}
	if p.PassedOver = files.PassedOver(revisions); len(p.Components)+len(files.Namespaces) == 0 && request.At.IsZero() {
		return errors.New("there is no Component or Namespace in the files, and nothing that a Component reads")
	}
	var given []*corev1.Namespace
	for _, ns := range files.Namespaces {
		given = append(given, ns.Namespace)
	}
	if request.Namespaces, _, err = c.Tenants(ctx, "", onboard, request.ServerNamespace, given...); err != nil {
		return err
	}
	for _, ns := range given {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ns)
		if err != nil {
			return fmt.Errorf("encode Namespace %s: %w", ns.Name, err)
		}
		request.Planned.Set(namespaceRef(ns.Name), &unstructured.Unstructured{Object: content})
	}
	return nil
}

// takeObjects reports whether the revision reads any.
func takeObjects(c *cluster.Cluster, revision *render.Revision, objects []manifests.Object, inputs manifests.Inputs, planned kube.Planned) (reads bool, err error) {
	for _, o := range objects {
		if !revision.Reads(o.Ref()) {
			continue
		}
		// A kind that the cluster lacks fails the lookup itself.
		if namespaced, unknown := c.IsObjectNamespaced(o.Unstructured); unknown == nil && namespaced && o.GetNamespace() == "" {
			return false, o.Origin.Errorf("metadata.name", "%s may be one that a Component reads: give its metadata.namespace", o.Ref())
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

// dropUnrelated leaves out what the Components that are not in the files would do without them too, as in a rollout.
func (p *Plan) dropUnrelated(ctx context.Context, c *cluster.Cluster, onboard labels.Selector, request preview.Request) (err error) {
	request.Planned, request.At, request.Namespaces = nil, time.Time{}, nil
	for _, component := range p.Components {
		outcomes := component.preview.Outcomes
		if !component.reader || !slices.ContainsFunc(outcomes, func(o preview.Outcome) bool { return gist(o) != gist(preview.Outcome{}) }) {
			continue
		}
		if request.Component = component.proposed; request.Namespaces == nil {
			if request.Namespaces, _, err = c.Tenants(ctx, "", onboard, request.ServerNamespace); err != nil {
				return err
			}
		}
		anyway, err := preview.Plan(ctx, request)
		if err != nil {
			return fmt.Errorf("plan Component %s: %w", component.Name, err)
		}
		gists := map[string]string{}
		for _, o := range anyway.Outcomes {
			gists[o.Namespace] = gist(o)
		}
		for i, o := range outcomes {
			if gists[o.Namespace] == gist(o) {
				outcomes[i] = preview.Outcome{Namespace: o.Namespace}
			}
		}
		component.preview.Waves = nil
	}
	return nil
}

func gist(o preview.Outcome) string {
	text := fmt.Append(nil, o.Calls, o.Err, o.Undecided)
	for _, c := range o.Changes {
		text = fmt.Append(text, c.Action, c.Ref, c.Diff, c.Note)
	}
	return string(text)
}

func namespaceRef(name string) render.Ref {
	return render.Ref{Kind: schema.GroupKind{Kind: "Namespace"}, Name: name}
}
