package operate

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func binding(name, kind, role string) string {
	return fmt.Sprintf("- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s}, "+
		"roleRef: {kind: %s, name: %s}, subjects: [{kind: ServiceAccount, name: default, namespace: '${ns.name}'}]}", name, kind, role)
}

func account(name, options string) string {
	return fmt.Sprintf("- {manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}, %s}", name, options)
}

// did tells, in the words of a plan, what the server's writes in some namespaces came to.
func did(s *scenario.Scenario, before map[scenario.Ref]string, refs []scenario.Ref) (actions []string) {
	for _, ref := range refs {
		was, now := before[ref], versionOf(s, ref)
		wasUID, _, _ := strings.Cut(was, " ")
		action := "change"
		switch {
		case was == now:
			continue
		case was == "":
			action = "create"
		case now == "":
			action = "delete"
		case !strings.HasPrefix(now, wasUID):
			action = "recreate"
		case strings.HasSuffix(was, " ") && !strings.HasSuffix(now, " "):
			action = "adopt"
		case !strings.HasSuffix(was, " ") && strings.HasSuffix(now, " "):
			action = "release"
		}
		actions = append(actions, fmt.Sprint(ref.Namespace, " ", action, " ", ref.Kind, " ", ref.Name))
	}
	return slices.Sorted(slices.Values(actions))
}

// versionOf is "UID VERSION COMPONENT", or empty for an object that is absent.
func versionOf(s *scenario.Scenario, ref scenario.Ref) string {
	if s.Absent(ref) == nil {
		return ""
	}
	object := s.Get(ref)
	return fmt.Sprint(object.GetUID(), " ", object.GetResourceVersion(), " ", object.GetLabels()[harness.ComponentLabel])
}

func planned(s *scenario.Scenario, result harness.Result) (actions []string) {
	var output struct {
		Components []struct {
			Changes []struct {
				Action, Object string
				Namespaces     []string
			}
		}
	}
	s.Must(json.Unmarshal([]byte(result.Stdout), &output))
	for _, group := range output.Components[0].Changes {
		for _, name := range group.Namespaces {
			actions = append(actions, name+" "+group.Action+" "+group.Object)
		}
	}
	return slices.Sorted(slices.Values(actions))
}

func TestAPlanChangesNothingAndIsWhatTheServerThenDoes(t *testing.T) {
	s := scenario.Shared(t)
	const parameters = "parameters: [{name: size, label: size, default: small}]"
	pullSecret := func(name string) string {
		return "- {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: " + name + "}]}}"
	}
	old := settings("v1") + lines(binding("access", "ClusterRole", "view"), account("same", ""), account("dropped", ""),
		account("kept", "prune: false"), pullSecret("old"), parameters)
	edit := settings("${ns.name} is ${params.size}") + lines(binding("access", "ClusterRole", "edit"), account("same", ""),
		account("added", "readyWhen: has(self.metadata.uid)"), account("theirs", "adopt: true"), pullSecret("new"), parameters)
	config := s.Component("config", old)
	names := append(teams(s, 4), s.Namespace("large", labels.Set{"size": "large"}))
	waitAll(s, names, config, harness.Active)
	s.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: theirs, namespace: %s}}", names[0])
	var refs []scenario.Ref
	before := map[scenario.Ref]string{}
	for _, name := range names {
		refs = append(refs, settingsIn(name), scenario.RoleBinding(name, "access"))
		for _, account := range []string{"same", "dropped", "kept", "added", "theirs", "default"} {
			refs = append(refs, scenario.ServiceAccount(name, account))
		}
	}
	for _, ref := range refs {
		before[ref] = versionOf(s, ref)
	}
	record := s.Unchanged(scenario.ConfigMap("nsonboard", config+"."+string(s.GetNamespace(names[0]).UID)))

	golden(t, "plan/unchanged", plan(s, "config", old))
	golden(t, "plan/edit", plan(s, "config", edit))
	golden(t, "plan/delete", nsonboard(s, "plan", "--delete", config))
	foretold := planned(s, plan(s, "config", edit, "-o", "json"))

	if changes := did(s, before, refs); len(changes) > 0 {
		t.Fatalf("planning did this: %q", changes)
	}
	s.Must(errors.Join(record(), s.HasField(scenario.Component(config), ".metadata.generation", "1")))
	s.Component("config", edit)
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 0)
	if done := did(s, before, refs); !slices.Equal(done, foretold) || len(done) != 7*len(names) {
		t.Errorf("the plan was\n%s\nand the server did\n%s", lines(foretold...), lines(done...))
	}
	exits(t, plan(s, "config", edit), 0, "No object would change.")
}

func TestAPlanShowsWhatWouldFail(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 3)
	s.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: taken, namespace: %s}}", names[0])
	s.SetAnnotation(scenario.Namespace(names[2]), "nsonboard.dev/paused", config)
	badQuota := "- manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: '-1'}}}"

	golden(t, "plan/invalid", plan(s, "config", settings("v1")+badQuota))
	golden(t, "plan/conflict", plan(s, "config", settings("v1")+account("taken", "")))
	exits(t, plan(s, "config", settings("v1")+"- manifest: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}"), 2, "fail with UnknownKind in 2")
	exits(t, plan(s, "config", settings("v2")+"dependsOn: [nowhere]"), 2, "Component nowhere does not exist", "would wait for Component nowhere")
	exits(t, plan(s, "config", settings("v2")+"dependsOn: ["+config+"]"), 2, "stdin:", "a cycle")
	exits(t, nsonboard(s, "plan", "--delete", "typo"), 2, "no such Component")

	s.Run("a failure that is there today fails no plan", func(s *scenario.Scenario) {
		s.Component("config", settings("v1")+account("taken", ""))
		s.WaitPart(names[0], config, harness.Failed)
		exits(s.T, plan(s, "config", settings("v2")+account("taken", "")), 1, "still fail with Conflict in 1 namespace")
	})
	s.Run("a refusal of the Component itself", func(s *scenario.Scenario) {
		author := s.User("author", `[{apiGroups: [nsonboard.dev, ""], resources: [components, namespaces], verbs: [list, create]}]`)
		result := plan(s, "borrowed", settings("v1")+"serviceAccountRef: {namespace: platform, name: writer}", "--kubeconfig", author.Kubeconfig)
		exits(s.T, result, 2, "(new): refused", "may not impersonate ServiceAccount platform/writer")
	})
}

func TestAPlanHasTheRightsOfTheComponentsAccount(t *testing.T) {
	s := scenario.Shared(t)
	fleet(s, 1)
	home := s.PlainNamespace("home")
	spec := "resources:\n" + lines(
		"- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: empty}}", binding("access", "Role", "empty"),
		"serviceAccountRef: {name: writer, namespace: "+home+"}")
	exits(t, plan(s, "access", spec), 2, "fail with MissingRights", `add the rule {apiGroups: ["rbac.authorization.k8s.io"], resources: ["roles"]`)

	s.Grant("system:serviceaccount:"+home+":writer",
		"[{apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch, delete]}]")

	// The binding's dry run finds no Role, which the real run has made by then.
	golden(t, "plan/new", plan(s, "access", spec))
}

func TestAPlanTellsOfWavesAndTheGuard(t *testing.T) {
	s := scenario.Shared(t)
	fleet(s, 12)
	golden(t, "plan/waves", plan(s, "config", settings("v2")+"rollout: {waves: [{size: 1}, {size: 25%}]}"))
	golden(t, "plan/guard", plan(s, "config", settings("v1")+"namespaceSelector: {matchLabels: {typo: x}}"))
	varied := settings("${ns.name.upperAscii()}")
	exits(t, plan(s, "config", varied), 1, "change ConfigMap: 7 more, which -o wide shows", "12 to change")
	exits(t, plan(s, "config", varied, "-o", "wide"), 1, "value: TEAM-11")
}

func TestAPlanCallsNoHook(t *testing.T) {
	s := scenario.Shared(t)
	var calls atomic.Int32
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, `{"outputs": {"role": "reader"}}`)
	}))
	t.Cleanup(receiver.Close)
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: nsonboard}, stringData: {key: whsec_%s}}", s.Name("key"), strings.Repeat("k", 44))
	hook := fmt.Sprintf("hooks: [{name: vault, url: %q, secretRef: {name: %s}, caBundle: %q}]", receiver.URL, s.Name("key"),
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw}))
	config, names := fleet(s, 1)

	golden(t, "plan/hook", plan(s, "config", settings("${hooks.vault.role}")+hook))
	s.Component("config", settings("${hooks.vault.role}")+hook)
	waitValue(s, "reader", names...)
	exits(t, plan(s, "config", settings("${hooks.vault.role}s")+hook), 1, "+   value: readers")
	exits(t, nsonboard(s, "plan", "--delete", config), 1, "hook vault: offboard")

	if calls.Load() != 1 {
		t.Errorf("the hook was called %d times, want only the server's once", calls.Load())
	}
	s.Delete(scenario.Component(config))
	s.WaitGone(scenario.Component(config))
}

func TestNoOutputHoldsASecretsData(t *testing.T) {
	s := scenario.Shared(t)
	home := s.PlainNamespace("home")
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: first, namespace: %s}, stringData: {token: hush-first, same: hush-same}}", home)
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: second, namespace: %s}, stringData: {token: hush-second, same: hush-same}}", home)
	copyOf := func(source string) string {
		return fmt.Sprintf("resources:\n- copy: {kind: Secret, namespace: %s, name: %s, as: copied}\n", home, source)
	}
	config, name := s.Component("config", copyOf("first")), s.Namespace("team")
	s.WaitPart(name, config, harness.Active)
	s.Apply(`{apiVersion: v1, kind: Secret, stringData: {token: hush-theirs}, metadata: {name: theirs, namespace: %s,
		annotations: {kubectl.kubernetes.io/last-applied-configuration: hush-theirs}}}`, name)
	edit := copyOf("second") + lines(
		"- manifest: {apiVersion: v1, kind: Secret, metadata: {name: written}, stringData: {token: hush-written}}",
		"- {mode: Patch, manifest: {apiVersion: v1, kind: Secret, metadata: {name: theirs, labels: {seen: 'yes'}}}}")
	secret := func(value string) string {
		return "resources: [manifest: {apiVersion: v1, kind: Secret, metadata: {name: bad}, " + value + "}]"
	}

	golden(t, "plan/secrets", plan(s, "config", edit))
	for _, result := range []harness.Result{
		plan(s, "config", edit), plan(s, "config", edit, "-o", "json"), plan(s, "config", edit, "-o", "wide"),
		plan(s, "config", secret("stringData: {token: 'hush-${'}")), plan(s, "config", secret(`stringData: {token: '${ns.labels["hush"]}'}`)),
		plan(s, "config", secret("data: {token: hush-not-base64}")), plan(s, "config", secret("data: hush-no-map")),
		nsonboard(s, "plan", "--delete", config), nsonboard(s, "status", name, "-o", "yaml"),
	} {
		output := result.Stdout + result.Stderr
		if strings.Contains(output, "hush") || strings.Contains(output, base64.StdEncoding.EncodeToString([]byte("hus"))) || !strings.Contains(output, config) {
			t.Errorf("this holds a Secret's data, or is not about %s:\n%s", config, output)
		}
	}
}
