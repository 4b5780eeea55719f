package operate

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n.*?```")
	// A terminal shows only the last state of the progress bar.
	earlierBars = regexp.MustCompile(`(?m)^(?:\[[#x.]+\] .*\n)+(\[[#x.]+\] )`)
)

func TestTheTranscriptsInTheDocsAreReal(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	tenant := func(name, labels string) {
		s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {nsonboard.dev/enabled: 'true', %s}}}", name, labels)
	}
	s.Kubectl("apply", "-f", "testdata/docs/before.yaml")
	tenant("blog", "owner: web")
	tenant("shop", "")
	tenant("search", "example.com/size: huge")
	tenant("vision", "example.com/size: huge")
	s.WaitPhase("vision", harness.Failed)
	replay(s, "cli.md")

	s.Kubectl("apply", "-f", "testdata/docs/quota.yaml")
	for i := range 8 {
		tenant(fmt.Sprint("ci-", i+1), "owner: ci")
	}
	s.SetLabel(scenario.Namespace("ci-3"), "owner", "")
	s.WaitField(scenario.Component("access"), ".status.namespaces.active", "12")
	exits(t, nsonboard(s, "status", "--wait"), 0)
	replay(s, "rollouts.md")
}

// replay runs each "$ " line of a page's console blocks in testdata/docs, and wants the lines under it.
func replay(s *scenario.Scenario, page string) {
	path := harness.Path("docs", page)
	text := consoleBlock.ReplaceAllStringFunc(string(must(os.ReadFile(path))), func(block string) string {
		rewritten := []string{"```console\n"}
		for _, step := range strings.Split(strings.TrimSuffix(block, "\n```"), "\n$ ")[1:] {
			line, want, _ := strings.Cut(step+"\n", "\n")
			rewritten = append(rewritten, "$ "+line+"\n", replayLine(s, line, want))
		}
		return strings.Join(rewritten, "") + "```"
	})
	if *update {
		s.Must(os.WriteFile(path, []byte(text), 0o644))
	}
}

func replayLine(s *scenario.Scenario, line, want string) (got string) {
	check := func() error {
		// What a command says is in the transcript, and its exit code is not.
		result, err := s.Shell(s.Context(), "cd test/operate/testdata/docs; exec 2>&1; "+line+" || true")
		s.Must(err)
		if got = earlierBars.ReplaceAllString(result.Stdout, "$1"); steady(got) != steady(want) && !*update {
			return fmt.Errorf("%s (-update rewrites the page) gives:\n%s", line, got)
		}
		return nil
	}
	if *update {
		time.Sleep(3 * time.Second) // there is no known output to wait for
	}
	if strings.HasPrefix(line, "nsonboard status") || strings.HasPrefix(line, "nsonboard doctor") {
		s.Eventually("the transcript", check)
	} else {
		s.Must(check())
	}
	return got
}
