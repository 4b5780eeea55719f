package scenario

import (
	"os"
	"regexp"
	"strings"

	"github.com/nsonboard/nsonboard/test/harness"
)

// Blocks returns the code blocks in one language that a page in docs/ has under a heading.
func (s *Scenario) Blocks(page, heading, language string) (found []string) {
	s.T.Helper()
	text, err := os.ReadFile(harness.Path("docs", page))
	s.Must(err)
	_, section, _ := strings.Cut(string(text), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(section, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		s.T.Fatalf("%s has no %s under %q", page, language, heading)
	}
	return found
}
