// Package screen writes for people: tables, lists of names, and colour on a terminal.
package screen

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"
)

// Tone is an ANSI colour or weight.
type Tone string

// The tones.
const (
	Good    Tone = "32"
	Bad     Tone = "31"
	Warning Tone = "33"
	Strong  Tone = "1"
	Faint   Tone = "2"
)

var escape = regexp.MustCompile("\x1b\\[[0-9]*m")

// Screen gathers output. Flush returns the first error of any write.
type Screen struct {
	*bufio.Writer
	// Width is that of the terminal, or 0 if the output is not one.
	Width  int
	colour bool
}

// New returns a Screen that writes to w.
func New(w io.Writer) *Screen {
	s := &Screen{Writer: bufio.NewWriter(w)}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		s.Width, s.colour = 80, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			s.Width = width
		}
	}
	return s
}

// Line writes one line.
func (s *Screen) Line(format string, args ...any) { fmt.Fprintf(s, format+"\n", args...) }

// Paint gives a text a tone, on a terminal.
func (s *Screen) Paint(tone Tone, text string) string {
	if !s.colour || text == "" {
		return text
	}
	return "\x1b[" + string(tone) + "m" + text + "\x1b[0m"
}

// Diff writes a diff, indented.
func (s *Screen) Diff(diff string) {
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(line, "\n")
		if tone, marked := map[byte]Tone{'+': Good, '-': Bad}[line[0]]; marked {
			line = s.Paint(tone, line)
		}
		s.Line("    %s", line)
	}
}

// Table writes rows in columns, as kubectl does. Unlike text/tabwriter it counts no width for colour.
func (s *Screen) Table(rows [][]string) {
	widthOf := func(cell string) int { return utf8.RuneCountInString(escape.ReplaceAllString(cell, "")) }
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], widthOf(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-widthOf(cell)+3))
		}
		s.Line("%s", strings.TrimRight(line.String(), " "))
	}
}

// Encode writes a value as json or yaml.
func (s *Screen) Encode(format string, value any) error {
	if format == "json" {
		encoder := json.NewEncoder(s)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	text, err := yaml.Marshal(value)
	if err == nil {
		_, err = s.Write(text)
	}
	return err
}

// Plain takes out the control characters, with which a tenant's text could rewrite the terminal.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Count writes a number and its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Names lists the first three names, or with all set every one.
func Names(names []string, all bool) string {
	const shown = 3
	if all || len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
