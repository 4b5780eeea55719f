package operate

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func budgetSpec(cpus int) string {
	return fmt.Sprintf(`
parameters: [{name: cpu, label: cpu}]
lookups: [{name: all, list: {apiVersion: v1, kind: Namespace, matchLabels: {%s: "${ns.labels['%[1]s']}"}}}]
budget: {group: web, hard: {requests.cpu: %d}}
resources:
- manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {requests.cpu: '${params.cpu}'}}}
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: team}, data: {size: '${string(size(lookups.all))}'}}`, scenario.Label, cpus)
}

func TestPlanRenderAndStatusTellOfABudget(t *testing.T) {
	s := scenario.Shared(t)
	file := func(spec string, asks ...string) string {
		objects := []runtime.Object{s.NewComponent("budget", spec)}
		for i, cpus := range asks {
			ns := s.NewNamespace(fmt.Sprint("ns-", i), labels.Set{"cpu": cpus})
			ns.APIVersion, ns.Kind = "v1", "Namespace"
			objects = append(objects, ns)
		}
		var text []byte
		for _, object := range objects {
			text = slices.Concat(text, []byte("---\n"), must(yaml.Marshal(object)))
		}
		path := filepath.Join(t.TempDir(), "all.yaml")
		s.Must(os.WriteFile(path, text, 0o600))
		return path
	}
	applied := file(budgetSpec(5), "1", "3")
	component := s.Component("budget", budgetSpec(5))
	first, second := s.Namespace("ns-0", labels.Set{"cpu": "1"}), s.Namespace("ns-1", labels.Set{"cpu": "3"})
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 0, "HANDED OUT", "requests.cpu   5        4 ")

	for _, against := range [][]string{nil, {"--base", applied}} {
		plan := func(path string) harness.Result {
			return nsonboard(s, append([]string{"plan", "-f", path}, against...)...)
		}
		exits(t, plan(applied), 0)
		// The one that has its share keeps it, though it comes later by name.
		exits(t, plan(file(budgetSpec(5), "3", "3")), 2, "fail with OverBudget in 1 namespace ("+first+")", "has requests.cpu=2 left", second)
		exits(t, plan(file(budgetSpec(5), "4", "1")), 1, `+     requests.cpu: "4"`)
		exits(t, plan(file(budgetSpec(2), "1", "3")), 1, "No object would change", "requests.cpu=2 more than its budget")
		exits(t, plan(file(budgetSpec(5), "1", "3", "2")), 2, "OverBudget", `+     requests.cpu: "0"`, `+   size: "3"`)
	}
	exits(t, nsonboard(s, "render", "-f", applied), 0, `size: "2"`, "nsonboard.dev/budget-group: web")
	exits(t, nsonboard(s, "render", "-f", file(budgetSpec(5), "3", "3")), 2, "OverBudget", second)

	s.Component("budget", budgetSpec(3))
	s.SetLabel(scenario.Namespace(first), "cpu", "2")
	s.WaitPart(first, component, harness.Failed, "OverBudget")
	var status struct {
		Budgets []struct{ Hard, HandedOut, Excess map[string]string }
	}
	s.Must(json.Unmarshal([]byte(nsonboard(s, "status", ours(s), "-o", "json").Stdout), &status))
	if got, want := fmt.Sprint(status.Budgets), "[{map[requests.cpu:3] map[requests.cpu:4] map[requests.cpu:1]}]"; got != want {
		t.Errorf("the budgets are %s, want %s", got, want)
	}
	exits(t, nsonboard(s, "status", second), 0, "EXCESS", first)
	exits(t, nsonboard(s, "audit", ours(s)), 1, first, "over its budget")
}
