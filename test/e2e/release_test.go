//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// The node has the release's image, so the chart needs no value.
func TestRelease(t *testing.T) {
	c := connect(t)
	downloads := t.TempDir()
	c.Must(os.CopyFS(downloads, os.DirFS(filepath.Dir(*chart))))
	run := func(script string) string {
		t.Helper()
		path := "PATH=" + downloads + ":" + harness.Path(".tools", "bin") + ":" + os.Getenv("PATH")
		result, err := harness.Command{Path: "bash", Args: []string{"-ec", script}, Dir: downloads, Env: append(c.Admin.Env(), path)}.Run(c.Context())
		if err != nil {
			c.describe()
			t.Fatalf("%v\n%s", err, result.Stdout)
		}
		return result.Stdout
	}

	installed := run(strings.ReplaceAll(c.Blocks("install.md", "Install", "sh")[0], "amd64", runtime.GOARCH))
	c.Must(scenario.Contains(installed, ".tgz: OK", "ok       Webhooks", "ok       Version"))

	example := run(c.Blocks("../README.md", "Example", "sh")[0])
	c.SetLabel(scenario.Namespace("shop"), groupLabel, "release")
	c.Must(scenario.Contains(example, "Namespace shop is Active", "ServiceAccount deployer"))
	c.Must(c.HasField(scenario.Ref{APIVersion: "v1", Kind: "ResourceQuota", Namespace: "shop", Name: "quota"}, ".status.hard.pods", "20"))
}
