package library

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// confined is a Component that acts as an account with no cluster-wide right.
type confined struct {
	s          *scenario.Scenario
	name, home string
}

const (
	settings = "{manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {version: one}}}"
	token    = "{manifest: {apiVersion: v1, kind: Secret, metadata: {name: token}}}"
)

func newConfined(s *scenario.Scenario, resources string) confined {
	c := confined{s: s, home: s.PlainNamespace("home")}
	s.Create(scenario.ServiceAccount(c.home, "writer").Object())
	c.name = c.set(resources)
	return c
}

func (c confined) set(resources string) string {
	return c.s.Component("confined", fmt.Sprintf("watchScope: Namespace\nserviceAccountRef: {namespace: %s, name: writer}\nresources: [%s]", c.home, resources))
}

func (c confined) grant(namespace, verbs string) {
	grantIn(c.s, namespace, "{kind: ServiceAccount, name: writer, namespace: "+c.home+"}",
		`{apiGroups: [""], resources: [configmaps, secrets, serviceaccounts], verbs: [`+verbs+`]}`)
}

const allVerbs = "get, list, watch, create, patch, delete"

func (c confined) onboard(base string) string {
	name := c.s.Namespace(base)
	c.grant(name, allVerbs)
	return c.s.WaitPhase(name, harness.Active).Name
}

func TestWatchScopeNamespaceNeedsNoClusterWideRight(t *testing.T) {
	s := scenario.Shared(t)
	c := newConfined(s, settings)
	name := s.Namespace("team")
	c.grant(name, "get, create, patch, delete")
	config := scenario.ConfigMap(name, "settings")

	s.WaitPart(name, c.name, harness.Failed, "MissingRights", "cannot watch ConfigMap", "forbidden")
	s.Must(s.Absent(config))
	c.grant(name, allVerbs)
	s.WaitPhase(name, harness.Active)
	s.WaitField(scenario.Component(c.name), `.status.conditions[?(@.type=="Ready")].status`, "True")

	s.Patch(config, "data: {version: edited}")
	s.WaitField(config, ".data.version", "one")
	s.Delete(config)
	s.WaitObject(config)

	offboard(s, name)
	s.Must(s.Absent(config))
	s.Eventually("no watch", watching(s.Proxy, "configmaps", name, 0))
	wide := s.Proxy.Requests(harness.Match{Resource: "configmaps", Where: func(r harness.Request) bool {
		return r.Namespace == "" && strings.Contains(r.URL, c.name)
	}})
	s.Must(equal("cluster-wide requests", wide, nil))
}

func TestANamespacesOwnWatchesFollowTheSpecAndEndWithIt(t *testing.T) {
	s := scenario.Shared(t)
	c := newConfined(s, settings+", "+token+
		", {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, labels: {patched: 'yes'}}}}")
	name, doomed := c.onboard("team"), c.onboard("doomed")
	account := scenario.ServiceAccount(name, "default")
	s.SetLabel(account, "patched", "")
	s.WaitField(account, ".metadata.labels.patched", "yes")

	deleteNamespace(s, doomed)
	s.Eventually("no watch in the deleted one", func() error {
		return errors.Join(watching(s.Proxy, "configmaps", doomed, 0)(), watching(s.Proxy, "secrets", doomed, 0)(), watching(s.Proxy, "serviceaccounts", doomed, 0)())
	})
	c.onboard("doomed")
	s.Get(scenario.Secret(doomed, "token"))

	c.set(settings)
	s.WaitGone(scenario.Secret(name, "token"))
	s.WaitField(account, ".metadata.labels.patched", "")
	s.Eventually("only the watch that is needed", func() error {
		return errors.Join(watching(s.Proxy, "configmaps", name, 1)(), watching(s.Proxy, "secrets", name, 0)(), watching(s.Proxy, "serviceaccounts", name, 0)())
	})
}

func TestAWatchThatLosesItsRightsFailsOnlyItsPart(t *testing.T) {
	s := scenario.Shared(t)
	c := newConfined(s, settings)
	name, other := c.onboard("team"), c.onboard("other")

	c.grant(name, "get, create, patch, delete")
	s.Eventually("the part to fail", func() error {
		s.Proxy.CutWatches(harness.Match{Resource: "configmaps", Namespace: name})
		return isIn(s, name, c.name, harness.Failed)()
	})
	s.WaitPart(name, c.name, harness.Failed, "MissingRights")
	s.Must(isActive(s, other, c.name)())

	c.grant(name, allVerbs)
	s.WaitPhase(name, harness.Active)
}

// Without a watch nothing shows that no object is left, so the removal fails rather than pass for done.
func TestARemovalWithoutTheRightsSaysSo(t *testing.T) {
	s := scenario.Shared(t)
	c := newConfined(s, settings)
	c.onboard("other")
	name := s.Namespace("team")
	s.WaitPart(name, c.name, harness.Failed, "MissingRights")

	setEnabled(s, name, "false")
	s.WaitPart(name, c.name, harness.Failed, "MissingRights", "look for objects to remove")
	c.grant(name, allVerbs)

	s.WaitPhase(name, "")
	s.Eventually("no watch", watching(s.Proxy, "configmaps", name, 0))
}

func TestWatchScopeNamespaceCatchesUpAfterARestart(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	c := newConfined(s, settings)
	damaged, leaver, intact := c.onboard("damaged"), c.onboard("leaver"), c.onboard("intact")
	quiet := s.Unchanged(scenario.Namespace(intact), scenario.ConfigMap(intact, "settings"))

	s.Server.Kill()
	s.Delete(scenario.ConfigMap(damaged, "settings"))
	setEnabled(s, leaver, "false")
	s.Must(s.Server.Start(s.Context()))

	s.WaitObject(scenario.ConfigMap(damaged, "settings"))
	s.WaitPhase(leaver, "")
	s.Must(s.Absent(scenario.ConfigMap(leaver, "settings")))
	s.Eventually("the intact one's watch", watching(s.Proxy, "configmaps", intact, 1))
	s.Consistently("no write", quiet)
}
