package render

import (
	"cel.dev/cel-go/common/types"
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

// Match evaluates a spec.match. An empty one holds for all.
func Match(match string, ns nsmeta.Inputs) (result nsmeta.MatchResult) {
	if match == "" {
		return nsmeta.MatchResult{Holds: true}
	}
	e, err := compileMatch(match)
	if err == nil {
		result.Holds, err = e.holds(&evaluation{vars: map[string]any{
			varName: ns.Name, varUID: ns.UID,
			varLabels: nsmeta.OnlyInputs(ns.Labels), varAnnotations: nsmeta.OnlyInputs(ns.Annotations),
		}})
	}
	if err != nil {
		result.Err = cause.New(v1alpha1.ReasonRenderFailed, &FieldError{specPath.Child("match"), err})
	}
	return result
}

// Evaluate puts in the result of each match.
func Evaluate(matches []nsmeta.Match) []nsmeta.Match {
	for i, m := range matches {
		matches[i].MatchResult = Match(m.Expression, m.Namespace)
	}
	return matches
}

// Includes evaluates what it takes to tell whether a namespace that has opted in is in an audience.
func Includes(audience nsmeta.Audience, ns nsmeta.Inputs) bool {
	var match nsmeta.MatchResult
	if audience.NeedsMatch(ns.Labels) {
		match = Match(audience.Match, ns)
	}
	return audience.Includes(ns.Labels, match)
}

// Selects reports whether the Component is for a namespace that has opted in.
func (c *Component) Selects(ns nsmeta.Inputs) bool { return Includes(c.Audience, ns) }
