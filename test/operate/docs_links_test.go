package operate

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
)

var (
	code        = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^a-z0-9 -]`)
)

func prose(file string) string { return code.ReplaceAllString(string(must(os.ReadFile(file))), "") }

func anchors(file string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(file), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkInTheManualLeadsSomewhereAndEveryPageIsReached(t *testing.T) {
	var pages, reached []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		pages = append(pages, must(filepath.Glob(harness.Path(pattern)))...)
	}
	for _, page := range pages {
		for _, match := range link.FindAllStringSubmatch(prose(page), -1) {
			name, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if name != "" {
				target = filepath.Join(filepath.Dir(page), name)
				reached = append(reached, target)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(anchors(target), anchor) {
				t.Errorf("%s links to %s, which is not there", page, match[1])
			}
		}
	}
	for _, page := range must(filepath.Glob(harness.Path("docs", "*.md"))) {
		if !slices.Contains(reached, page) {
			t.Errorf("nothing links to %s", page)
		}
	}
}
