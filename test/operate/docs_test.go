package operate

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n.*?```")
	// A newer Kubernetes gives no cause for this warning.
	gateWarning = regexp.MustCompile(`(?m)^ *Warning: spec.holdPods: .*\n`)
	// These commands are repeated until they show what the server is about to do.
	polled = regexp.MustCompile(`^(nsonboard status|nsonboard doctor|kubectl get secret)`)
)

// exitCodes has the transcripts' commands that do not exit with 0, which a page does not show.
var exitCodes = map[string]int{
	"nsonboard render -f typo.yaml":                       2,
	"nsonboard plan -f quota.yaml":                        1,
	"nsonboard plan -f team2.yaml":                        1,
	"nsonboard plan -f components.yaml --onboard env=dev": 1,
}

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
	replay(s, "cli.md", "test/operate/testdata/docs", nil)

	s.Kubectl("apply", "-f", "testdata/docs/quota.yaml")
	for i := range 8 {
		tenant(fmt.Sprint("ci-", i+1), "owner: ci")
	}
	s.SetLabel(scenario.Namespace("ci-3"), "owner", "")
	s.WaitField(scenario.Component("access"), ".status.namespaces.active", "12")
	exits(t, nsonboard(s, "status", "--wait"), 0)
	replay(s, "rollouts.md", "test/operate/testdata/docs", nil)
}

func TestTheFirstTenMinutesAreReal(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	// This is what the demo's tour leaves.
	s.Kubectl("apply", "-f", harness.Path("docs", "examples", "standard.yaml"))
	for _, name := range []string{"team-a", "team-b"} {
		s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {nsonboard.dev/enabled: 'true'}}}", name)
		s.WaitPhase(name, harness.Active)
	}
	dir := t.TempDir()
	for file, heading := range map[string]string{"team.yaml": "2. Say what a team gets", "shop.yaml": "3. Make the namespace"} {
		s.Must(os.WriteFile(filepath.Join(dir, file), []byte(s.Blocks("start.md", heading, "yaml")[0]), 0o600))
	}

	replay(s, "start.md", dir, nil)
}

func TestTheWalkthroughIsRealAndMakesNoObjectAgain(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	s.Kubectl("apply", "-f", "testdata/walkthrough/cluster.yaml")
	// This stands in for Kyverno, which `make neighbours` runs.
	for _, kind := range [][4]string{
		{"kyverno.io", "ClusterPolicy", "clusterpolicies", "Cluster"}, {"policies.kyverno.io", "GeneratingPolicy", "generatingpolicies", "Cluster"},
		{"kyverno.io", "PolicyException", "policyexceptions", "Namespaced"}, {"policies.kyverno.io", "PolicyException", "policyexceptions", "Namespaced"},
		{"kyverno.io", "UpdateRequest", "updaterequests", "Namespaced"},
	} {
		s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s}, spec: {group: %[1]s, scope: %[4]s, names: {kind: %[2]s, plural: %[3]s},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind[0], kind[1], kind[2], kind[3])
	}
	s.WaitCRDs()
	s.Kubectl("apply", "-f", "testdata/walkthrough/policy.yaml")
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: dev}}}")
	s.Kubectl("create", "quota", "quota", "-n", "shop", "--hard=pods=20,cpu=4")
	uids := func() string {
		return s.Kubectl("get", "resourcequotas", "-A", "-o", "jsonpath={.items[?(@.metadata.namespace!='search')].metadata.uid}").Stdout
	}
	before := uids()

	replay(s, "walkthrough.md", t.TempDir(), func(line string) {
		if strings.HasPrefix(line, "helm install") {
			s.Must(s.Server.Start(s.Context()))
			return
		}
		s.Server.Kill()
		s.Kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicybindings", "--all")
	})

	if after := uids(); after != before || len(strings.Fields(before)) != 2 {
		t.Errorf("the quotas were %s, and are %s", before, after)
	}
}

// replay runs each "$ " line of a page's console blocks in a folder, and wants the lines under it and its exit code.
// A line that starts with helm goes to that function.
func replay(s *scenario.Scenario, page, dir string, helm func(line string)) {
	path := harness.Path("docs", page)
	text := consoleBlock.ReplaceAllStringFunc(string(must(os.ReadFile(path))), func(block string) string {
		rewritten := []string{"```console\n"}
		for _, step := range strings.Split(strings.TrimSuffix(block, "\n```"), "\n$ ")[1:] {
			line, want, _ := strings.Cut(step+"\n", "\n")
			if rewritten = append(rewritten, "$ "+line+"\n"); strings.HasPrefix(line, "helm ") {
				helm(line)
			} else {
				rewritten = append(rewritten, replayLine(s, dir, line, want))
			}
		}
		return strings.Join(rewritten, "") + "```"
	})
	if *update {
		s.Must(os.WriteFile(path, []byte(text), 0o644))
	}
}

func replayLine(s *scenario.Scenario, dir, line, want string) (got string) {
	gist := func(output string) string { return steady(gateWarning.ReplaceAllString(output, "")) }
	check := func() error {
		result, err := s.Shell(s.Context(), "cd "+dir+" && exec 2>&1 && "+line)
		if result.ExitCode < 0 {
			s.Must(err)
		}
		if result.ExitCode != exitCodes[line] {
			return fmt.Errorf("%s exits with %d, want %d:\n%s", line, result.ExitCode, exitCodes[line], result.Stdout)
		}
		if got = result.Stdout; gist(got) != gist(want) && !*update {
			return fmt.Errorf("%s (-update rewrites the page) gives:\n%s", line, got)
		}
		return nil
	}
	if *update {
		time.Sleep(3 * time.Second) // there is no known output to wait for
	}
	if polled.MatchString(line) {
		s.Eventually("the transcript", check)
	} else {
		s.Must(check())
	}
	return got
}
