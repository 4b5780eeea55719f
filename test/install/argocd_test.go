package install

import (
	"fmt"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// health runs the shipped check on an object, with Argo CD's interpreter and, like it, no string library.
func health(t *testing.T, object map[string]any) string {
	t.Helper()
	var patch corev1.ConfigMap
	must(t, yaml.UnmarshalStrict([]byte(read(t, "charts", "nsonboard", "files", "argocd-health.yaml")), &patch))
	key := map[any]string{"Namespace": "Namespace", "Component": "nsonboard.dev_Component"}[object["kind"]]
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, object))
	must(t, state.DoString(patch.Data["resource.customizations.health."+key]))
	result := state.ToTable(-1)
	return fmt.Sprintf("%s: %s", result.RawGetString("status"), result.RawGetString("message"))
}

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			table.RawSetString(key, toLua(state, field))
		}
	case []any:
		for _, item := range value {
			table.Append(toLua(state, item))
		}
	case string:
		return lua.LString(value)
	case bool:
		return lua.LBool(value)
	case int64:
		return lua.LNumber(value)
	default:
		return lua.LNil
	}
	return table
}

func waitHealth(s *scenario.Scenario, ref scenario.Ref, status string, texts ...string) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%s to be %s", ref, status), func() error {
		got := health(s.T, s.Get(ref).Object)
		if !strings.HasPrefix(got, status+":") {
			return fmt.Errorf("it is %s", got)
		}
		return scenario.Contains(got, texts...)
	})
}

func TestArgoCDHealthOfANamespace(t *testing.T) {
	s := scenario.Shared(t)
	name := s.PlainNamespace("team")
	namespace := scenario.Namespace(name)
	waitHealth(s, namespace, "Healthy")

	unseen := s.Get(namespace)
	unseen.SetLabels(map[string]string{harness.EnabledLabel: "true"})
	s.Must(scenario.Contains(health(t, unseen.Object), "Progressing"))

	s.Kubectl("create", "configmap", "settings", "-n", name)
	s.SetLabel(namespace, harness.EnabledLabel, "true")
	waitHealth(s, namespace, "Progressing")
	component := s.Component("settings", settings)
	waitHealth(s, namespace, "Degraded", component)
	waitHealth(s, scenario.Component(component), "Healthy")
	s.Delete(scenario.ConfigMap(name, "settings"))
	waitHealth(s, namespace, "Healthy")
}

func TestArgoCDHealthOfAComponent(t *testing.T) {
	s := scenario.Shared(t)
	s.Must(scenario.Contains(health(t, s.NewComponent("new", settings).Object), "Progressing"))
	waitHealth(s, scenario.Component(s.Component("suspended", "suspend: true\n"+settings)), "Healthy", "Suspended")
	unknown := s.Component("unknown", "resources: [manifest: {apiVersion: example.com/v1, kind: Missing, metadata: {name: a}}]")
	waitHealth(s, scenario.Component(unknown), "Degraded", "Missing")
	s.Delete(scenario.Component(unknown))

	s.Namespace("a")
	s.Namespace("b")
	staged := scenario.Component(s.Component("staged", settings))
	s.WaitField(staged, ".status.namespaces.active", "2")
	waitHealth(s, staged, "Healthy")
	edit := "rollout: {waves: [size: 1], pause: 1h}\nresources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {%s: b}}]"
	s.Component("staged", fmt.Sprintf(edit, "valid"))
	waitHealth(s, staged, "Progressing")
	s.Component("staged", fmt.Sprintf(edit, "'${\"not valid\"}'"))
	waitHealth(s, staged, "Degraded")
}

// Argo CD ends a sync wave only on Healthy or Degraded.
func TestArgoCDHealthOfHeldRemovals(t *testing.T) {
	s := scenario.Shared(t)
	component := scenario.Component(s.Component("config", settings))
	for i := range 11 {
		s.Namespace(fmt.Sprint("team", i))
	}
	s.WaitField(component, ".status.namespaces.active", "11")
	s.Patch(component, "spec: {namespaceSelector: {matchLabels: {typo: x}}}")
	waitHealth(s, component, "Degraded", "wait for approval")
}
