package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/internal/render"
)

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)
	// describes is a path that decides nothing.
	describes    = regexp.MustCompile(`^metadata\.(labels|annotations)\b`)
	namesSubject = regexp.MustCompile(`^(metadata|subjects\[\d+])\.name$`)
	paramRead    = regexp.MustCompile(`\bparams\.(\w+)`)
)

// generalize writes each text in the way that most objects of its kind have in that field. So shop becomes ${ns.name}
// only if other namespaces have their names there too, and the same goes for the value of a label.
func (e *estate) generalize(members []*member) {
	type use struct{ kind, path, written string }
	counts := map[use]int{}
	for _, m := range members {
		mapTexts(m.manifest, "", func(path, text string) any {
			for _, way := range m.waysToWrite(path, text) {
				counts[use{m.kind.String(), path, way.Interpolated()}]++
			}
			return nil
		}, sameKey)
	}
	// Two may agree by chance.
	least := min(3, len(e.tenants))
	for _, m := range members {
		m.manifest, _ = mapTexts(m.manifest, "", func(path, text string) any {
			var best expr.Value
			most := 0
			for _, way := range m.waysToWrite(path, text) {
				count := counts[use{m.kind.String(), path, way.Interpolated()}]
				isParam := most > 0 && paramRead.MatchString(way.CEL())
				// The group pay-admins is a team's, even if only that team's namespaces have such a binding.
				isTeams := isParam && count == most && best.Is(text) && render.IsBinding(m.kind) && namesSubject.MatchString(path)
				if count > most && (count >= least || !isParam) || isTeams && count > 1 {
					best, most = way, count
				}
			}
			e.expressions[best.Interpolated()] = best
			return best.Interpolated()
		}, escaped).(map[string]any)
	}
}

// waysToWrite has the plainest first. A limit takes no label's value, since a namespace without the label must get one too.
func (m *member) waysToWrite(path, text string) []expr.Value {
	ways := []expr.Value{expr.Constant(text)}
	add := func(word string, with expr.Value) {
		if strings.Contains(text, word) {
			if way, found := replaced(path, text, word, with); found {
				ways = append(ways, way)
			}
		}
	}
	if add(m.tenant.name, nsName); render.IsLimit(m.kind) && !describes.MatchString(path) {
		return ways
	}
	for _, name := range slices.Sorted(maps.Keys(m.tenant.params)) {
		add(m.tenant.params[name], expr.Text("params."+name))
	}
	return ways
}

// paramsIn returns the parameters that a generalized manifest reads: all of them, or those that decide something.
func (e *estate) paramsIn(manifest any, all bool) (names []string) {
	mapTexts(manifest, "", func(path, text string) any {
		if written, ok := e.expressions[text]; ok && (all || !describes.MatchString(path)) {
			for _, piece := range written.Pieces() {
				if name, isParam := strings.CutPrefix(piece.CEL(), "params."); isParam {
					names = append(names, name)
				}
			}
		}
		return nil
	}, sameKey)
	return names
}
