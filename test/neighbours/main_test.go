//go:build neighbours

package neighbours

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

// follow runs the commands under a heading one by one, with some variables set. It asks wanted, if there is one, ahead of each.
func follow(s *scenario.Scenario, page, heading, variables string, wanted func(command string) bool) {
	s.T.Helper()
	path := os.Getenv("TEST_TOOLS_PATH") + ":" + filepath.Dir(tool(s, "helm"))
	for command := range strings.Lines(s.Blocks(page, heading, "sh")[0]) {
		if wanted != nil && !wanted(command) {
			continue
		}
		result, err := s.Shell(s.Context(), "PATH="+path+":$PATH "+variables+"; timeout 2m "+command)
		if s.T.Logf("$ %s%s", command, result.Stdout); err != nil {
			s.T.Fatal(err)
		}
	}
}

func tool(s *scenario.Scenario, name string) string {
	s.T.Helper()
	path, err := harness.Tool(name)
	s.Must(err)
	return path
}

// start runs a neighbour until the test ends, as a ServiceAccount that is cluster-admin. It is ready once the URL, if any, answers.
func start(s *scenario.Scenario, namespace, program, url string, env []string, args ...string) {
	s.T.Helper()
	s.Kubectl("create", "clusterrolebinding", program, "--clusterrole=cluster-admin", "--serviceaccount="+namespace+":"+program)
	account, err := s.ControlPlane.User("system:serviceaccount:" + namespace + ":" + program)
	s.Must(err)
	if at := slices.Index(args, "--kubeconfig"); at >= 0 { // for one that does not read KUBECONFIG
		args = slices.Insert(slices.Clone(args), at+1, account.Kubeconfig)
	}
	process := &harness.Process{
		Command: harness.Command{Path: tool(s, program), Args: args, Env: slices.Concat(env, account.Env(), []string{"TMPDIR=" + s.Dir})},
		LogFile: filepath.Join(s.Dir, program+".log"),
	}
	if url != "" {
		process.Ready = harness.Answers(url)
	}
	s.Must(process.Start(s.Context()))
	s.T.Cleanup(func() {
		if s.T.Failed() {
			s.T.Logf("%s's log ends:\n%s", program, process.Tail(3))
		}
		s.Must(process.Stop()) // and not Kill, which would leave Velero's plugins running
	})
}
