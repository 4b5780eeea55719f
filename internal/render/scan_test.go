package render

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestScanFindsExpressions(t *testing.T) {
	literal := func(text string) segment { return segment{text: text} }
	code := func(text string) segment { return segment{text: text, expression: true} }
	for text, want := range map[string][]segment{
		"":                     nil,
		"plain $5 {x} }":       {literal("plain $5 {x} }")},
		"a${b}c${d}":           {literal("a"), code("b"), literal("c"), code("d")},
		"$${HOME} $$${x}":      {literal("${HOME} $${x}")},
		"${{'a': {'b': 1}}.a}": {code("{'a': {'b': 1}}.a")},
		`${'}' + "}\"" + x}!`:  {code(`'}' + "}\"" + x`), literal("!")},
		`${r'\' + '''}'a'''}`:  {code(`r'\' + '''}'a'''`)},
		"${''}${'$'}":          {code("''"), code("'$'")},
	} {
		if got, err := scan(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("scan(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestScanSaysWhereAndWhy(t *testing.T) {
	for text, want := range map[string]string{
		"ab${x":   "character 3 is never closed",
		"${ }":    "is empty",
		"${'x}":   "never ends",
		"${{1:2}": "is never closed",
	} {
		if _, err := scan(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("scan(%q): got %v, want %q", text, err, want)
		}
	}
}

// join is the inverse of scan.
func join(segments []segment) string {
	var text strings.Builder
	for _, s := range segments {
		if s.expression {
			text.WriteString("${" + s.text + "}")
		} else {
			text.WriteString(strings.ReplaceAll(s.text, "${", "$${"))
		}
	}
	return text.String()
}

func awkwardText(random *rand.Rand) string {
	pieces := []string{"$", "{", "}", "${", "$${", "'", `"`, `\`, "\n", "r", "a", " ", "ü", ": "}
	var text strings.Builder
	for range random.IntN(8) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestScanGivesBackWhatWasJoined(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var want []segment
		for range random.IntN(4) {
			// A literal that ended in $ would escape the expression after it.
			want = append(want, segment{text: awkwardText(random) + "."},
				segment{text: "{" + strconv.Quote(awkwardText(random)) + ": 1}", expression: true})
		}
		if got, err := scan(join(want)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("scan(%q) = %v, %v; want %v", join(want), got, err, want)
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, seed := range []string{"a${b}c", "$${x}", "${'}'}", `${r'\'}`, "${{}}", "${'''", "$$${"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if segments, err := scan(text); err == nil && join(segments) != text {
			t.Errorf("%q came back as %q", text, join(segments))
		}
		escaped, err := scan(strings.ReplaceAll(text, "${", "$${"))
		if text != "" && (err != nil || !slices.Equal(escaped, []segment{{text: text}})) {
			t.Errorf("%q, escaped, scans as %v, %v", text, escaped, err)
		}
	})
}
