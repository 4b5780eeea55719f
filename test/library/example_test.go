package library

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var buildExample = sync.OnceValues(func() (string, error) { return harness.Build(context.Background(), "./docs/examples/platform") })

// program is one process of the example.
type program struct {
	*harness.Process
	s   *scenario.Scenario
	url string
}

// runExample starts the example for the scenario's Components, and waits until it is ready.
func runExample(s *scenario.Scenario, as *harness.User, roles string, args ...string) program {
	s.T.Helper()
	binary, err := buildExample()
	s.Must(err)
	var address string
	s.Must(harness.ReserveAddresses(s.Context(), &address))
	p := program{s: s, url: "http://" + address}
	p.Process = &harness.Process{
		Command: harness.Command{Path: binary, Env: as.Env(), Args: append([]string{
			"--run=" + roles, "--component-suffix=-" + s.ID, "--nats-url=" + s.Server.NATSURL, "--listen=" + address,
		}, args...)},
		LogFile: filepath.Join(s.T.TempDir(), "platform.log"),
		Ready:   harness.Answers(p.url + "/readyz"),
	}
	s.Must(p.Start(s.Context()))
	s.T.Cleanup(func() {
		if s.T.Failed() {
			s.T.Logf("the example's log ends:\n%s", p.Tail(15))
		}
		s.Must(errors.Join(p.Crashed(), p.Stop()))
	})
	return p
}

// routes returns a check that the route table is exactly that of a Service "hello" in each namespace.
func (p program) routes(namespaces ...string) func() error {
	want := map[string]string{}
	for _, name := range namespaces {
		want["/"+name+"/hello"] = "hello." + name + ".svc:8080"
	}
	return func() error {
		body, err := harness.Fetch(p.s.Context(), p.url+"/routes")
		if err != nil {
			return err
		}
		var got map[string]string
		return errors.Join(json.Unmarshal([]byte(body), &got), equal("the routes", got, want))
	}
}

func (p program) goroutines() float64 {
	metrics, err := harness.Scrape(p.s.Context(), p.url+"/metrics")
	p.s.Must(err)
	return metrics.Sum("go_goroutines", nil)
}

// withFunction gives a namespace the Service "hello".
func withFunction(s *scenario.Scenario, namespace string) string {
	s.T.Helper()
	s.Apply(`
apiVersion: v1
kind: Service
metadata: {namespace: %s, name: hello, labels: {platform.example.com/function: hello}}
spec: {clusterIP: None, ports: [{port: 8080}]}`, namespace)
	return namespace
}

// subscriberRights are those of any subscriber, with no right on Services.
const subscriberRights = `[{apiGroups: [""], resources: [namespaces], verbs: [list, watch]}, {apiGroups: [nsonboard.dev], resources: [components], verbs: [list, watch]}]`

func grantServices(s *scenario.Scenario, namespace, user string) {
	s.T.Helper()
	grantIn(s, namespace, "{kind: User, name: "+s.Name(user)+"}", `{apiGroups: [""], resources: [services], verbs: [list, watch]}`)
}

func TestTheExampleWorksWithItsOwnManifests(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	s.Kubectl("apply", "-f", harness.Path("docs", "examples", "platform"))
	s.Kubectl("create", "clusterrolebinding", "platform", "--clusterrole=platform", "--user=platform")
	user, err := s.ControlPlane.User("platform")
	s.Must(err)
	s.WaitField(scenario.Component("router"), `.status.conditions[?(@.type=="Ready")].reason`, "EmbeddedNATS")
	programs := map[string]program{}
	for _, role := range []string{"executor", "buildermgr", "router"} {
		programs[role] = runExample(s, user, role, "--component-suffix=", "--resync-interval=200ms", "--idle-time=1h")
	}
	name := withFunction(s, onboarded(s, "team"))
	fetcher := scenario.ServiceAccount(name, "fetcher")
	objects := []scenario.Ref{
		fetcher, scenario.RoleBinding(name, "fetcher-platform-fetcher"),
		scenario.ServiceAccount(name, "builder"), scenario.RoleBinding(name, "builder-platform-builder"),
	}
	s.Consistently("a resync changes nothing", s.Unchanged(append(objects, scenario.Namespace(name))...))
	s.Eventually("a route", programs["router"].routes(name))

	s.Run("a deleted fetcher comes back", func(s *scenario.Scenario) {
		s.Delete(fetcher)
		s.WaitObject(fetcher)
	})
	s.Run("an idle pod is reaped", func(s *scenario.Scenario) {
		for pod, used := range map[string]string{"idle": "2001-01-01T00:00:00Z", "busy": ""} {
			s.Apply(`
apiVersion: v1
kind: Pod
metadata: {namespace: %s, name: %s, labels: {platform.example.com/function: hello}, annotations: {platform.example.com/last-used: %q}}
spec: {serviceAccountName: fetcher, containers: [{name: main, image: hello}]}`, name, pod, used)
		}
		s.WaitGone(scenario.Ref{APIVersion: "v1", Kind: "Pod", Namespace: name, Name: "idle"})
		s.Consistently("the busy one stays", s.Unchanged(scenario.Ref{APIVersion: "v1", Kind: "Pod", Namespace: name, Name: "busy"}))
	})
	s.Run("leaving takes it all away", func(s *scenario.Scenario) {
		offboard(s, name)
		s.Consistently("no object", func() error { return s.Absent(objects...) })
		s.Must(programs["router"].routes()())
	})
}

func TestAForbiddenInformerHealsWithNoRestart(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("router", external)
	router := runExample(s, s.User("router", subscriberRights), "router")
	name := withFunction(s, s.Namespace("team"))

	s.WaitPart(name, component, harness.Failed, "cannot watch Service in "+name, "forbidden", `resources: ["services"], verbs: ["list", "watch"]`)
	grantServices(s, name, "router")

	s.WaitPhase(name, harness.Active)
	s.Must(router.routes(name)())
}

func TestAKilledRouterRebuildsItsTable(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("router", external)
	router := runExample(s, s.Admin, "router")
	first, second, leaver := withFunction(s, onboarded(s, "first")), withFunction(s, onboarded(s, "second")), withFunction(s, onboarded(s, "leaver"))
	s.Eventually("the routes", router.routes(first, second, leaver))
	s.Eventually("every message is acked", stored(s, s.JetStream(), harness.WorkStream, component, 0))

	router.Kill()
	setEnabled(s, leaver, "false")
	s.WaitPart(leaver, component, harness.Pending, "to confirm the removal")
	s.Must(router.Start(s.Context()))

	s.Must(router.routes(first, second)()) // as soon as it is ready
	s.WaitPhase(leaver, "")
}

func TestTwoRoutersBothSeeEveryNamespace(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("router", external)
	routers := []program{runExample(s, s.Admin, "router"), runExample(s, s.Admin, "router")}
	var names []string
	for i := range 8 {
		names = append(names, withFunction(s, s.Namespace(fmt.Sprint("team", i))))
	}
	for _, router := range routers {
		s.Eventually("every route", router.routes(names...))
	}

	offboard(s, names[0])
	s.Delete(scenario.Namespace(names[1]))
	for _, router := range routers {
		s.Eventually("the routes that are left", router.routes(names[2:]...))
	}
}

func TestAPartIsNotActiveWhileOneRouterFails(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("router", external)
	runExample(s, s.Admin, "router")
	name := withFunction(s, onboarded(s, "team"))

	weak := runExample(s, s.User("weak", subscriberRights), "router")
	s.WaitPart(name, component, harness.Failed, "forbidden")
	s.Consistently("it stays Failed through the sweeps", isIn(s, name, component, harness.Failed))
	grantServices(s, name, "weak")

	s.WaitPhase(name, harness.Active)
	s.Eventually("the route", weak.routes(name))
}

func TestFiveHundredCyclesLeakNoGoroutineOrWatch(t *testing.T) {
	const namespaces, rounds = 20, 25
	s := scenario.Shared(t)
	s.Component("router", external+"rollout: {maxRemovals: 100%}")
	proxy := proxyAs(s, s.Admin)
	router := runExample(s, proxy.User, "router")
	var names []string
	for i := range namespaces {
		names = append(names, withFunction(s, s.Namespace(fmt.Sprint("cycle", i))))
	}
	setAll := func(enabled, phase string) {
		for _, name := range names {
			setEnabled(s, name, enabled)
		}
		for _, name := range names {
			s.WaitPhase(name, phase)
		}
	}

	var afterFirst float64
	for round := range rounds {
		setAll("true", harness.Active)
		s.Must(router.routes(names...)())
		setAll("false", "")
		s.Eventually("no watch", watching(proxy, "services", "", 0))
		if round == 0 {
			afterFirst = router.goroutines()
		}
	}

	s.Must(router.routes()())
	started := proxy.Requests(harness.Match{Verbs: []string{"watch"}, Resource: "services"})
	s.Must(equal("a watch for each cycle", len(started) >= namespaces*rounds, true))
	s.Eventually("as few goroutines as after the first round", func() error {
		if now := router.goroutines(); now > afterFirst+5 { // idle connections come and go
			return fmt.Errorf("there are %v, and were %v", now, afterFirst)
		}
		return nil
	})
	s.Must(equal("errors in the log", strings.Contains(router.Output(), `"level":"error"`), false))
}
