package library

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const terminated = "nsonboard_messages_terminated_total"

// stored returns a check of how many messages of a Component a stream holds.
func stored(s *scenario.Scenario, js jetstream.JetStream, stream, component string, want int) func() error {
	return func() error {
		subjects, err := harness.Subjects(s.Context(), js, stream, "nsonboard.*."+component+".*")
		return errors.Join(err, equal("the messages in "+stream, len(subjects), want))
	}
}

type message struct {
	Type string
	Data map[string]any
}

// waitMessage returns a part's message, without taking it, once its hash is not the one given.
func waitMessage(s *scenario.Scenario, component, namespace string, notHash any) (m message) {
	s.T.Helper()
	stream, err := s.JetStream().Stream(s.Context(), harness.WorkStream)
	s.Must(err)
	s.Eventually("a message", func() error {
		raw, err := stream.GetLastMsgForSubject(s.Context(), "nsonboard.work."+component+"."+namespace)
		if err != nil {
			return err
		}
		return errors.Join(json.Unmarshal(raw.Data, &m), equal("it is new", m.Data["hash"] != notHash, true))
	})
	return m
}

// report sends a report with the NATS CLI, and wants the answer to have the texts.
func report(s *scenario.Scenario, component, namespace, body string, answer ...string) {
	s.T.Helper()
	result, err := harness.NATSCLI(s.Context(), s.Server.NATSURL, "request", "--raw", "--timeout=30s", "nsonboard.report."+component+"."+namespace, body)
	s.Must(err)
	s.Must(scenario.Contains(result.Stdout, answer...))
}

func (m message) answer(fields string) string {
	return fmt.Sprintf(`{"uid": %q, "hash": %q, %s}`, m.Data["uid"], m.Data["hash"], fields)
}

func TestTheNATSCLIServesAComponentAsThePageShows(t *testing.T) {
	// The script acks before it reports, and a sweep in between would send the message a second time.
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{Args: []string{"--sweep-interval=1h"}}})
	component := s.Component("dns", external)
	script := strings.Replace(blockOf(s, "protocol.md", "sh", "nats consumer next"), "component=dns", "component="+component, 1)
	serveOne := func(want string) {
		result, err := s.Shell(s.Context(), script)
		s.Must(err)
		s.Must(scenario.Contains(result.Stdout, want, "accepted"))
	}
	name := s.Namespace("team")

	serveOne("provision " + name)
	s.WaitPhase(name, harness.Active)
	setEnabled(s, name, "false")
	serveOne("remove " + name)
	s.WaitPhase(name, "")
	s.Eventually("an empty stream", stored(s, s.JetStream(), harness.WorkStream, component, 0))
}

func TestTheMessageIsAsThePageShows(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", sized)
	name := s.Namespace("team")
	var shown message
	s.Must(json.Unmarshal([]byte(blockOf(s, "protocol.md", "json", "specversion")), &shown))

	sent := waitMessage(s, component, name, "")

	s.Must(equal("the type", sent.Type, shown.Type))
	s.Must(equal("the fields", slices.Sorted(maps.Keys(sent.Data)), slices.Sorted(maps.Keys(shown.Data))))
	s.Must(equal("the parameters", sent.Data["params"], shown.Data["params"]))
	s.Must(equal("the part is shown first", harness.PartOf(s.GetNamespace(name), component).State, harness.Pending))
}

func TestAReportForAnOlderUIDOrRevisionIsIgnored(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	name := s.Namespace("team")
	old := waitMessage(s, component, name, "")
	s.Component("dns", sized)
	latest := waitMessage(s, component, name, old.Data["hash"])

	report(s, component, name, old.answer(`"result": "Active"`), "ignored", "hash")
	report(s, component, name, fmt.Sprintf(`{"uid": "earlier", "hash": %q, "result": "Active"}`, latest.Data["hash"]), "ignored", "uid")
	report(s, component, name, latest.answer(`"result": "Removed"`), "ignored", "does not answer")
	report(s, component, s.Name("nowhere"), latest.answer(`"result": "Active"`), "ignored", "no work")
	report(s, s.Name("nothing"), name, latest.answer(`"result": "Active"`), "ignored", "no external Component")
	s.Consistently("it stays Pending", isIn(s, name, component, harness.Pending))

	report(s, component, name, latest.answer(`"result": "Failed", "message": "no\nzone", "later": "a field of a later version"`), "accepted")
	s.WaitPart(name, component, harness.Failed, "no zone")
	report(s, component, name, latest.answer(`"result": "Active"`), "accepted")
	s.WaitPhase(name, harness.Active)
}

func TestAReplicasFailureStandsUntilItRecoversOrFallsSilent(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	name := s.Namespace("team")
	m := waitMessage(s, component, name, "")
	active := func(replica string) string { return m.answer(`"result": "Active", "replica": "` + replica + `"`) }

	report(s, component, name, m.answer(`"result": "Failed", "message": "a fails", "replica": "a", "validForSeconds": 600`), "accepted")
	s.WaitPart(name, component, harness.Failed, "a fails")
	report(s, component, name, active("b"), "accepted")
	s.Consistently("it stays Failed", isIn(s, name, component, harness.Failed))
	report(s, component, name, active("a"), "accepted")
	s.WaitPhase(name, harness.Active)

	report(s, component, name, m.answer(`"result": "Failed", "replica": "a", "validForSeconds": 1`), "accepted")
	s.WaitPart(name, component, harness.Failed, "gave no message")
	subscribe(s, component, provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{})
	s.WaitPhase(name, harness.Active)
}

func TestABadReportIsRefusedAndCounted(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	name := s.Namespace("team")
	m := waitMessage(s, component, name, "")
	conn := s.JetStream().Conn()

	for body, reason := range map[string]string{
		"{not json": "Malformed", `{"result": "Active"}`: "Malformed", m.answer(`"result": "Done"`): "UnknownType",
		m.answer(`"result": "Active", "message": "` + strings.Repeat("x", 256<<10) + `"`): "Oversized",
	} {
		before := s.Metric(terminated, labels.Set{"component": component, "reason": reason})
		answer, err := conn.Request("nsonboard.report."+component+"."+name, []byte(body), scenario.Timeout)
		s.Must(err)
		s.Must(scenario.Contains(string(answer.Data), "refused: "+reason))
		s.Must(equal("the metric", s.Metric(terminated, labels.Set{"component": component, "reason": reason}), before+1))
	}
	s.Must(isIn(s, name, component, harness.Pending)())
}

func TestABadMessageIsTerminatedAndHarmsNothing(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("dns", external)
	registry, calls := prometheus.NewRegistry(), &recorder{}
	p := newProvisioner(s, s.Admin, provisioner.Options{Metrics: registry})
	s.Must(p.Subscribe(component, calls, provisioner.SubscribeOptions{}))
	start(s, p)
	name := onboarded(s, "team")
	js := s.JetStream()
	advisories, err := js.Conn().SubscribeSync("$JS.EVENT.ADVISORY.CONSUMER.MSG_TERMINATED.NSONBOARD." + component)
	s.Must(err)
	event := func(kind, more string) string {
		return fmt.Sprintf(`{"specversion": "1.0", "type": "dev.nsonboard.%s", "data": {"component": %q, "namespace": %q%s}}`, kind, component, name, more)
	}
	publish := func(body string) {
		_, err := js.Publish(s.Context(), "nsonboard.work."+component+"."+name, []byte(body))
		s.Must(err)
	}

	for body, reason := range map[string]string{
		"{not json": "Malformed", event("remove", ""): "Malformed", event("explode", ""): "UnknownType", strings.Repeat(" ", 256<<10+1): "Oversized",
	} {
		publish(body)
		advisory, err := advisories.NextMsg(scenario.Timeout)
		s.Must(err)
		s.Must(scenario.Contains(string(advisory.Data), reason))
	}
	families, err := registry.Gather()
	s.Must(err)
	metrics := harness.Metrics{}
	for _, family := range families {
		metrics[family.GetName()] = family
	}
	for reason, want := range map[string]float64{"Malformed": 2, "UnknownType": 1, "Oversized": 1} {
		s.Must(equal(reason, metrics.Sum(terminated, labels.Set{"component": component, "reason": reason}), want))
	}

	// Well formed, but Kubernetes says otherwise.
	ns := s.GetNamespace(name)
	for _, uid := range []string{string(ns.UID), "earlier"} {
		publish(event("remove", fmt.Sprintf(`, "uid": %q, "hash": "removal.removal", "resourceVersion": %q`, uid, ns.ResourceVersion)))
		s.Eventually("an ack", stored(s, js, harness.WorkStream, component, 0))
	}
	s.Consistently("no harm", func() error { return errors.Join(calls.saw(name, "add")(), isActive(s, name, component)()) })
	onboarded(s, "next")
}

func TestTheLeastRightsOnThePagesSuffice(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{NoStart: true, NoProxy: true})
	s.NATS.Kill()
	users := strings.Replace(blockOf(s, "protocol.md", "text", "permissions"), "$DNS_PASSWORD", "secret", 1)
	nats, err := harness.StartNATS(s.Context(), s.Dir, harness.NATSOptions{Config: "no_auth_user: all\nauthorization {users: [{user: all, password: all},\n" + users + "]}"})
	s.Must(err)
	s.NATS, s.Server.NATSURL, s.Server.Command.Args = nats, nats.URL, append(s.Server.Command.Args, "--nats-url="+nats.URL)
	s.Must(s.Server.Start(s.Context()))
	s.Apply("---\n{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: dns}, spec: {external: true}}")

	calls := (&recorder{}).failsWith(errors.New("no zone"))
	p := newProvisioner(s, s.User("dns", blockOf(s, "library.md", "yaml", "resourceNames: [dns]")), provisioner.Options{
		NATS: provisioner.NATSOptions{URL: strings.Replace(nats.URL, "://", "://dns:secret@", 1), InboxPrefix: "_INBOX_dns"},
	})
	s.Must(p.Subscribe("dns", calls, provisioner.SubscribeOptions{ResyncInterval: time.Hour}))
	start(s, p)
	name := s.Namespace("team")
	s.WaitPart(name, "dns", harness.Failed, "no zone")
	calls.does(nil)
	s.WaitPhase(name, harness.Active)
	offboard(s, name)

	s.Eventually("every message is acked", stored(s, s.JetStream(), harness.WorkStream, "dns", 0))
	s.Must(equal("NATS refused something", strings.Contains(nats.Output(), "Violation"), false))
}
