package integration

import (
	"net/http"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestTheClusterWorksWhileNsonboardIsDown(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Component("access", resources(serviceAccount("fetcher")))
	running, doomed, start := onboarded(s, "running"), onboarded(s, "doomed"), time.Now()
	s.Server.Kill()

	missed := s.Namespace("missed")
	s.Delete(scenario.Namespace(doomed))
	s.Apply("apiVersion: v1\nkind: Pod\nmetadata: {namespace: %s, name: a}\nspec: {serviceAccountName: fetcher, containers: [{name: a, image: a}]}", running)
	s.Refused(s.Admin.Create(s.Context(), s.NewComponent("unchecked", settings("one"))), "failed calling webhook")
	s.WaitGone(scenario.Namespace(doomed))
	requester := "admin" // where the API server stamps by itself
	if !s.StampsByPolicy() {
		requester = "unknown"
		s.Must(unmarked(s, missed))
	}

	s.Must(s.Server.Start(s.Context()))

	s.Must(stampOf(s.WaitPhase(missed, harness.Active)).check(requester, start))
	s.Get(scenario.ServiceAccount(missed, "fetcher"))
}

func TestANamespaceThatTheWebhookMissedIsOnboarded(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Component("config", settings("one"))
	var closed string
	s.Must(harness.ReserveAddresses(s.Context(), &closed))
	s.Kubectl("patch", "mutatingwebhookconfiguration", "nsonboard", "--type=json",
		"-p", `[{"op": "replace", "path": "/webhooks/0/clientConfig/url", "value": "https://`+closed+`/namespaces"}]`)
	s.Eventually("the webhook to be out of reach", func() error {
		probe := s.NewNamespace("probe")
		s.Must(s.Admin.Create(s.Context(), probe, client.DryRunAll))
		return equal("id", stampOf(probe).id, "")
	})
	start := time.Now()

	name := onboarded(s, "missed")

	s.Must(stampOf(s.GetNamespace(name)).check(map[bool]string{false: "unknown", true: "admin"}[s.StampsByPolicy()], start))
	s.Get(settingsIn(name))
}

func TestWorkGoesOnAfterAPIServerTrouble(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Component("config", settings("one"))
	name := onboarded(s, "team")

	unmute := s.Proxy.MuteWatches(harness.Match{})
	s.Delete(settingsIn(name))
	unseen := s.Namespace("unseen")
	s.Must(equal("watches were cut", s.Proxy.CutWatches(harness.Match{}) > 0, true))
	unmute()
	s.WaitObject(settingsIn(name))
	s.WaitPhase(unseen, harness.Active)

	s.APIServer.Kill()
	s.Must(s.APIServer.Start(s.Context()))
	s.Delete(settingsIn(name))
	s.WaitObject(settingsIn(name))
	onboarded(s, "after")
}

func TestAWatchThatGetsA429ResumesWithoutAList(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	s.Component("config", settings("one"))
	name := onboarded(s, "team")
	watches := harness.Match{Verbs: []string{"watch"}, Resource: "configmaps"}
	lift := s.Inject(harness.Fault{Match: watches, Status: http.StatusTooManyRequests})
	s.Proxy.Forget()
	cut := s.Proxy.CutWatches(watches) // which itself leads to a list
	s.WaitRequests(watches, 2*cut)

	s.Proxy.Forget()
	s.Delete(settingsIn(name))
	s.WaitLog(harness.FaultMessage) // the client has used up its own retries
	lift()

	s.WaitObject(settingsIn(name))
	s.Eventually("every watch to be back", func() error { return equal("watches", len(s.Proxy.InFlight(watches)), cut) })
	s.Must(none("lists", s.Proxy.Requests(harness.Match{Verbs: []string{"list"}, Resource: "configmaps"})))
	s.WaitField(scenario.Component(s.Name("config")), `.status.conditions[?(@.type=="Ready")].status`, "True")
}
