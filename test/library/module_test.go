package library

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const module = "github.com/nsonboard/nsonboard"

// The program is the one at the top of the library's page.
func TestAModuleOutsideTheCheckoutBuildsAgainstTheLibrary(t *testing.T) {
	t.Parallel()
	s, dir := &scenario.Scenario{T: t}, t.TempDir()
	// With the checkout's own versions and sums, the build needs no network.
	requirements := strings.Replace(readFile(s, "go.mod"), "module "+module, "module example.com/dns", 1)
	for name, text := range map[string]string{
		"go.mod":  requirements + "\nrequire " + module + " v0.0.0\nreplace " + module + " => " + harness.Path() + "\n",
		"go.sum":  readFile(s, "go.sum"),
		"main.go": blockOf(s, "library.md", "go", "package main"),
	} {
		s.Must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	run := func(args ...string) string {
		result, err := harness.Command{Path: "go", Args: args, Dir: dir, Env: []string{"GOWORK=off"}}.Run(t.Context())
		s.Must(err)
		return result.Stdout
	}

	run("build", "-o", "dns", ".")

	linked := run("version", "-m", "dns") + run("list", "-deps", module+"/provisioner/provisionertest")
	s.Must(scenario.Contains(linked, module, "github.com/nats-io/nats.go"))
	for _, heavy := range []string{"nats-server", "spf13/cobra", "cel-go"} {
		if strings.Contains(linked, heavy) {
			t.Errorf("a program that imports the library links %s", heavy)
		}
	}
}
