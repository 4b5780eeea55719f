package operate

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var update = flag.Bool("update", false, "write the golden files and the docs' transcripts afresh")

// varying is what differs from run to run. A scenario's ID keeps its width, and so the tables their shape.
var varying = map[*regexp.Regexp]string{
	regexp.MustCompile(`\bt\d{3}\b`):                      "t000",
	regexp.MustCompile(`(?m) (\d+m)?\d+[sm]$`):            " AGE",
	regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`): "TIME",
	regexp.MustCompile(`\b[0-9a-f]{10}\b`):                "REVISION",
	regexp.MustCompile(`127\.0\.0\.1:\d+`):                "ADDRESS",
}

func steady(text string) string {
	for pattern, with := range varying {
		text = pattern.ReplaceAllString(text, with)
	}
	return text
}

// golden holds all that a command left to testdata/NAME.golden.
func golden(t *testing.T, name string, result harness.Result) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	got := steady(fmt.Sprintf("%s--- standard error\n%s--- exit code %d\n", result.Stdout, result.Stderr, result.ExitCode))
	if *update {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(got), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got != string(want) {
		t.Errorf("%s differs (-update rewrites it):\n%s", path, diff.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")))
	}
}

// run runs the built binary. Any exit code is a result, but a signal is not.
func run(t *testing.T, command harness.Command) harness.Result {
	t.Helper()
	var err error
	if command.Path, err = harness.Binary(); err != nil {
		t.Fatal(err)
	}
	// With the race detector, a program would otherwise sleep for a second before it exits.
	command.Env = append(command.Env, "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	result, err := command.Run(t.Context())
	if result.ExitCode < 0 {
		t.Fatal(err)
	}
	return result
}

func nsonboard(s *scenario.Scenario, args ...string) harness.Result {
	s.T.Helper()
	return run(s.T, harness.Command{Args: args, Env: s.Admin.Env()})
}

// exits wants an exit code, and each text in the output.
func exits(t *testing.T, result harness.Result, code int, texts ...string) {
	t.Helper()
	if err := scenario.Contains(result.Stdout+result.Stderr, texts...); err != nil || result.ExitCode != code {
		t.Fatalf("want exit code %d and %q, got %d and:\n%s%s", code, texts, result.ExitCode, result.Stdout, result.Stderr)
	}
}

// ours is the -l of a scenario's own namespaces.
func ours(s *scenario.Scenario) string { return "--selector=" + scenario.Label + "=" + s.ID }

// plan runs `nsonboard plan` on the Component that s.Component(base, spec) would apply.
func plan(s *scenario.Scenario, base, spec string, args ...string) harness.Result {
	s.T.Helper()
	manifest, err := yaml.Marshal(s.NewComponent(base, spec).Object)
	s.Must(err)
	return run(s.T, harness.Command{Args: append([]string{"plan", "-f", "-"}, args...), Env: s.Admin.Env(), Stdin: string(manifest)})
}
