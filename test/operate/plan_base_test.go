package operate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const baseEstate = `---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: team}
spec:
  parameters: [{name: team, label: team}]
  lookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: 'team-${params.team}'}}]
  variables: [{name: pods, value: 20}]
  rollout: {waves: [size: 1], pause: 1ms}
  resources:
  - manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: '${vars.pods}', limits.memory: '${lookups.team.data.memory}'}}}
  - when: '!expired(lookups.team.data.until)'
    manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: guests}, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}
  - {prune: false, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: kept}}}
  - copy: {kind: Secret, namespace: platform, name: token}
---
{apiVersion: v1, kind: Namespace, metadata: {name: platform}}
---
{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: platform}, stringData: {token: first-password}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: team-web, namespace: platform}, data: {memory: 8Gi, until: '2100-01-31'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: team-ops, namespace: platform}, data: {memory: 2Gi, until: '2000-01-31'}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {nsonboard.dev/enabled: 'true', team: web}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: web, nsonboard.dev/enabled: 'true'}}}
`

func TestAPlanBetweenFoldersIsThatAgainstTheCluster(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	folder := func(text string) string {
		dir := t.TempDir()
		s.Must(os.WriteFile(filepath.Join(dir, "all.yaml"), []byte(text), 0o600))
		return dir
	}
	base := folder(baseEstate)
	s.Kubectl("apply", "-f", base)
	exits(t, nsonboard(s, "status", "--wait"), 0)

	for name, edit := range map[string]struct {
		old, new, want string
		code           int
		args           []string
	}{
		"nothing":    {"", "", "No object would change", 0, nil},
		"a lookup":   {"8Gi", "8Mi", "limits.memory: 8Mi", 1, nil},
		"a spelling": {"8Gi", "8192Mi", "No object would change", 0, nil},
		"no place":   {"team-web, namespace: platform", "team-web", "give its metadata.namespace", 2, nil},
		"a typo":     {"8Gi", "4GB", `spec.hard.limits.memory: "4GB"`, 2, nil},
		"a variable": {"value: 20", "value: 30", "In waves of 1, 1", 1, nil},
		"a source":   {"first-password", "second-password", "(hidden, changed)", 1, nil},
		"a label":    {"{team: web,", "{team: ops,", "1 to change, 1 to delete", 1, nil},
		"a bad one":  {"{team: web,", "{team: none,", "SourceMissing", 2, nil},
		"an opt-out": {"web, nsonboard.dev/enabled: 'true'", "web", "1 to release, 3 to delete", 1, nil},
		"a role":     {"name: view", "name: edit", "2 to recreate", 1, nil},
		"keeping":    {"prune: false, ", "", "would become deletable", 1, nil},
		"the time":   {"", "", "2 to delete", 1, []string{"--at=2100-02-01"}},
		"its eve":    {"", "", "No object would change", 0, []string{"--at=2100-01-31T23:59:59Z"}},
	} {
		t.Run(name, func(t *testing.T) {
			args := append([]string{"plan", "-f", folder(strings.Replace(baseEstate, edit.old, edit.new, 1))}, edit.args...)
			live, offline := run(t, harness.Command{Args: args, Env: s.Admin.Env()}), run(t, harness.Command{Args: append(args, "--base", base), Env: []string{"KUBECONFIG=/nowhere"}})
			exits(t, live, edit.code, edit.want)
			exits(t, offline, edit.code, edit.want)
			if edit.code < 2 && live.Stdout != offline.Stdout { // a failure in the files has its line too
				t.Errorf("against the cluster:\n%s\nagainst the base:\n%s", live.Stdout, offline.Stdout)
			}
		})
	}

	renamed := run(t, harness.Command{Args: []string{"plan", "--base", base, "-f", folder(strings.Replace(baseEstate, "{name: team}", "{name: crew}", 1))}})
	exits(t, renamed, 1, "Component team (deleted)", "Plan: 8 to hand over, in 2 namespaces")
	exits(t, run(t, harness.Command{Args: []string{"plan", "--base", t.TempDir(), "-f", base}}), 1, "Component team (new)", "8 to create")
	switched := folder("---\n{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: team}, spec: {external: true}}")
	exits(t, nsonboard(s, "plan", "-f", switched), 2, "spec.external", "delete the Component")
	exits(t, run(t, harness.Command{Args: []string{"plan", "--base", base, "-f", switched}}), 2, "spec.external", "delete the Component")

	const outside = `  - {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {owner: '${params.team}'}}}}
  hooks: [{name: dns, url: 'https://dns.example.com', secretRef: {name: key}}]
---`
	before := strings.Replace(baseEstate, "token}\n---", "token}\n"+outside, 1)
	exits(t, run(t, harness.Command{Args: []string{"plan", "--base", folder(before), "-f", folder(strings.Replace(before, "{team: web,", "{team: ops,", 1))}}),
		1, "change Namespace shop", "+     owner: ops", "hook dns: update")
	lapsed := run(t, harness.Command{Args: []string{"render", "-f", base, "--at=2100-02-01"}})
	if exits(t, lapsed, 0, "ResourceQuota"); strings.Contains(lapsed.Stdout, "guests") {
		t.Errorf("render --at has what has expired by then:\n%s", lapsed.Stdout)
	}
}
