package integration

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// varying matches what differs from run to run: ids, times, counts and the width of a table.
	varying = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f-]{27}|[0-9][0-9.:TZ+-]*(µs|ms|s)?|[─│╭╮╰╯├┤┬┴┼\s]+`)
)

// Each console block on the page is one command, and lines that its output must have. "…" stands for more.
func TestTheCommandsOnTheRedeliveryPageWork(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	applyStandardWorkload(s)
	s.Kubectl("create", "namespace", "team-b")
	s.Deny(scenario.ServiceAccount("team-b", "fetcher"), "no new service accounts during the audit")
	optIn(s, "team-b")
	waitRedelivered(s, "team-b", "executor", 2)
	page, err := os.ReadFile(harness.Path("docs", "redelivery.md"))
	s.Must(err)
	blocks := consoleBlock.FindAllStringSubmatch(string(page), -1)
	s.Must(equal("the page has commands", len(blocks) >= 5, true))

	for _, block := range blocks {
		line, shown, _ := strings.Cut(strings.TrimPrefix(block[1], "$ "), "\n")
		ctx, cancel := context.WithTimeout(s.Context(), scenario.Timeout)
		result, err := s.Shell(ctx, line)
		cancel()
		s.Must(err)
		printed := varying.ReplaceAllString(result.Stdout, "")
		for want := range strings.Lines(shown) {
			if scenario.Contains(printed, strings.Split(varying.ReplaceAllString(want, ""), "…")...) != nil {
				t.Errorf("%s\nis shown to print\n%sbut printed\n%s", line, want, result.Stdout)
				break
			}
		}
	}
}
