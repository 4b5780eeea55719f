//go:build neighbours

package neighbours

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of the policies and namespaces that Kyverno is compared on")
	seedCount = flag.Uint64("seeds", 4, "how many seeds to take")
)

// policiesPerSeed is as many as Kyverno keeps up with on two cores.
const policiesPerSeed = 21

var (
	policyRemark = regexp.MustCompile(`(?m)^stdin:\d+: (?:Cluster|Generating)Policy (p\d+)\b(.*)$`)
	// Any other remark excuses its policy. These are about something that the test does not do or look at.
	excusesNothing = regexp.MustCompile(`without generateExisting|fields that others add|--enablePolicyException|labels and annotations|without its source|` +
		`when the rule runs|is missing, the part fails|it did not make|when the policy is deleted|always takes the place|fails unless|reports an error`)
	makesSeveral = regexp.MustCompile(`\.all\(|\}, \{(expression|template)|\) && generator|foreach`)
	excusesEdits = regexp.MustCompile(`no longer gives|exempt later|writes its objects again|stops matching`)
)

// TestAnImportGivesWhatKyvernoGives has the same namespaces made and then edited in two clusters, one with each program.
func TestAnImportGivesWhatKyvernoGives(t *testing.T) {
	theirs := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	ours := *theirs
	var err error
	ours.Stack, err = harness.StartStack(t.Context(), harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	theirs.Must(err)
	t.Cleanup(func() { ours.Must(ours.Close()) })
	startKyverno(theirs)
	const platform = `{apiVersion: v1, kind: Namespace, metadata: {name: platform}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: platform}, data: {dev: east, prod: west}}
---
{apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: platform}, stringData: {a: b}}`
	theirs.Apply(platform)
	ours.Apply(platform)

	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		theirs.Run(fmt.Sprint("seed ", seed), func(theirs *scenario.Scenario) {
			ours := ours
			ours.T = theirs.T
			compareSeed(theirs, &ours, seed)
		})
		theirs.Kubectl("delete", "clusterpolicies,generatingpolicies,policyexceptions.kyverno.io,policyexceptions.policies.kyverno.io", "--all", "-A")
		for _, s := range []*scenario.Scenario{theirs, &ours} {
			s.Kubectl("delete", "namespaces", "-l", "nsonboard.dev/enabled")
		}
		ours.Kubectl("delete", "components", "--all")
	}
}

func compareSeed(theirs, ours *scenario.Scenario, seed uint64) {
	g, policies, racing := seeds{rand.New(rand.NewPCG(seed, 0))}, map[string]string{}, sets.New[string]()
	for i := range uint64(policiesPerSeed) {
		name := fmt.Sprint("p", seed*policiesPerSeed+i)
		manifests, races := g.clusterPolicy(name)
		if i%3 == 0 {
			manifests, races = g.generatingPolicy(name), false
			source, _, _ := strings.Cut(manifests, "---")
			ours.Apply("%s", source)
		}
		if policies[name] = manifests; races {
			racing.Insert(name)
		}
		theirs.Apply("%s", manifests)
	}
	imported, err := theirs.Shell(theirs.Context(), strings.TrimSuffix(strings.TrimSpace(theirs.Blocks("migration.md", "Kyverno", "sh")[0]), "> components.yaml"))
	if imported.ExitCode != 1 {
		theirs.Must(err)
	}
	ours.Apply("%s", imported.Stdout)
	waitForPolicies(theirs, fmt.Sprint("seed", seed))

	compared, history := sets.KeySet(policies), ""
	defer func() {
		if theirs.T.Failed() {
			theirs.T.Logf("the namespaces were:\n%s", history)
		}
	}()
	for _, edited := range []bool{false, true} {
		for _, remark := range policyRemark.FindAllStringSubmatch(imported.Stderr, -1) {
			// Where a part fails, Kyverno may have made some of the objects.
			partly := strings.Contains(remark[2], "fails unless") && makesSeveral.MatchString(policies[remark[1]])
			if partly || !excusesNothing.MatchString(remark[2]) && (edited || !excusesEdits.MatchString(remark[2])) {
				compared.Delete(remark[1])
			}
		}
		if edited {
			compared = compared.Difference(racing)
		}
		for name := range strings.FieldsSeq("shop-1 shop-dev blog blog-1 ci dev-tools a-b-c web") {
			manifest := g.namespace(name)
			history += manifest + "\n"
			theirs.Apply("%s", manifest)
			ours.Apply("%s", manifest)
			waitForKyverno(theirs)
		}
		objects := sameObjects(theirs, ours, compared, func(name string) string { return policies[name] + "\n" + about(imported.Stdout, name) })
		if theirs.T.Logf("edited: %v. %d of %d policies give the same %d objects", edited, len(compared), len(policies), objects); objects == 0 {
			theirs.T.Errorf("nothing is compared, since import says:\n%s", imported.Stderr)
		}
	}
}

// about returns the Components that came from a policy.
func about(components, policy string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(components, "---\n"), func(text string) bool { return !strings.Contains(text, "Policy "+policy+".") }), "")
}

// sameObjects waits until two clusters have the same objects of some policies and keep them, and returns how many.
func sameObjects(theirs, ours *scenario.Scenario, policies sets.Set[string], describe func(policy string) string) (count int) {
	same := func() error {
		want, got := generated(theirs), generated(ours)
		var errs []error
		count = 0
		for _, policy := range sets.List(policies) {
			if count += len(want[policy]); !maps.Equal(want[policy], got[policy]) {
				errs = append(errs, fmt.Errorf("Kyverno has\n%v\nand nsonboard\n%v\nfor %s", want[policy], got[policy], describe(policy)))
			}
		}
		return errors.Join(errs...)
	}
	theirs.Eventually("both to be done", func() error {
		if phases := ours.Kubectl("get", "namespaces", "-o", `jsonpath={..conditions[?(@.status=="Unknown")].reason}`).Stdout; strings.Contains(phases, "Outstanding") || strings.Contains(phases, "Remov") {
			return fmt.Errorf("nsonboard's parts are %s", phases)
		}
		err := harness.Hold(theirs.Context(), 2*time.Second, func(context.Context) error { return same() })
		if err != nil { // Kyverno 1.19 may take its own update of a GeneratingPolicy's object for a tenant's, and undo it
			theirs.Kubectl("annotate", "namespaces", "-l", "nsonboard.dev/enabled", "--overwrite", "again="+time.Now().String())
			waitForKyverno(theirs)
		}
		return err
	})
	return count
}

// generated returns the data of the objects in the seeded namespaces, by their policy and place.
func generated(s *scenario.Scenario) map[string]map[string]string {
	objects := map[string]map[string]string{}
	for _, kind := range []string{"ConfigMap", "Secret", "ServiceAccount"} {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": kind + "List"}}
		s.Must(s.Admin.List(s.Context(), list))
		for _, object := range list.Items {
			policy, _, _ := strings.Cut(object.GetName(), "-")
			if namespace := object.GetNamespace(); namespace != "platform" && namespace != "nsonboard" && !strings.HasPrefix(namespace, "probe-") {
				if objects[policy] == nil {
					objects[policy] = map[string]string{}
				}
				objects[policy][namespace+"/"+object.GetName()] = fmt.Sprint(object.Object["data"])
			}
		}
	}
	return objects
}
