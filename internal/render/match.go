package render

import (
	"fmt"

	"cel.dev/cel-go/common/types"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/lru"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// matches holds compiled expressions by their text, since a status has the stable one as text alone.
var matches = lru.New(4096)

func compileMatch(source string) (*expression, error) {
	cached, _ := matches.Get(source)
	if e, ok := cached.(*expression); ok {
		return e, nil
	}
	e, err := scope{used: map[string]bool{}, onlyNamespace: true}.compileAs(source, types.BoolKind, "true or false")
	if err == nil {
		matches.Add(source, e)
	}
	return e, err
}

// Matches evaluates a spec.match. An empty one holds for all.
func Matches(match string, ns nsmeta.Inputs) (holds bool, err error) {
	if match == "" {
		return true, nil
	}
	e, err := compileMatch(match)
	if err == nil {
		holds, err = e.holds(&evaluation{vars: map[string]any{
			varName: ns.Name, varUID: ns.UID, varLabels: nsmeta.OnlyInputs(ns.Labels), varAnnotations: nsmeta.OnlyInputs(ns.Annotations),
		}})
	}
	if err != nil {
		return false, cause.New(v1alpha1.ReasonRenderFailed, fmt.Errorf("spec.match: %w", err))
	}
	return holds, nil
}

// Selects reports whether the Component is for a namespace that has opted in. Where match fails it is, and its part fails.
func (c *Component) Selects(ns nsmeta.Inputs) bool {
	if !c.Selector.Matches(labels.Set(ns.Labels)) {
		return false
	}
	holds, err := Matches(c.Spec.Match, ns)
	return holds || err != nil
}
