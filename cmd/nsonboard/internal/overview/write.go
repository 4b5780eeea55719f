package overview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Without -o wide the output is as long for 10,000 namespaces as for 20.
const (
	shownCauses     = 8
	shownNamespaces = 15
)

var tones = map[v1alpha1.Phase]screen.Tone{
	v1alpha1.PhaseActive: screen.Good, v1alpha1.PhaseFailed: screen.Bad, v1alpha1.PhasePending: screen.Warning, v1alpha1.PhaseRemoving: screen.Warning,
}

func paint(out *screen.Screen, phase v1alpha1.Phase) string {
	return out.Paint(tones[phase], string(phase))
}

func age(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(time.Since(since))
}

// Write prints what needs attention, and then the tables. With wide set it leaves nothing out.
func (f *Overview) Write(out *screen.Screen, wide bool) {
	for _, c := range f.Components {
		for _, alert := range c.Alerts {
			out.Line("%s %s: %s\n  %s\n", out.Paint(screen.Bad, "Attention"), c.Name, alert.Reason, alert.Message)
		}
	}
	f.writeCauses(out, wide)
	if len(f.Namespaces) > 0 {
		f.writeMatrix(out, wide)
	}
	if len(f.Components) > 0 {
		f.writeComponents(out, wide)
	} else if len(f.Namespaces) > 0 {
		out.Line("No Component selects them.\n")
	}
	if writeBudgets(out, f.Budgets, wide); len(f.Budgets)+len(f.Notes) > 0 {
		out.Line("%s", strings.Join(append(f.Notes, ""), "\n"))
	}
	out.Line("%s", f.summary(out))
}

func (f *Overview) summary(out *screen.Screen) string {
	var counts []string
	for i, count := range []int32{f.Summary.Failed, f.Summary.Pending, f.Summary.Removing, f.Summary.Active} {
		if count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", paint(out, worstFirst[i])))
		}
	}
	return strings.TrimSuffix(screen.Count(int(f.Summary.Total), "namespace")+": "+strings.Join(counts, ", "), ": ")
}

func (f *Overview) writeCauses(out *screen.Screen, wide bool) {
	shown := f.Causes
	if !wide {
		shown = shown[:min(len(shown), shownCauses)]
	}
	for _, c := range shown {
		out.Line("%s %s: %s in %s (%s)\n  %s\n", paint(out, c.Phase), c.Component, c.Reason,
			screen.Count(len(c.Namespaces), "namespace"), screen.Names(c.Namespaces, wide), c.Message)
	}
	rest := map[string]int{}
	for _, c := range f.Causes[len(shown):] {
		rest[fmt.Sprintf("%s %s: %s", paint(out, c.Phase), c.Component, c.Reason)] += len(c.Namespaces)
	}
	for _, heading := range slices.Sorted(maps.Keys(rest)) {
		out.Line("%s in %s with other messages (-o wide shows them)\n", heading, screen.Count(rest[heading], "namespace"))
	}
}

func (f *Overview) writeMatrix(out *screen.Screen, wide bool) {
	shown := f.Namespaces
	if !wide {
		shown = shown[:min(len(shown), shownNamespaces)]
	}
	header := []string{"NAMESPACE", "PHASE"}
	columns := slices.DeleteFunc(slices.Clone(f.Components), func(c *Component) bool { return c.Parts.Total == 0 })
	for _, c := range columns {
		header = append(header, c.Name)
	}
	rows, starred := [][]string{append(header, "SINCE")}, false
	for _, ns := range shown {
		row := []string{ns.Name, paint(out, ns.Phase)}
		for _, c := range columns {
			switch part := ns.part(c.Name); {
			case part == nil:
				row = append(row, "-")
			case part.Outdated:
				row, starred = append(row, paint(out, part.Phase)+"*"), true
			default:
				row = append(row, paint(out, part.Phase))
			}
		}
		rows = append(rows, append(row, age(ns.Since)))
	}
	out.Table(rows)
	if hidden := len(f.Namespaces) - len(shown); hidden > 0 {
		out.Line("%s", out.Paint(screen.Faint, fmt.Sprintf("and %d more (-o wide lists all, and -l chooses)", hidden)))
	}
	if starred {
		out.Line("%s", out.Paint(screen.Faint, "* has yet to get the latest change"))
	}
	out.Line("")
}

func (f *Overview) writeComponents(out *screen.Screen, wide bool) {
	rows := [][]string{{"COMPONENT", "READY", "ACTIVE", "PENDING", "FAILED", "REMOVING", "UP-TO-DATE", "ROLLOUT", "REVISION"}}
	for _, c := range f.Components {
		rows = append(rows, []string{
			c.Name, string(c.Ready), fmt.Sprint(c.Parts.Active), fmt.Sprint(c.Parts.Pending), fmt.Sprint(c.Parts.Failed),
			fmt.Sprint(c.Parts.Removing), fmt.Sprint(c.UpToDate), c.rollout(), c.Revision,
		})
	}
	for i, row := range rows {
		if !wide {
			rows[i] = row[:len(row)-1]
		}
	}
	out.Table(rows)
	out.Line("")
}

func (c *Component) rollout() string {
	if c.Waves == 0 || c.Rollout == "" {
		return cmp.Or(c.Rollout, "-")
	}
	return fmt.Sprintf("%s, wave %d of %d", c.Rollout, c.Wave, c.Waves)
}
