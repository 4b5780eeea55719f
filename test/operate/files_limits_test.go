package operate

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// bounded runs the binary on what a shell command writes. Past 1 GiB, it dies.
func bounded(t *testing.T, input, args string) harness.Result {
	t.Helper()
	limit := "ulimit -d 1048576; "
	if strings.Contains(must(harness.Binary()), "/race/") {
		limit = "" // the detector reserves far more than it uses
	}
	line := fmt.Sprintf(`%s{ %s; } 2>/dev/null | "$0" %s`, limit, input, args)
	result, err := harness.Command{
		Path: "bash", Args: []string{"-c", line, must(harness.Binary())},
		Env: []string{"KUBECONFIG=" + filepath.Join(t.TempDir(), "none")},
	}.Run(t.Context())
	if result.ExitCode < 0 {
		t.Fatal(err)
	}
	return result
}

func TestInputPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	const entries, size = "the input is past the limit of 3 million entries", "the input is past the limit of 128 MiB"
	const object, depth = "this is past the limit of 3 MiB", "this is nested past the limit of 100 levels"
	const items = "this List is past the limit of 100000 items"
	var laughs strings.Builder
	for i := range 30 {
		fmt.Fprintf(&laughs, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	mebibyte := "&a " + strings.Repeat("x", 1<<20)
	file := func(text string) string { return "cat " + saved(t, text) }

	for name, c := range map[string]struct{ input, want string }{
		"a list of ten million":  {file(yamlA + "spec: [" + strings.Repeat("1,", 10e6) + "]"), "stdin:5: " + entries},
		"an endless List":        {"echo items:; yes -- '- a'", "stdin:3000001: " + entries},
		"a huge List":            {file("\nitems: [" + strings.Repeat("1,", 100_001) + "]"), "stdin:2: " + items},
		"endless documents":      {"yes -- ---", "stdin:3000001: " + entries},
		"an endless line":        {"cat /dev/zero", "stdin:1: " + size},
		"a huge text":            {file(listOf(jsonA, annotated(strings.Repeat("x", 3<<20)))), "stdin:2: " + object},
		"aliases of aliases":     {file(yamlA + "a0: &a0 x\n" + laughs.String()), object},
		"aliases of a text":      {file("a: [" + mebibyte + strings.Repeat(", *a", 5000) + "]"), "stdin:1: " + object},
		"aliases across a List":  {file("items: [" + mebibyte + strings.Repeat(", *a", 5000) + "]"), "stdin:1: " + size},
		"aliases after JSON":     {file(jsonA + "\na0: &a0 x\n" + laughs.String()), object},
		"an alias within itself": {file("a: &a [*a]"), "stdin:1: " + depth},
		"deep nesting":           {file(yamlA + "a:\n" + strings.Repeat("- ", 200)), "stdin:6: " + depth},
		"endless nesting":        {file(yamlA + "a: " + strings.Repeat("[", 1e6)), "exceeded max depth"},
	} {
		t.Run(name, func(t *testing.T) { exits(t, bounded(t, c.input, "render -f -"), 2, c.want) })
	}

	comment := saved(t, "#"+strings.Repeat(",", 2e6))
	for _, command := range []string{"render", "plan", "audit", "import"} {
		exits(t, bounded(t, "true", fmt.Sprintf("%s -f %s -f %[2]s", command, comment)), 2, comment+":1: "+entries)
	}
}

// Telling them all would take minutes, since each fault is compared with all the others.
func TestOnlyTheFirstFaultsOfAnObjectAreTold(t *testing.T) {
	t.Parallel()
	var numbers strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&numbers, "k%d: 1, ", i)
	}
	pairs := numbers.String()
	for want, fields := range map[string]string{
		"at most 200 items":      "spec: {resources: [" + strings.Repeat("1,", 2000) + "]}",
		"must be of type string": "spec: {namespaceSelector: {matchLabels: {" + pairs + "}}}",
		"must be a text":         "metadata: {labels: {" + pairs + "}}",
	} {
		result := render(t, "{apiVersion: nsonboard.dev/v1alpha1, kind: Component, "+fields+"}", "-f", "-")
		exits(t, result, 2, want)
		if told := strings.Count(result.Stderr, "\n"); told > 110 {
			t.Errorf("%d faults are told, such as %q", told, want)
		}
	}
}

func TestALargeEstateIsWithinTheLimits(t *testing.T) {
	s := scenario.Shared(t)
	for i := range 3 {
		part := fmt.Sprint("part", i)
		s.Component(part, "resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: "+part+"}}]")
	}
	name := s.WaitPhase(s.Namespace("team"), harness.Active).Name
	head, rest, _ := strings.Cut(s.Kubectl("get", "namespaces", ours(s), "-o", "yaml").Stdout, "items:\n")
	item, tail, _ := strings.Cut(rest, "kind: List\n")
	var namespaces strings.Builder
	for i := range 10000 {
		namespaces.WriteString(strings.ReplaceAll(item, name, fmt.Sprint("team-", i)))
	}

	result := render(t, head+"items:\n"+namespaces.String()+"kind: List\n"+tail,
		"-f", "-", "-f", "testdata/docs/quota.yaml", "-o", "json")

	exits(t, result, 0)
	var rendered struct{ Items []struct{} }
	s.Must(json.Unmarshal([]byte(result.Stdout), &rendered))
	if len(rendered.Items) != 10000 {
		t.Errorf("%d objects are rendered", len(rendered.Items))
	}
	exits(t, render(t, manyComponents(10000), "-f", "-"), 0, "Checked 10000 Components")
}
