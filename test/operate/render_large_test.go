package operate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestRenderStopsOnSIGTERM(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "components.yaml")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	process := &harness.Process{
		Command: harness.Command{Path: must(harness.Binary()), Args: []string{"render", "-f", pipe}}, LogFile: filepath.Join(t.TempDir(), "output"),
	}
	if err := process.Launch(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Kill)
	// This returns once the command reads, and so is past setting up its signals. The input never ends.
	defer must(os.OpenFile(pipe, os.O_WRONLY, 0)).Close()

	if err := scenario.Contains(fmt.Sprint(process.Stop()), "signal: terminated"); err != nil {
		t.Error(err)
	}
}

func manyComponents(count int) string {
	const component = `---
{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: c%d}, spec: {resources: [
  {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: c%[1]d}, data: {value: '${ns.name}'}}}]}}
`
	var components strings.Builder
	for i := range count {
		fmt.Fprintf(&components, component, i)
	}
	return components.String()
}

// The time for each Component should not grow with their number.
func BenchmarkRender(b *testing.B) {
	binary := must(harness.Binary())
	for _, count := range []int{1000, 10000} {
		command := harness.Command{Path: binary, Args: []string{"render", "-f", "-"}, Stdin: manyComponents(count)}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				must(command.Run(b.Context()))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/Component")
		})
	}
}
