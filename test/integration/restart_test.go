package integration

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// withoutWebhooks lets a test edit Components while nsonboard is down.
var withoutWebhooks = harness.StackOptions{EmbeddedNATS: true, Server: harness.ServerOptions{NoWebhook: true}}

func TestARestartChangesNothing(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	components := applyStandardWorkload(s)
	broken := s.PlainNamespace("broken")
	s.Deny(scenario.ServiceAccount(broken, "fetcher"), "not here")
	optIn(s, broken)
	watched := append(slices.Clone(components), scenario.Namespace(broken))
	for i := range 5 {
		name := onboarded(s, fmt.Sprint("team", i))
		watched = append(append(watched, scenario.Namespace(name)), standardObjectsIn(name)...)
	}
	s.WaitField(scenario.Component("executor"), ".status.namespaces", `{"active":5,"failed":1,"pending":0,"removing":0,"total":6}`)
	s.WaitField(scenario.Component("buildermgr"), ".status.namespaces.active", "6")
	s.WaitField(scenario.Component("guardrails"), ".status.namespaces.active", "6")
	untouched := s.Unchanged(watched...)

	for title, end := range map[string]func(){
		"SIGTERM":                    func() { s.Must(s.Server.Stop()) },
		"kill -9":                    s.Server.Kill,
		"kill -9 and an empty store": func() { s.Server.Kill(); s.Must(os.RemoveAll(s.Server.DataDir)) },
	} {
		end()
		s.Proxy.Forget()
		s.Must(s.Server.Start(s.Context()))

		s.WaitRequests(writesOf("serviceaccounts", broken), 1)
		s.Consistently("no change after "+title, untouched)
		s.Must(none("writes to a healthy namespace", s.Proxy.Requests(harness.Match{
			Verbs: harness.Writes, Where: func(r harness.Request) bool { return strings.HasPrefix(r.Namespace, "team") && !r.DryRun },
		})))
	}
}

func TestWhatHappenedWhileDownIsCaughtUp(t *testing.T) {
	s := scenario.Private(t, withoutWebhooks)
	s.Component("access", resources(serviceAccount("kept"), roleBinding("last-of-its-kind", "view")))
	s.Component("config", settings("one"))
	doomed := s.Component("doomed", resources(serviceAccount("doomed")))
	deleted, edited, stripped, leaving := onboarded(s, "deleted"), onboarded(s, "edited"), onboarded(s, "stripped"), onboarded(s, "leaving")
	s.Server.Kill()
	s.Must(os.RemoveAll(s.Server.DataDir))

	s.Must(s.Admin.ApplyObject(s.Context(), s.NewComponent("access", resources(serviceAccount("kept")))))
	s.Delete(scenario.Component(doomed))
	s.Delete(settingsIn(deleted))
	s.Patch(settingsIn(edited), "data: {version: edited}")
	s.SetLabel(settingsIn(stripped), harness.ComponentLabel, "")
	optOut(s, leaving)
	s.Must(s.Server.Start(s.Context()))

	for _, name := range []string{deleted, edited, stripped, leaving} {
		s.WaitGone(scenario.RoleBinding(name, "last-of-its-kind"), scenario.ServiceAccount(name, "doomed"))
	}
	for _, name := range []string{deleted, edited, stripped} {
		s.WaitField(settingsIn(name), versionPath, "one")
		s.WaitField(settingsIn(name), keeperPath, s.Name("config"))
		s.WaitPhase(name, harness.Active)
	}
	s.WaitGone(scenario.Component(doomed), settingsIn(leaving))
	s.Eventually("offboarding", func() error { return unmarked(s, leaving) })
}

func TestACrashBetweenTwoEditsLeavesNothingBehind(t *testing.T) {
	s := scenario.Private(t, withoutWebhooks)
	s.Component("config", settings("one"))
	name := onboarded(s, "team")
	// The object of a new kind is made, but nsonboard dies before it can say so.
	release := s.Inject(harness.Fault{Match: writesOf("namespaces/status", name), Hang: true})
	s.Must(s.Admin.ApplyObject(s.Context(), s.NewComponent("config", resources(configMap("settings", "version: one"), serviceAccount("brief")))))
	s.WaitObject(scenario.ServiceAccount(name, "brief"))
	s.Server.Kill()
	s.Eventually("the held writes to end", func() error { return none("requests", s.Proxy.InFlight(harness.Match{})) })
	release()

	s.Must(s.Admin.ApplyObject(s.Context(), s.NewComponent("config", settings("one"))))
	s.Must(s.Server.Start(s.Context()))

	s.WaitGone(scenario.ServiceAccount(name, "brief"))
	s.WaitPhase(name, harness.Active)
}

func TestAnUnsyncedCacheDeletesNothing(t *testing.T) {
	s := scenario.Private(t, withoutWebhooks)
	s.Component("config", settings("one"))
	name := onboarded(s, "team")
	untouched := s.Unchanged(settingsIn(name), scenario.Namespace(name))

	for _, resource := range []string{"namespaces", "components"} {
		s.Server.Kill()
		listing := harness.Match{Verbs: []string{"list", "watch"}, Resource: resource}
		s.Proxy.Forget()
		release := s.Inject(harness.Fault{Match: listing, Hang: true})
		s.Must(s.Server.Launch())
		s.WaitRequests(listing, 1)

		s.Consistently("no change and no readiness without "+resource, func() error {
			return errors.Join(untouched(), equal("ready", s.Server.Readyz(s.Context()) == nil, false))
		})
		release()
		s.Must(s.Server.WaitReady(s.Context()))
	}
	s.Consistently("no change", untouched)
}
