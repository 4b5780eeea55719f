package jobs

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const pullSecrets = ".imagePullSecrets[*].name"

func patchAccount(name, secret string) string {
	return "\nresources:\n- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: " + name + "}, imagePullSecrets: [{name: " + secret + "}]}}"
}

func TestCreateOnceIsTheTenantsToEdit(t *testing.T) {
	s := scenario.Shared(t)
	once := func(value string) string { return configMap("settings", "colour: "+value) + "  mode: CreateOnce" }
	s.Component("once", once("red"))
	name := active(s, "team")
	settings := scenario.ConfigMap(name, "settings")

	s.Patch(settings, "data: {colour: green}")
	s.Component("once", once("blue"))
	s.Consistently("the tenant's edit stays", func() error { return s.HasField(settings, ".data.colour", "green") })

	s.Delete(settings)
	s.WaitField(settings, ".data.colour", "blue")

	s.Patch(settings, "{metadata: {labels: null, annotations: null}, data: {colour: pink}}")
	s.WaitField(settings, `.metadata.labels.nsonboard\.dev/component`, s.Name("once"))
	offboard(s, name)
	s.Must(s.HasField(settings, ".data.colour", "pink"))
}

func TestAPatchWaitsMergesRepairsAndTakesOnlyItsOwnBack(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("pull", patchAccount("deployer", "ours"))
	name := s.Namespace("team")
	account := scenario.ServiceAccount(name, "deployer")
	s.WaitPart(name, component, harness.Pending, "ServiceAccount "+name+"/deployer")
	s.Must(s.Absent(account))

	s.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer, namespace: %s}, imagePullSecrets: [{name: theirs}]}", name)
	s.WaitPhase(name, harness.Active)
	s.Must(s.HasField(account, pullSecrets, "theirs ours"))
	s.Must(s.HasField(account, ".metadata.labels", ""))
	equal(s, "the annotations", fmt.Sprint(slices.Collect(maps.Keys(s.Get(account).GetAnnotations()))), "[nsonboard.dev/patched]")

	s.Patch(account, "imagePullSecrets: [{name: newer}]")
	s.WaitField(account, pullSecrets, "newer ours")

	s.Component("pull", patchAccount("deployer", "rotated"))
	s.WaitField(account, pullSecrets, "newer rotated")

	offboard(s, name)
	s.Must(s.HasField(account, pullSecrets, "newer"))
}

func TestAPatchLeavesWhatTheObjectHadOfItself(t *testing.T) {
	s := scenario.Shared(t)
	name := s.Namespace("team")
	s.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer, namespace: %s}, imagePullSecrets: [{name: registry}]}", name)
	untouched := s.Unchanged(scenario.ServiceAccount(name, "deployer"))

	s.Component("pull", patchAccount("deployer", "registry"))
	s.WaitPhase(name, harness.Active)
	offboard(s, name)

	s.Must(untouched())
}

func TestAPatchSetsAndRestoresTheNamespacesLabels(t *testing.T) {
	s := scenario.Shared(t)
	const enforce, warn = "pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/warn"
	s.Component("security", "resources: [{mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {"+enforce+": restricted, "+warn+": restricted}}}}]")
	name := active(s, "team", labels.Set{enforce: "baseline"})
	equal(s, "enforce", s.GetNamespace(name).Labels[enforce], "restricted")

	s.SetLabel(scenario.Namespace(name), enforce, "privileged")
	s.WaitField(scenario.Namespace(name), `.metadata.labels.pod-security\.kubernetes\.io/enforce`, "restricted")

	offboard(s, name)
	equal(s, "enforce", s.GetNamespace(name).Labels[enforce], "baseline")
	equal(s, "warn", s.GetNamespace(name).Labels[warn], "")
}

func TestAPatchFollowsItsSelector(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("pull", `resources: [{mode: Patch, selector: {matchLabels: {pulls: "yes"}}, manifest: {apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: ours}]}}]`)
	name := active(s, "team")
	account := scenario.ServiceAccount(name, "later")

	s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: later, namespace: %s, labels: {pulls: "yes"}}}`, name)
	s.WaitField(account, pullSecrets, "ours")
	s.WaitObject(scenario.ServiceAccount(name, "default"))
	s.Must(s.HasField(scenario.ServiceAccount(name, "default"), pullSecrets, ""))

	s.SetLabel(account, "pulls", "")
	s.WaitField(account, pullSecrets, "")
}

func TestTwoPatchesShareAListAndDoNotFightOverAField(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("first", patchAccount("default", "one"))
	name := active(s, "team")
	account := scenario.ServiceAccount(name, "default")
	s.Component("second", patchAccount("default", "two"))
	s.WaitField(account, pullSecrets, "one two")

	automount := func(value string) string {
		return "resources: [{mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: " + value + "}}]"
	}
	first := s.Component("first", automount("false"))
	s.WaitField(account, pullSecrets, "two")
	second := s.Component("second", automount("true"))

	s.WaitPart(name, second, harness.Failed, "Conflict", "automountServiceAccountToken", first)
	s.Consistently("nobody writes", s.Unchanged(account))
}

func TestARefusedPatchDoesNotQuoteItsTarget(t *testing.T) {
	for field, cause := range map[string]string{"immutible: true": `unknown field "immutible"`, "immutable: 7": "immutable"} {
		t.Run(field, func(t *testing.T) {
			s := scenario.Shared(t)
			name := s.Namespace("team")
			s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: tls, namespace: %s, annotations: {note: private}}, stringData: {pw: hunter2}}", name)
			component := s.Component("typo", "resources: [{mode: Patch, manifest: {apiVersion: v1, kind: Secret, metadata: {name: tls}, "+field+"}}]")
			part := s.WaitPart(name, component, harness.Failed, "InvalidObject", cause)
			if strings.Contains(part.Message, "private") || strings.Contains(part.Message, encoded("hunter2")) {
				t.Errorf("the message quotes the Secret: %s", part.Message)
			}
		})
	}
}

func TestPruneFalseHoldsInTheVeryEditThatDropsTheObject(t *testing.T) {
	for title, c := range map[string]struct{ name, before, after string }{
		"by the selector":          {"kept", "namespaceSelector: {matchLabels: {none: such}}", ""},
		"by the selector, with ${": {"${'kept'}", "namespaceSelector: {matchLabels: {none: such}}", ""},
		"by when":                  {"kept", "", "  when: 'false'\n"},
	} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			const other = "- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}\n"
			s.Component("config", configMap(c.name, "")+other)
			name := active(s, "team")

			s.Component("config", c.before+configMap(c.name, "")+c.after+"  prune: false\n"+other+c.after)

			s.WaitGone(scenario.ConfigMap(name, "other"))
			s.WaitField(scenario.ConfigMap(name, "kept"), ".metadata.labels", "")
			s.Get(scenario.ConfigMap(name, "kept"))
		})
	}
}

func TestALateRunDoesNotPatchALaterNamespaceOfTheName(t *testing.T) {
	for _, verb := range []string{"get", "patch"} {
		t.Run(verb, func(t *testing.T) { replaceTheNamespaceDuring(scenario.Shared(t), verb) })
	}
}

func replaceTheNamespaceDuring(s *scenario.Scenario, verb string) {
	s.Component("level", configMap("settings", "")+"- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {annotations: {level: platform}}}}")
	namespace := func() string { return s.Create(annotated(s, "team", map[string]string{"level": "tenant"})) }
	request := harness.Match{Verbs: []string{verb}, Resource: "namespaces", Name: s.Name("team")}
	lift := s.Inject(harness.Fault{Match: request, Hang: true})
	name := namespace()
	s.WaitRequests(request, 1)

	s.Delete(scenario.Namespace(name))
	s.WaitGone(scenario.Namespace(name))
	namespace()
	lift()
	s.WaitPhase(name, harness.Active)

	offboard(s, name)
	s.Must(s.HasField(scenario.Namespace(name), ".metadata.annotations.level", "tenant"))
}
