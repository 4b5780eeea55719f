package audit

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

// shownCauses keeps the output short without -o wide.
const shownCauses = 20

// cause is the findings that are alike but for their namespace's name and the values that differ.
type cause struct {
	heading, message string
	example          []Finding
	namespaces       []string
}

// Write prints the causes, the most common first, and a total. With wide set it leaves nothing out.
func (r *Report) Write(out *screen.Screen, wide bool) {
	writeCauses(out, r.Findings, screen.Bad, wide)
	writeCauses(out, r.Notes, screen.Warning, wide)
	affected := sets.New[string]()
	for _, f := range r.Findings {
		affected.Insert(f.Namespace)
	}
	if total := screen.Count(r.Namespaces, "namespace"); len(affected) == 0 {
		out.Line("No findings in %s.", total)
	} else {
		out.Line("%s in %d of %s.", screen.Count(len(r.Findings), "finding"), len(affected), total)
	}
}

func writeCauses(out *screen.Screen, findings []Finding, tone screen.Tone, wide bool) {
	var causes []*cause
	known := map[string]*cause{}
	for _, f := range findings {
		heading := strings.Join(strings.Fields(f.Component+": "+f.Kind+" "+screen.Plain(path.Join(f.ObjectNamespace, f.Name))), " ")
		heading = out.Paint(tone, cmp.Or(f.State, "Note")) + strings.TrimRight(" "+strings.TrimLeft(heading, ": "), ": ")
		message := cmp.Or(f.Message, screen.Plain(strings.Join(f.Fields, ", ")))
		// The words as they are come first, for a namespace that is named like one of them.
		exact, generic := heading+"\n"+message, screen.Generic(heading+"\n"+message, f.Namespace)
		c := cmp.Or(known[exact], known[generic])
		if c == nil {
			c = &cause{heading: heading, message: message}
			causes, known[exact], known[generic] = append(causes, c), c, c
		} else if known[exact] == nil {
			c.heading, c.message, _ = strings.Cut(generic, "\n")
		}
		// The findings come by namespace, and two of one may be alike but for its name.
		if len(c.namespaces) == 0 || c.namespaces[len(c.namespaces)-1] != f.Namespace {
			c.namespaces = append(c.namespaces, f.Namespace)
		}
		if f.Diff != "" && (wide || len(c.example) == 0) {
			c.example = append(c.example, f)
		}
	}
	slices.SortStableFunc(causes, func(a, b *cause) int { return len(b.namespaces) - len(a.namespaces) })
	for i, c := range causes {
		if i == shownCauses && !wide {
			out.Line("%d more, which -o wide shows\n", len(causes)-i)
			return
		}
		if c.namespaces[0] != "" {
			c.heading += fmt.Sprintf(" in %s (%s)", screen.Count(len(c.namespaces), "namespace"), screen.Names(c.namespaces, wide))
		}
		out.Line("%s\n  %s", c.heading, c.message)
		for _, f := range c.example {
			out.Line("  In %s:", f.Namespace)
			out.Diff(f.Diff)
		}
		out.Line("")
	}
}
