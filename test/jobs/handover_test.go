package jobs

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const ownerPath = `.metadata.labels.nsonboard\.dev/component`

// estate is two halves of a Component that has something of every sort, and more namespaces than the guard lets go.
type estate struct {
	*scenario.Scenario
	hooks         *receiver
	first, second string
	names         []string
	uids          map[scenario.Ref]string
}

func newEstate(s *scenario.Scenario) *estate {
	e := &estate{Scenario: s, hooks: newReceiver(s, reply(http.StatusOK, `{"outputs": {"zone": "a"}}`)), uids: map[scenario.Ref]string{}}
	e.first = `
- manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: [{type: Container, max: {memory: 1Gi}}]}}
- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ` + s.Name("shared") + `}}
- {mode: Initial, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: welcome}}}`
	e.second = `
- {protect: true, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: zone}, data: {zone: '${hooks.dns.zone}'}}}
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {name: '${ns.name}', labels: {tier: ours}}}}
- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: '${ns.labels.team}'}, roleRef: {kind: ClusterRole, name: view}}
hooks: [{` + e.hooks.hook("dns") + `}]`
	return e
}

func (e *estate) fill(components ...string) {
	for i := range 11 {
		e.names = append(e.names, e.Namespace(fmt.Sprint("team", i), labels.Set{"tier": "theirs", "team": "web"}))
	}
	for _, name := range e.names {
		e.settle(name, components...)
		e.Delete(scenario.ConfigMap(name, "welcome"))
		for _, ref := range []scenario.Ref{
			scenario.ConfigMap(name, "zone"), scenario.RoleBinding(name, "web"), {APIVersion: "v1", Kind: "LimitRange", Namespace: name, Name: "limits"},
			{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: e.Name("shared")},
		} {
			e.uids[ref] = string(e.Get(ref).GetUID())
		}
	}
}

func (e *estate) settle(namespace string, components ...string) {
	for _, base := range components {
		e.WaitPart(namespace, e.Name(base), harness.Active)
	}
	e.WaitPhase(namespace, harness.Active)
}

// checkHandedOver wants all to be in place, and then to be taken away by its heirs as if they had made it.
func (e *estate) checkHandedOver(components ...string) {
	for _, name := range e.names {
		e.settle(name, components...)
		e.Must(errors.Join(e.Absent(scenario.ConfigMap(name, "welcome")), e.HasField(scenario.Namespace(name), ".metadata.labels.tier", "ours")))
		for _, c := range e.hooks.got(name)[1:] {
			equal(e.Scenario, "a call after the first", c.kind()+" "+c.Data.Outputs["zone"], "update a")
		}
		equal(e.Scenario, "failures", fmt.Sprint(e.Events(name, "PartFailed")), "[]")
	}
	for ref, uid := range e.uids {
		e.Must(e.HasField(ref, ".metadata.uid", uid))
	}
	name := e.names[0]
	e.SetLabel(scenario.Namespace(name), "team", "ops")
	e.WaitGone(scenario.RoleBinding(name, "web"))
	offboard(e.Scenario, name)
	e.Must(errors.Join(e.HasField(scenario.Namespace(name), ".metadata.labels.tier", "theirs"), e.Absent(scenario.ConfigMap(name, "zone"))))
	calls := e.hooks.got(name)
	equal(e.Scenario, "the last call", calls[len(calls)-1].kind()+" "+calls[len(calls)-1].Data.Outputs["zone"], "offboard a")
}

// inEitherOrder runs a test twice. Its edits are each made once nsonboard has seen the one before.
func inEitherOrder(t *testing.T, test func(e *estate, edit func(a, b func()))) {
	t.Helper()
	t.Run("the giver first", func(t *testing.T) { test(newEstate(scenario.Shared(t)), func(a, b func()) { a(); b() }) })
	t.Run("the heir first", func(t *testing.T) { test(newEstate(scenario.Shared(t)), func(a, b func()) { b(); a() }) })
}

func TestARename(t *testing.T) {
	inEitherOrder(t, func(e *estate, edit func(a, b func())) {
		spec := "holdPods: true\nresources:" + e.first + e.second
		old := scenario.Component(e.Component("old", spec))
		e.fill("old")

		edit(func() { e.Delete(old) }, func() { e.Component("new", "rollout: {waves: [{size: 2}]}\n"+spec) })

		later := e.Namespace("later", labels.Set{"team": "web"})
		e.WaitGone(old)
		e.settle(later, "new")
		e.WaitField(scenario.Namespace(later), `.metadata.labels.nsonboard\.dev/gate`, "")
		e.checkHandedOver("new")
	})
}

func TestASplit(t *testing.T) {
	inEitherOrder(t, func(e *estate, edit func(a, b func())) {
		e.Component("old", "resources:"+e.first+e.second)
		e.fill("old")

		edit(func() { e.Component("old", "resources:"+e.first) }, func() { e.Component("new", "dependsOn: ["+e.Name("old")+"]\nresources:"+e.second) })

		for _, name := range e.names {
			e.WaitField(scenario.ConfigMap(name, "zone"), ownerPath, e.Name("new"))
		}
		e.checkHandedOver("old", "new")
	})
}

func TestAMergeThatAlsoEdits(t *testing.T) {
	inEitherOrder(t, func(e *estate, edit func(a, b func())) {
		old := scenario.Component(e.Component("old", "resources:"+e.first))
		e.Component("new", "resources:"+e.second)
		e.fill("old", "new")

		edit(func() { e.Delete(old) }, func() { e.Component("new", "resources:"+strings.Replace(e.first, "1Gi", "2Gi", 1)+e.second) })

		e.WaitGone(old)
		e.Must(e.HasField(scenario.Ref{APIVersion: "v1", Kind: "LimitRange", Namespace: e.names[1], Name: "limits"}, ".spec.limits[0].max.memory", "2Gi"))
		e.checkHandedOver("new")
	})
}

func TestAGiverHoldsAnObjectUntilItsHeirMayHaveIt(t *testing.T) {
	s := scenario.Shared(t)
	old := s.Component("old", configMap("settings", "a: b")+"  protect: true")
	name := active(s, "team")
	settings := scenario.ConfigMap(name, "settings")
	untouched := s.Unchanged(settings)

	heir := s.Component("new", configMap("settings", "a: b"))
	s.WaitPart(name, heir, harness.Active)
	s.Delete(scenario.Component(old))

	s.WaitPart(name, heir, harness.Failed, "Conflict", "protects", "adopt: true")
	s.WaitPart(name, old, harness.Pending, "LeftOver", "until Component "+heir+" has taken it over")
	s.Must(untouched())
	s.Component("new", configMap("settings", "a: b")+"  adopt: true")
	s.WaitGone(scenario.Component(old))
	s.WaitEvent(name, "Adopted", "from Component "+old)
	// We made it, so adopt does not keep it.
	offboard(s, name)
	s.Must(s.Absent(settings))
}

func TestTwoComponentsThatKeepOneHookAreEachOnboarded(t *testing.T) {
	s := scenario.Shared(t)
	hooks := newReceiver(s, reply(http.StatusOK, ""))
	s.Component("one", "hooks: [{"+hooks.hook("cmdb")+"}]")
	name := active(s, "team")

	s.WaitPart(name, s.Component("two", "hooks: [{"+hooks.hook("cmdb")+"}]"), harness.Active)

	s.Must(hooks.saw(name, "cmdb:onboard cmdb:onboard")())
	equal(s, "failures", len(s.Events(name, "PartFailed")), 0)
}

func TestANamespaceThatNeedsItsHeirWaitsForNoWave(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	spec := byTeam(platform)
	for _, team := range []string{"web", "ops"} {
		setSize(s, platform, "team-"+team, team)
	}
	old, names := s.Component("old", spec), map[string]string{}
	for _, base := range []string{"a-canary", "damaged", "excepted", "moved", "quiet"} {
		names[base] = active(s, base, labels.Set{"team": "web"})
	}
	settings := func(base string) scenario.Ref { return scenario.ConfigMap(s.Name(base), "settings") }
	heir := s.Component("new", "rollout: {waves: [{size: 1}], pause: 1h}"+spec)
	s.Delete(scenario.Component(old))
	for _, base := range []string{"damaged", "excepted", "moved", "quiet"} {
		s.WaitPart(names[base], old, harness.Pending, "LeftOver", heir)
	}
	s.Must(scenario.Contains(harness.Condition(s.GetNamespace(names["quiet"]), "Onboarded").Message, "until Component "+heir))

	s.Delete(settings("damaged"))
	setSize(s, platform, names["excepted"], "huge")
	s.SetLabel(scenario.Namespace(names["moved"]), "team", "ops")
	s.SetLabel(scenario.Namespace(names["quiet"]), "unread", "yes")
	s.Namespace("new", labels.Set{"team": "web"})

	for base, size := range map[string]string{"damaged": "web", "excepted": "huge", "moved": "ops", "new": "web"} {
		s.WaitField(settings(base), ".data.size", size)
	}
	s.Consistently("the rest to wait", func() error { return s.HasField(settings("quiet"), ownerPath, old) })
}
