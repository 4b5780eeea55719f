package render

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/internal/cause"
)

const quotaOfOne = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {cpu: 1}}}"

// outcome returns the first object's spec or data, or else the error.
func outcome(t *testing.T, spec string, from stored) string {
	checked, errs := Check(component(t, spec))
	if len(errs) > 0 {
		return "refused: " + errs.ToAggregate().Error()
	}
	var objects []Object
	in, err := checked.Revision.Read(input(nil).Namespace, checked.Audience, time.Now(), from)
	if err == nil {
		objects, err = checked.Revision.Render(in)
	}
	if err != nil {
		return cause.Reason(err) + ": " + err.Error()
	}
	return fmt.Sprint(objects[0].Content.Object["spec"], objects[0].Content.Object["data"], " protect:", objects[0].Spec.Protect)
}

func TestABudgetAndItsQuota(t *testing.T) {
	const usual = "{group: web, hard: {requests.cpu: 4}}"
	quota := func(spec string) string {
		return "{manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: other}, spec: " + spec + "}}"
	}
	for _, c := range []struct{ budget, resources, want string }{
		{"{group: web, hard: {requests.cpu: 4, pods: 9}}", "", "map[hard:map[cpu:1 pods:0 requests.cpu:1]] map[] protect:true"},
		{`{group: '${ns.name}', hard: "${{'memory': '1Gi'}}"}`, "", "memory:0"},
		{usual, quota("{hard: {requests.cpu: 0.0001}, scopeSelector: {}}"), "requests.cpu:1m"},
		{usual, quota("{}"), "requests.cpu:0"},
		{"{group: web, hard: {pods: 9, fast.storageclass.storage.k8s.io/requests.storage: 1Ti}}", quota("{hard: {count/pods: 3}}"), " pods:3]"},
		{usual, "{manifest: " + quotaOfOne + "}, " + quota("{hard: {pods: 1}, scopes: [BestEffort]}"), "requests.cpu:1"},

		{"{group: web}", "", "refused: spec.budget.hard: Required"},
		{"{group: '', hard: {cpu: 1}}", "", "refused: spec.budget.group"},
		{"{group: web, hard: {}}", "", "refused: spec.budget.hard: Invalid value: it names no resource"},
		{"{group: web, hard: {cpu: 4GB}}", "", `refused: spec.budget.hard: Invalid value: cpu: "4GB" is not a quantity`},
		{"{group: web, hard: {nvidia.com/gpu: '${ns.labels.a}'}}", "", `refused: spec.budget.hard: Invalid value: a ResourceQuota does not count "nvidia.com/gpu"`},
		{`{group: web, hard: "${{'cpus': ns.labels.a}}"}`, "", `RenderFailed: spec.budget.hard: a ResourceQuota does not count "cpus"`},
		{"{group: web, hard: [cpu]}", "", "must map resources to quantities"},
		{"{group: '${hooks.a.b}', hard: {cpu: 1}}", "", `spec.hooks has no "a"`},
		{usual, quota("{scopes: [Terminating]}"), "refused: spec.resources: Required value: spec.budget takes a ResourceQuota"},
		{usual, "{mode: CreateOnce, manifest: " + quotaOfOne + "}", "refused: spec.resources[0].mode"},
		{usual, "{prune: false, manifest: " + quotaOfOne + "}", "refused: spec.resources[0].prune"},

		{`{group: "${ns.labels[?'team'].orValue('')}", hard: {cpu: 1}}`, "", `RenderFailed: spec.budget.group: "" is no group's name`},
		{"{group: web, hard: {cpu: '-${ns.labels.a}'}}", "", `RenderFailed: spec.budget.hard: cpu: "-1" is not a quantity of zero or more`},
		{usual, quota("{hard: {requests.cpu: '1e99999${ns.labels.a}'}}"), "RenderFailed: spec.resources[0].manifest.spec.hard: requests.cpu"},
		{usual, quota(`{scopes: "${['Terminating']}"}`), "RenderFailed: spec.budget: it takes exactly one ResourceQuota with no scopes or scopeSelector, and the part has 0"},
		{usual, "{when: ns.name == '', manifest: " + quotaOfOne + "}", "the part has 0"},
		{usual, "{manifest: " + quotaOfOne + "}, " + quota("{}"), "the part has 2"},
	} {
		spec := "budget: " + c.budget + "\nresources: [" + cmp.Or(c.resources, "{manifest: "+quotaOfOne+"}") + "]"
		if got := strings.ReplaceAll(outcome(t, spec, nil), "<nil>", "map[]"); !strings.Contains(got, c.want) {
			t.Errorf("%s\ngives %s, want %s", spec, got, c.want)
		}
	}
}

func TestAList(t *testing.T) {
	objects := func(count int) stored {
		all := stored{}
		for i := range count {
			all[fmt.Sprint(i)] = map[string]any{"metadata": map[string]any{"name": fmt.Sprint(i)}}
		}
		return all
	}
	const team = "kind: Namespace, matchLabels: {team: '${ns.name}'}"
	for _, c := range []struct {
		list  string
		count int
		want  string
	}{
		{team, 0, "map[names:]"},
		{team, 11, "names:0,1,10,2,"},
		{team, MaxListed, "998,999]"},
		{team, MaxListed + 1, "RenderFailed: spec.lookups[0]: it matches more than the limit of 1000 objects"},
		{"kind: Namespace, matchLabels: {team: '${ns.name},a=b'}", 1, `"team,a=b" is no label value`},
		{"kind: Namespace, matchLabels: {'${ns.name}': a}", 1, "takes no expressions"},
		{"kind: Namespace, matchLabels: {nsonboard.dev/phase: Active}", 1, "cannot read this key"},
		{"kind: Namespace, namespace: a", 1, "leave out list.namespace"},
		{"kind: ConfigMap", 1, "give list.namespace"},
		{"kind: ConfigMap, namespace: '${ns.name}'", 1, "spec.lookups[0].list.namespace"},
		{"kind: Secret, namespace: a", 1, "a Secret cannot be looked up"},
		{team + "}, optional: true, ref: {", 1, "spec.lookups[0].optional"},
		{team + "}, ref: {name: a", 1, "exactly one of ref and list"},
	} {
		spec := withData(`names: "${lookups.all.map(n, n.metadata.name).join(',')}"`) + "lookups: [{name: all, list: {apiVersion: v1, " + c.list + "}}]"
		if got := outcome(t, spec, objects(c.count)); !strings.Contains(got, c.want) {
			t.Errorf("%s of %d gives %.200s, want %s", c.list, c.count, got, c.want)
		}
	}
}

func TestWarningsOfWhatATenantCanChoose(t *testing.T) {
	const spec = `
holdPods: true
parameters: [{name: team, label: team, restricted: true}, {name: size, label: size}]
lookups:
- {name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: hub, name: '${params.team}'}}
- {name: size, ref: {apiVersion: v1, kind: ConfigMap, namespace: hub, name: '${params.size}'}}
- {name: own, ref: {apiVersion: v1, kind: ConfigMap, namespace: '${ns.name}', name: a}}
- {name: all, list: {apiVersion: v1, kind: Namespace, matchLabels: {%s: a}}}
variables: [{name: safe, value: '${lookups.team.data}'}, {name: chosen, value: '${lookups.size.data}'}]
budget: {group: "${%s}", hard: "${%s}"}
resources: [{manifest: ` + quotaOfOne + `}]`
	for _, c := range []struct{ key, group, hard, want string }{
		{"team", "params.team", "vars.safe", ""},
		{"team", "ns.labels['team']", "lookups.team.data", ""},
		{"team", "ns.annotations['nsonboard.dev/requested-by']", "vars.safe", ""},
		{"size", "params.team", "vars.safe", "matchLabels[size]: any tenant can put this label"},
		{"team", "params.size", "vars.safe", "spec.budget.group: a tenant can choose it, and so spend any group's budget, through the parameter size"},
		{"team", "ns.labels['size']", "vars.safe", "spec.budget.group"},
		{"team", "ns.name.split('-')[0]", "vars.safe", "the namespace's name"},
		{"team", "params.team", "vars.chosen", "spec.budget.hard: a tenant can choose it, and so set their own budget, through the parameter size"},
		{"team", "params.team", "vars[params.team]", "spec.budget.hard"},
		{"team", "params.team", "lookups.own.data", "an object in the tenant's namespace"},
	} {
		checked, errs := Check(component(t, fmt.Sprintf(spec, c.key, c.group, c.hard)))
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		if got := checked.Warnings(); len(got) != min(len(c.want), 1) || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%v warns of %v", c, got)
		}
	}
}

func TestWarningsOfABudgetThatWouldNotHold(t *testing.T) {
	const budget = "\nbudget: {group: web, hard: {requests.cpu: 4}}"
	for spec, want := range map[string]string{
		"holdPods: true" + budget:                                              "[]",
		"holdPods: false" + budget:                                             "spec.holdPods",
		"holdPods: true\nbudget: {group: web, hard: {pods: 4}}":                "it leaves out pods",
		"holdPods: true\nnamespaceSelector: {matchLabels: {team: a}}" + budget: "takes off the label team",
		"holdPods: true\nmatch: has(ns.labels.team)" + budget:                  "takes off the label team",
	} {
		checked, errs := Check(component(t, spec+"\nparameters: [{name: team, label: team}]\nresources: [{manifest: "+quotaOfOne+"}]"))
		if len(errs) > 0 || !strings.Contains(fmt.Sprint(checked.Warnings()), want) {
			t.Errorf("%s: %v %v, want %s", spec, errs, checked.Warnings(), want)
		}
	}
}
