package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/internal/render"
)

// choose works out what a namespace gets of a family without an entry in its table.
func (e *estate) choose(f *family) {
	for _, v := range f.variants {
		if e.isMost(len(v.members)) && !e.isATeams(f, v) {
			f.usual = append(f.usual, v)
		}
	}
	if len(f.usual) == 0 && render.IsLimit(f.kind()) && e.isMost(len(f.has)) {
		f.usual = f.variants[:1]
	}
	best := 0
	for _, name := range slices.Sorted(maps.Keys(e.params)) {
		if byParam, gain := e.explains(f, name); gain > best {
			f.param, f.byParam, best = name, byParam, gain
		}
	}
	for _, v := range slices.Concat(append(slices.Collect(maps.Values(f.byParam)), f.usual)...) {
		f.needs = append(f.needs, e.paramsIn(v.manifest, false)...)
	}
	f.needs = slices.Compact(slices.Sorted(slices.Values(f.needs)))

	if render.IsGuardrail(f.kind()) || f.members[0].resource.Copy != nil {
		for _, name := range e.paramsOf(f, false) {
			e.params[name].Restricted = true
		}
	}
	f.nameVariants()
}

// paramsOf returns the parameters that a family reads: all of them, or those that decide something.
func (e *estate) paramsOf(f *family, all bool) []string {
	names := strings.Fields(f.param)
	for _, v := range f.variants {
		names = append(names, e.paramsIn(v.manifest, all)...)
	}
	return names
}

// expected returns what a namespace gets without an entry in the table.
func (f *family) expected(t *tenant) choice {
	if slices.ContainsFunc(f.needs, func(name string) bool { return t.params[name] == "" }) {
		return nil
	}
	if chosen, listed := f.byParam[t.params[f.param]]; listed {
		return chosen
	}
	return f.usual
}

// isATeams reports whether a variant may be the access of one team, however large.
func (e *estate) isATeams(f *family, v *variant) bool {
	if render.IsBinding(f.kind()) {
		return !e.isEveryones(v)
	}
	if f.topic() != "access" && f.topic() != "network" || e.isNearlyAll(len(v.members)) {
		return false
	}
	// Others have the same with other names in it, such as their cloud role, or the namespaces that they let in.
	shape := func(v *variant) string {
		return expr.JSON(mapTexts(v.manifest, "", func(_, text string) any { return strings.Contains(text, "${") }, sameKey))
	}
	own := shape(v)
	return slices.ContainsFunc(f.variants, func(other *variant) bool { return other != v && shape(other) == own })
}

// isEveryones reports whether a new namespace may get a binding. Each subject must follow from the namespace, or else have
// the role in nearly all of them, and not in place of the subjects that the others have.
func (e *estate) isEveryones(binding *variant) bool {
	return !slices.ContainsFunc(subjectsOf(binding.manifest), func(subject any) bool {
		written := expr.JSON(subject)
		if strings.Contains(written, "${") || strings.Contains(written, `"ServiceAccount"`) && !strings.Contains(written, `"namespace"`) {
			return false
		}
		var with, without []int
		for _, t := range e.tenants {
			if holders := t.holders[roleOf(binding.manifest)]; slices.Contains(holders, written) {
				with = append(with, len(holders))
			} else {
				without = append(without, len(holders))
			}
		}
		return !e.isNearlyAll(len(with)) || len(without) > 0 && mean(with)-mean(without) < 0.5
	})
}

func mean(counts []int) (result float64) {
	for _, count := range counts {
		result += float64(count) / float64(len(counts))
	}
	return result
}

// explains returns the choice that each value of a parameter goes with, and how many entries of the table that saves.
// It saves none if it may be chance: if each value stands for about one namespace, or many contradict it.
func (e *estate) explains(f *family, param string) (byParam map[string]choice, gain int) {
	byParam = map[string]choice{}
	key := func(t *tenant) string { return fmt.Sprint([]*variant(f.has[t])) }
	telling, contradicting := 0, 0
	for _, alike := range groupBy(e.tenants, func(t *tenant) string { return t.params[param] }) {
		value := alike[0].params[param]
		if value == "" {
			continue
		}
		// One with an object of its own says nothing about the label.
		shared := slices.DeleteFunc(slices.Clone(alike), func(t *tenant) bool {
			return len(alike) > 1 && len(f.has[t]) > 0 && !slices.ContainsFunc(f.has[t], func(v *variant) bool { return len(v.members) > 1 })
		})
		if len(shared) == 0 {
			continue
		}
		agreeing := groupBy(shared, key)[0]
		chosen := f.has[agreeing[0]]
		// A label gives a team's access only if just the namespaces with that value have it.
		isOthers := func(v *variant) bool {
			lacks := func(t *tenant) bool { return !slices.Contains(f.has[t], v) }
			return (len(v.members) != len(alike) || slices.ContainsFunc(alike, lacks)) && e.isATeams(f, v)
		}
		if 4*len(agreeing) < 3*len(shared) || slices.ContainsFunc(chosen, isOthers) {
			contradicting += len(shared)
			continue
		}
		contradicting += len(shared) - len(agreeing)
		if byParam[value] = chosen; !slices.Equal(chosen, f.usual) {
			gain, telling = gain+len(agreeing), telling+1
		}
	}
	if gain -= telling; gain == 0 || 2*gain < telling || 4*contradicting > gain {
		return nil, 0
	}
	return byParam, gain
}

// nameVariants calls each after its object, its label's value, or else a namespace that has it.
func (f *family) nameVariants() {
	labelled, uses, taken := map[*variant]string{}, map[string]int{}, map[string]bool{}
	for _, value := range slices.Backward(slices.Sorted(maps.Keys(f.byParam))) {
		if chosen := f.byParam[value]; len(chosen) == 1 {
			labelled[chosen[0]] = value
		}
	}
	for _, v := range f.variants {
		uses[v.members[0].name()]++
	}
	for _, v := range f.variants {
		first := v.members[0]
		switch name := first.name(); {
		case uses[name] == 1 && !strings.Contains(name, "${"):
			v.name = name
		case labelled[v] != "":
			v.name = labelled[v]
		case slices.Contains(f.usual, v):
			v.name = "usual"
		case len(v.members) > 1:
			v.name = "like-" + first.tenant.name
		default:
			v.name = first.tenant.name
		}
		v.name = free(v.name, func(name string) bool { return taken[name] })
		taken[v.name] = true
	}
}
