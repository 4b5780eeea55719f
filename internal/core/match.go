package core

import (
	"errors"
	"maps"
	"slices"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The core evaluates no expression. Whoever sends a NamespaceChanged or a ComponentChanged first asks the event
// which results of spec.match it will take, and puts them in.

var errUnevaluated = errors.New("spec.match has not been evaluated")

// Unevaluated returns the matches whose results the event must carry.
func (e NamespaceChanged) Unevaluated(s *State) []nsmeta.Match {
	if e.Stored == nil || !e.OptedIn {
		return nil
	}
	var audiences []nsmeta.Audience
	for _, c := range s.ordered {
		if c.audience.Match+c.stable.audience.Match+c.wanted.audience.Match != "" {
			audiences = append(audiences, c.audience, c.stable.audience, c.wanted.audience)
		}
	}
	next := &namespace{name: e.Name, stored: e.Stored, stamp: e.Stamp}
	if ns := s.find(e.Name); len(audiences) > 0 && ns != nil && ns.stored != nil && ns.stored.UID == e.Stored.UID {
		if next.stamp = e.stampAfter(ns.stamp); sameInputs(ns.inputs(), next.inputs()) {
			next.matched = ns.matched
		}
	}
	return next.unevaluated(audiences)
}

// Unevaluated returns the matches whose results the event must carry.
func (e ComponentChanged) Unevaluated(s *State) (matches []nsmeta.Match) {
	known := s.Component(e.Name)
	if e.Object == nil || (known != nil && known.UID == e.Object.UID && known.Generation == e.Object.Generation) {
		return nil
	}
	audiences := []nsmeta.Audience{audienceOf(e.Object), stableSnapshot(&e.Object.Status).audience}
	for _, ns := range s.namespaces {
		if ns.enabled {
			matches = append(matches, ns.unevaluated(audiences)...)
		}
	}
	return matches
}

// audienceOf has no Selector if that is invalid, which the event tells of.
func audienceOf(object *v1alpha1.Component) nsmeta.Audience {
	audience, err := nsmeta.AudienceOf(&object.Spec)
	if err != nil {
		return nsmeta.Audience{}
	}
	return audience
}

func (ns *namespace) unevaluated(audiences []nsmeta.Audience) (matches []nsmeta.Match) {
	for _, a := range audiences {
		_, known := ns.matched[a.Match]
		known = known || slices.ContainsFunc(matches, func(m nsmeta.Match) bool { return m.Expression == a.Match })
		if !known && a.NeedsMatch(ns.stored.Labels) {
			matches = append(matches, nsmeta.Match{Expression: a.Match, Namespace: ns.inputs()})
		}
	}
	return matches
}

func (s *State) noteMatches(matches []nsmeta.Match) {
	for _, m := range matches {
		ns := s.namespace(m.Namespace.Name)
		if ns.matched == nil {
			ns.matched = map[string]nsmeta.MatchResult{}
		}
		ns.matched[m.Expression] = m.MatchResult
	}
}

// match fails where the result is missing, so that a sender's slip removes nothing.
func (ns *namespace) match(expression string) nsmeta.MatchResult {
	result, known := ns.matched[expression]
	if !known && expression != "" {
		result.Err = errUnevaluated
	}
	return result
}

func (ns *namespace) isIn(audience nsmeta.Audience) bool {
	return audience.Includes(ns.stored.Labels, ns.match(audience.Match))
}

func sameInputs(a, b nsmeta.Inputs) bool {
	return a.UID == b.UID && maps.Equal(nsmeta.OnlyInputs(a.Labels), nsmeta.OnlyInputs(b.Labels)) &&
		maps.Equal(nsmeta.OnlyInputs(a.Annotations), nsmeta.OnlyInputs(b.Annotations))
}
