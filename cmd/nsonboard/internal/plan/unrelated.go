package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/internal/preview"
)

// dropUnrelated leaves out what the Components that are not in the files would do without them too, as in a rollout.
func (p *Plan) dropUnrelated(ctx context.Context, c *cluster.Cluster, onboard labels.Selector, request preview.Request) (err error) {
	request.Planned, request.At, request.Namespaces = nil, time.Time{}, nil
	for _, component := range p.Components {
		outcomes := component.preview.Outcomes
		if !component.reader || !slices.ContainsFunc(outcomes, func(o preview.Outcome) bool { return gist(o) != gist(preview.Outcome{}) }) {
			continue
		}
		if request.Component, request.Only = component.proposed, component.only; request.Namespaces == nil {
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
