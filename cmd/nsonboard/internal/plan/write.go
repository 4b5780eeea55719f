package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/decide"
)

// shownVariants is how many groups that differ only in their values are shown without -o wide, for an edit that differs in every namespace.
const shownVariants = 5

var tones = map[decide.Action]screen.Tone{
	decide.Create: screen.Good, decide.HandOver: screen.Good, decide.Adopt: screen.Warning, decide.Update: screen.Warning,
	decide.Release: screen.Warning, decide.Recreate: screen.Bad, decide.Delete: screen.Bad,
}

// Write prints each Component's groups, and a total. With wide set it leaves nothing out.
func (p *Plan) Write(out *screen.Screen, wide bool) {
	for _, c := range p.Components {
		c.write(writer{out, wide})
		out.Line("")
	}
	out.Line("%s", out.Paint(screen.Strong, p.total()))
	if p.As != "" {
		out.Line("The dry runs had the rights of %s, or of a Component's own account.", p.As)
	}
}

type writer struct {
	*screen.Screen
	wide bool
}

func (c *Component) write(out writer) {
	heading := fmt.Sprintf("%s (%s)", out.Paint(screen.Strong, "Component "+c.Name), c.Edit)
	if c.Refused != "" {
		out.Line("%s: %s\n  %s", heading, out.Paint(screen.Bad, "refused"), c.Refused)
		return
	}
	out.Line("%s: affects %d of %s", heading, c.Affected, screen.Count(c.Namespaces, "namespace"))
	if len(c.Waves) > 0 {
		out.Line("  In waves of %s", strings.ReplaceAll(strings.Trim(fmt.Sprint(c.Waves), "[]"), " ", ", "))
	}
	for _, problem := range c.Broken {
		out.Line("  %s %s", out.Paint(screen.Bad, "Error:"), screen.Plain(problem))
	}
	for _, warning := range c.Warnings {
		out.Line("  %s %s", out.Paint(screen.Warning, "Warning:"), screen.Plain(warning))
	}
	out.groups(c.Failures, func(g *Group) (string, string) { return out.Paint(screen.Bad, "fail") + " with " + g.Reason, "" })
	out.groups(c.Changes, func(g *Group) (string, string) {
		kind, name, _ := strings.Cut(g.Object, " ")
		return out.Paint(tones[g.Action], string(g.Action)) + " " + kind, " " + name
	})
	writer{out.Screen, true}.groups(c.Calls, func(*Group) (string, string) { return out.Paint(screen.Warning, "call"), "" })
	out.groups(c.Undecided, func(*Group) (string, string) { return "undecided", "" })
	out.groups(c.StillFailing, func(g *Group) (string, string) { return "still fail with " + g.Reason, "" })
}

// likeness is the same for groups of which a few examples tell enough. It is empty for one that must always be shown.
func (g *Group) likeness(sort string) string {
	switch g.Action {
	case "", decide.Create:
		return sort
	case decide.Update:
		fields := []string{sort, g.Object}
		for line := range strings.Lines(g.Diff) {
			if field, _, isField := strings.Cut(line, ":"); line[0] != ' ' && isField {
				fields = append(fields, field)
			} else if line[0] != ' ' {
				fields = append(fields, line[:1])
			}
		}
		return strings.Join(fields, "\n")
	default:
		return ""
	}
}

// groups writes each under a heading of its sort and name. A group that half the namespaces share is never left out.
func (out writer) groups(groups []*Group, heading func(*Group) (sort, name string)) {
	shown, omitted, largest := map[string]int{}, map[string]int{}, 0
	for _, g := range groups {
		largest = max(largest, len(g.Namespaces))
	}
	for _, g := range groups {
		sort, name := heading(g)
		like := g.likeness(sort)
		if shown[like]++; like != "" && shown[like] > shownVariants && !out.wide && (largest == 1 || 2*len(g.Namespaces) < largest) {
			omitted[sort] += len(g.Namespaces)
			continue
		}
		out.Line("\n  %s%s in %s (%s)", sort, name, screen.Count(len(g.Namespaces), "namespace"), screen.Names(g.Namespaces, out.wide))
		if g.Message != "" {
			out.Line("    %s", g.Message)
		}
		out.Diff(g.Diff)
	}
	for _, sort := range slices.Sorted(maps.Keys(omitted)) {
		out.Line("\n  %s: %d more, which -o wide shows", sort, omitted[sort])
	}
}

func (p *Plan) total() string {
	objects, affected, failing := map[decide.Action]int{}, map[string]bool{}, map[string]bool{}
	note := func(set map[string]bool, groups []*Group) {
		for _, g := range groups {
			for _, name := range g.Namespaces {
				set[name] = true
			}
		}
	}
	calls := 0
	for _, c := range p.Components {
		note(affected, slices.Concat(c.Changes, c.Calls))
		note(failing, c.Failures)
		for _, g := range c.Changes {
			objects[g.Action] += len(g.Namespaces)
		}
		for _, g := range c.Calls {
			calls += len(g.Namespaces)
		}
	}
	var counts []string
	for _, action := range actions {
		if objects[action] > 0 {
			counts = append(counts, fmt.Sprintf("%d to %s", objects[action], action))
		}
	}
	if calls > 0 {
		counts = append(counts, screen.Count(calls, "call"))
	}
	text := "No object would change."
	if len(counts) > 0 {
		text = fmt.Sprintf("Plan: %s, in %s.", strings.Join(counts, ", "), screen.Count(len(affected), "namespace"))
	}
	if len(failing) > 0 {
		text += fmt.Sprintf(" %s would fail.", screen.Count(len(failing), "namespace"))
	}
	return text
}
