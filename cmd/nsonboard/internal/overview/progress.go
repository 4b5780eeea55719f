package overview

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const barWidth = 24

// Healthy reports whether nothing has failed, and nothing waits for a person.
func (f *Fleet) Healthy() bool {
	for _, c := range f.Components {
		if c.Parts.Failed > 0 || c.stalled || (len(c.Alerts) > 0 && c.Parts.Total > 0) {
			return false
		}
	}
	return true
}

// Settled reports whether nothing more will happen, but for retries of what has failed.
func (f *Fleet) Settled() bool {
	for _, ns := range f.Namespaces {
		for _, p := range ns.Parts {
			if c := f.component(p.Component); c != nil && c.moves(ns, p) {
				return false
			}
		}
	}
	return true
}

func (c *Component) moves(ns Namespace, p Part) bool {
	switch {
	case !c.observed():
		return true
	case c.stoppedIn(ns):
		return false
	case p.Reason == marks.ReasonDependency:
		return ns.Phase != v1alpha1.PhaseFailed
	default:
		return c.Waves > 0 || p.Outdated || p.Phase == v1alpha1.PhasePending || p.Phase == v1alpha1.PhaseRemoving
	}
}

func (c *Component) stoppedIn(ns Namespace) bool {
	return len(c.Alerts) > 0 || c.stalled || c.object.Spec.Suspend || marks.Lists(ns.stored.Annotations[v1alpha1.AnnotationPaused], c.Name)
}

// findStalled goes round until it finds no more, since a Component stalls those that wait for it in turn.
func (f *Fleet) findStalled() {
	for again := true; again; {
		again = false
		for _, ns := range f.Namespaces {
			for _, p := range ns.Parts {
				c := f.component(p.Component)
				if c != nil && !c.stalled && c.observed() && p.Reason == marks.ReasonDependency && f.neverComes(c.object.Spec.DependsOn, ns) {
					c.stalled, again = true, true
				}
			}
		}
	}
}

// neverComes reports whether one of the dependencies needs a person before it can be Active in the namespace.
func (f *Fleet) neverComes(dependencies []string, ns Namespace) bool {
	return slices.ContainsFunc(dependencies, func(name string) bool {
		c, p := f.component(name), ns.part(name)
		return c == nil || p == nil || (p.Phase == v1alpha1.PhasePending && c.stoppedIn(ns))
	})
}

// progress returns a bar of the parts that are up to date, and what goes on. With a width, it is cut to fit one line.
func (f *Fleet) progress(width int) string {
	var done, failed, total int
	var notes []string
	for _, c := range f.Components {
		done, failed, total = done+c.UpToDate, failed+int(c.Parts.Failed), total+int(c.Parts.Total)
		if c.Waves > 0 && c.Parts.Total > 0 {
			notes = append(notes, c.Name+": "+c.rollout())
		} else if len(c.Alerts) > 0 && c.Parts.Total > 0 {
			notes = append(notes, c.Name+": "+c.Alerts[0].Reason)
		}
	}
	filled := barWidth * done / max(total, 1)
	crossed := min(max(barWidth*failed/max(total, 1), min(failed, 1)), barWidth-filled)
	line := fmt.Sprintf("[%s%s%s] %d/%s", strings.Repeat("#", filled), strings.Repeat("x", crossed),
		strings.Repeat(".", barWidth-filled-crossed), done, screen.Count(total, "part"))
	if failed > 0 {
		line += fmt.Sprintf(", %d failed", failed)
	}
	line = strings.Join(append([]string{line}, notes...), "; ")
	if width > 0 && len(line) >= width {
		line = line[:width-1]
	}
	return line
}
