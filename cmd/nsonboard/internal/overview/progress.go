package overview

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const barWidth = 24

// progress returns a bar of the parts that are up to date, and what goes on. With a width, it is cut to fit one line.
func (f *Overview) progress(width int) string {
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
	if f.tenantView && len(f.Namespaces) > 0 {
		var parts v1alpha1.NamespaceCounts
		for _, p := range f.Namespaces[0].Parts {
			tally(&parts, p.Phase)
		}
		done, failed, total = int(parts.Active), int(parts.Failed), int(parts.Total)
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

// bar stays on one line on a terminal. Elsewhere each change is a line.
type bar struct {
	out  *screen.Screen
	last string
}

// follow draws each overview that next gives, until ctx ends or enough says so, and returns the last.
func (b *bar) follow(ctx context.Context, enough func(*Overview) bool, next func() (*Overview, error)) (all *Overview, err error) {
	for again := true; again; again = err == nil && !enough(all) && sleep(ctx) {
		if all, err = next(); err == nil {
			err = b.draw(all.progress(b.out.Width))
		}
	}
	b.end()
	return all, cmp.Or(err, b.out.Flush())
}

func (b *bar) draw(line string) error {
	switch {
	case line == b.last:
	case b.out.Width > 0:
		fmt.Fprint(b.out, "\r\x1b[K", line)
	default:
		b.out.Line("%s", line)
	}
	b.last = line
	return b.out.Flush()
}

// end leaves the bar's line on a terminal.
func (b *bar) end() {
	if b.out.Width > 0 && b.last != "" {
		b.out.Line("")
		b.last = ""
	}
}

func sleep(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(redrawInterval):
		return true
	}
}
