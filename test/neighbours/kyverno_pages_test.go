//go:build neighbours

package neighbours

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// synchronized makes a ConfigMap and a clone by each kind of policy. All have the same name, but for the last one's clone.
const synchronized = `
{apiVersion: v1, kind: Secret, metadata: {name: %[1]s-cel, namespace: platform}, stringData: {a: b}}
---
{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: %[1]s}, spec: {rules: [
  {name: data, match: &match {any: [{resources: {kinds: [Namespace], selector: {matchLabels: {team: %[1]s}}}}]},
   generate: {synchronize: true, generateExisting: true, apiVersion: v1, kind: ConfigMap, name: %[1]s, namespace: '{{request.object.metadata.name}}', data: {data: {a: b}}}},
  {name: clone, match: *match,
   generate: {synchronize: true, apiVersion: v1, kind: Secret, name: %[1]s, namespace: '{{request.object.metadata.name}}', clone: {namespace: platform, name: pull}}}]}}
---
{apiVersion: policies.kyverno.io/v1, kind: GeneratingPolicy, metadata: {name: %[1]s-cel}, spec: {
  evaluation: {synchronize: {enabled: true}, generateExisting: {enabled: true}},
  matchConstraints: {objectSelector: {matchLabels: {team: %[1]s}}, resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces]}]},
  generate: [expression: "generator.apply(object.metadata.name, [{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': '%[1]s-cel'})}])",
    expression: "generator.apply(object.metadata.name, [resource.get('v1', 'secrets', 'platform', '%[1]s-cel')])"]}}`

// keepsUIDs returns the check that some objects are the ones that are there now, once they are.
func keepsUIDs(s *scenario.Scenario, refs ...scenario.Ref) func() error {
	uids := map[scenario.Ref]string{}
	for _, ref := range refs {
		uids[ref] = string(s.WaitObject(ref).GetUID())
	}
	return func() error {
		for ref, uid := range uids {
			if err := s.HasField(ref, ".metadata.uid", uid); err != nil {
				return err
			}
		}
		return nil
	}
}

func TestTheMigrationPageKeepsEveryObject(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	startKyverno(s)
	s.Kubectl("create", "namespace", "platform")
	s.Kubectl("create", "secret", "generic", "pull", "-n", "platform", "--from-literal=a=b")
	objects := func(team string) []scenario.Ref {
		return []scenario.Ref{scenario.ConfigMap(team, team), scenario.Secret(team, team), scenario.ConfigMap(team, team+"-cel"), scenario.Secret(team, team+"-cel")}
	}
	s.Apply(synchronized, "shop")
	s.Apply(synchronized, "rash")
	waitForPolicies(s, "both")
	for _, team := range []string{"shop", "rash"} {
		s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: %[1]s}}}", team)
	}
	kept := keepsUIDs(s, objects("shop")...)
	s.Must(keepsUIDs(s, objects("rash")...)())
	waitForKyverno(s)

	inFolder := "cd " + t.TempDir()
	follow(s, "migration.md", "Kyverno", inFolder, nil)
	follow(s, "migration.md", "Delete a ClusterPolicy", "POLICY=shop", nil)
	follow(s, "migration.md", "Delete a GeneratingPolicy", "POLICY=shop-cel", nil)
	// This is what the page warns of, and it shows that Kyverno has heard of the deletions.
	s.Kubectl("delete", "clusterpolicy/rash", "generatingpolicy/rash-cel", "--cascade=orphan")
	s.WaitGone(objects("rash")[:3]...)
	s.Consistently("the objects to outlive their policies", kept)

	follow(s, "migration.md", "The steps", inFolder, func(command string) bool { return strings.Contains(command, "kubectl") })
	s.WaitPhase("shop", harness.Active)
	for _, ref := range objects("shop") {
		s.Must(scenario.Contains(s.Field(ref, `.metadata.labels.nsonboard\.dev/component`), "shop"))
	}
	s.Consistently("the objects to stay", kept)
}

func TestTheWalkthroughKeepsEveryObject(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	startKyverno(s)
	s.Kubectl("apply", "-f", "../operate/testdata/walkthrough/cluster.yaml")
	s.Kubectl("apply", "-f", "../operate/testdata/walkthrough/policy.yaml")
	waitForPolicies(s, "quota")
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: dev}}}")
	kept := keepsUIDs(s, in("shop", "ResourceQuota", "quota"), in("blog", "ResourceQuota", "quota"))
	s.Kubectl("wait", "--for=delete", "namespace/probe-quota", "--timeout=1m")

	page, err := os.ReadFile(harness.Path("docs", "walkthrough.md"))
	s.Must(err)
	dir, varying := t.TempDir(), regexp.MustCompile(`stdin:\d+|\d findings in .*|NotOnboarded in .*`)
	for _, block := range regexp.MustCompile("(?s)```console(\n.*?)\n```").FindAllStringSubmatch(string(page), -1) {
		for _, step := range strings.Split(block[1], "\n$ ")[1:] {
			command, want, _ := strings.Cut(step, "\n")
			switch {
			case strings.HasPrefix(command, "helm install"):
				s.Must(s.Server.Start(s.Context()))
			case strings.HasPrefix(command, "helm uninstall"):
				s.Server.Kill()
				s.Kubectl("delete", "mutatingwebhookconfiguration/nsonboard", "validatingwebhookconfiguration/nsonboard")
				s.Kubectl("delete", "validatingadmissionpolicybindings", "--all")
			default:
				// What only reads may be asked again.
				check := func() error {
					result, err := s.Shell(s.Context(), "cd "+dir+" && exec 2>&1 && "+command)
					if result.ExitCode != 1 || !strings.HasPrefix(command, "nsonboard") {
						s.Must(err)
					}
					return scenario.Contains(varying.ReplaceAllString(result.Stdout, ""), strings.Split(varying.ReplaceAllString(want, ""), "\n")...)
				}
				if strings.HasPrefix(command, "nsonboard") {
					s.Eventually(command, check)
				} else if err := check(); err != nil {
					t.Fatalf("%s: %v", command, err)
				}
			}
		}
	}
	s.Consistently("the quotas to stay", kept)
}
