package jobs

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const tiered = "parameters: [{name: tier, label: tier, default: free}]\n"

func TestHooksHearOfOnboardingChangesAndOffboarding(t *testing.T) {
	s := scenario.Shared(t)
	r := newReceiver(s, reply(http.StatusCreated, `{"outputs": {"role": "arn:1"}}`))
	hooks := tiered + "hooks: [{" + r.hook("vault") + "}, {" + r.hook("cmdb") + "}]"
	s.Component("outside", hooks+configMap("role", "arn: '${hooks.vault.role}'"))
	name := active(s, "team")
	s.Must(r.saw(name, "vault:onboard cmdb:onboard")())
	s.Must(s.HasField(scenario.ConfigMap(name, "role"), ".data.arn", "arn:1"))
	first := r.got(name)[0]
	equal(s, "uid", first.Data.UID, string(s.GetNamespace(name).UID))
	equal(s, "requester", first.Data.RequestedBy, "admin")
	equal(s, "tier", first.Data.Params["tier"], "free")

	s.SetLabel(scenario.Namespace(name), "unrelated", "x")
	s.Component("outside", hooks+configMap("role", "arn: '${hooks.vault.role}', more: x"))
	s.WaitField(scenario.ConfigMap(name, "role"), ".data.more", "x")
	equal(s, "calls after unrelated changes", len(r.got(name)), 2)

	r.answerWith(reply(http.StatusOK, `{"outputs": {"role": "arn:2"}}`))
	s.SetLabel(scenario.Namespace(name), "tier", "paid")
	s.WaitField(scenario.ConfigMap(name, "role"), ".data.arn", "arn:2")

	offboard(s, name)
	s.Must(r.saw(name, "vault:onboard cmdb:onboard vault:update cmdb:update cmdb:offboard vault:offboard")())
	equal(s, "outputs at offboarding", r.got(name)[5].Data.Outputs["role"], "arn:2")
	equal(s, "records left", s.Kubectl("-n", "nsonboard", "get", "configmaps", "-l", "nsonboard.dev/record-for="+name, "-o", "name").Stdout, "")
}

func TestAFailingHookIsRetriedWithOneIDAndNoSoonerThanItAsks(t *testing.T) {
	s := scenario.Shared(t)
	r := newReceiver(s, reply(http.StatusTooManyRequests, "an internal detail", "Retry-After", "2"))
	component := s.Component("outside", "hooks: [{"+r.hook("vault")+"}]"+configMap("after", ""))
	name := s.Namespace("team")
	part := s.WaitPart(name, component, harness.Failed, "HookFailed", "hook vault", "429")
	equal(s, "the reply's body is shown", strings.Contains(part.Message, "internal detail"), false)
	s.Must(s.Absent(scenario.ConfigMap(name, "after")))

	r.answerWith(reply(http.StatusNoContent, ""))
	s.WaitPhase(name, harness.Active)

	s.Must(r.saw(name, "vault:onboard")())
	calls := r.got(name)
	if gap := calls[len(calls)-1].at.Sub(calls[len(calls)-2].at); gap < 2*time.Second {
		t.Errorf("retried after %s, and Retry-After was 2 s", gap)
	}
}

func TestAHookThatIsDownKeepsNobodysAccessAndGivesNone(t *testing.T) {
	s := scenario.Shared(t)
	answer := reply(http.StatusOK, `{"outputs": {"zone": "a"}}`)
	r := newReceiver(s, answer)
	const binding = "apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: Group, name: all}, {kind: Group, name: '${params.team}'}]"
	component := s.Component("outside", "parameters: [{name: team, label: team}]\nhooks: [{"+r.hook("dns")+"}]"+configMap("${params.team}", "zone: '${hooks.dns.zone}'")+
		"- manifest: {metadata: {name: '${params.team}'}, "+binding+"}\n- manifest: {metadata: {name: fixed}, "+binding+"}")
	name := active(s, "team", labels.Set{"team": "web"})
	fixed := scenario.RoleBinding(name, "fixed")

	r.answerWith(reply(http.StatusServiceUnavailable, ""))
	s.SetLabel(scenario.Namespace(name), "team", "ops")

	s.WaitPart(name, component, harness.Failed, "HookFailed", "ConfigMap "+name+"/web stays")
	s.Must(s.Absent(scenario.RoleBinding(name, "web"), scenario.RoleBinding(name, "ops"), scenario.ConfigMap(name, "ops")))
	s.Must(s.HasField(fixed, ".subjects[*].name", "all"))

	s.SetLabel(scenario.Namespace(name), "team", "web")
	r.answerWith(answer)
	s.WaitPart(name, component, harness.Active)
	s.Get(scenario.RoleBinding(name, "web"))
	s.Must(s.HasField(fixed, ".subjects[*].name", "all web"))
}

func TestOnlyAHookThatHasAnsweredIsOwedItsOffboardingOnceDropped(t *testing.T) {
	s := scenario.Shared(t)
	good, mistyped := newReceiver(s, reply(http.StatusOK, "")), newReceiver(s, reply(http.StatusNotFound, ""))
	spec := "hooks: [{" + good.hook("vault") + "}]"
	component, name := s.Component("outside", spec), active(s, "team")
	s.Component("outside", "hooks: [{"+good.hook("vault")+"}, {"+mistyped.hook("cmdb")+"}]")
	s.WaitPart(name, component, harness.Failed, "hook cmdb")

	s.Component("outside", spec)

	s.WaitPart(name, component, harness.Active)
	s.Must(mistyped.saw(name, "cmdb:onboard cmdb:offboard")())

	good.answerWith(reply(http.StatusNotFound, ""))
	s.Component("outside", configMap("other", ""))
	s.Eventually("a second try", func() error {
		if calls := len(good.got(name)); calls < 3 {
			return fmt.Errorf("it has had %d calls", calls)
		}
		return nil
	})
	s.WaitPart(name, component, harness.Failed, "offboard from hook vault")
}

func TestABadAnswerFailsThePart(t *testing.T) {
	for title, c := range map[string]struct {
		answer http.HandlerFunc
		cause  string
	}{
		"a redirect":       {reply(http.StatusTemporaryRedirect, "", "Location", "/elsewhere"), "307"},
		"a huge reply":     {reply(http.StatusOK, strings.Repeat("x", 65<<10)), "larger than the limit"},
		"untyped outputs":  {reply(http.StatusOK, `{"outputs": {"n": 1}}`), "names to texts"},
		"no answer at all": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "no answer within 1s"},
	} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			r := newReceiver(s, c.answer)
			component := s.Component("outside", "hooks: [{"+r.hook("vault")+", timeout: 1s}]")
			name := s.Namespace("team")
			s.WaitPart(name, component, harness.Failed, "HookFailed", c.cause)
			for _, call := range r.got(name) {
				equal(s, "path", call.path, "/vault")
			}
		})
	}
}

func TestAHookNeedsATrustedCertificateAndAFixedAddress(t *testing.T) {
	s := scenario.Shared(t)
	r := newReceiver(s, reply(http.StatusOK, "ok"))
	hook := func(url string) string {
		return "hooks: [{name: vault, url: '" + url + "', secretRef: {name: " + s.Name("hook") + "}}]"
	}
	refused(s, "outside", hook(r.server.URL+"/${ns.name}"), "spec.hooks[0].url", "takes no expressions")
	refused(s, "outside", hook(strings.Replace(r.server.URL, "https", "http", 1)), "https://")

	component := s.Component("outside", hook(r.server.URL))
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Failed, "certificate")
	equal(s, "calls", len(r.got(name)), 0)
}

func TestALeaderThatWakesAfterItsLeaseDropsTheCallThatItHadBegun(t *testing.T) {
	elect := []string{"--leader-elect"}
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{NoWebhook: true, Args: elect}})
	r := newReceiver(s, reply(http.StatusOK, ""))
	component := s.Component("outside", "hooks: [{"+r.hook("vault")+", timeout: 30s}]")
	s.WaitField(scenario.Component(component), readyReason, "Serving")
	standby, err := s.NewServer(s.Context(), harness.ServerOptions{NATSURL: s.NATS.URL, NoInstall: true, Args: elect})
	s.Must(err)
	t.Cleanup(standby.Kill)
	s.Must(standby.Start(s.Context()))
	r.connecting <- s.Server.Freeze
	name := s.Namespace("team")
	s.WaitPhase(name, harness.Active)
	s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "false")
	s.Eventually("the successor's calls", r.saw(name, "vault:onboard vault:offboard"))

	s.Server.Thaw()

	s.Eventually("the old leader to exit", func() error { return scenario.Contains(s.Server.Tail(1), "nsonboard: leader election lost") })
	s.Consistently("no late call", r.saw(name, "vault:onboard vault:offboard"))
	s.Server.Kill()
	s.Must(s.Server.Start(s.Context()))
}

func TestAComponentIsNotReadyWithoutItsHooksKey(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{Args: []string{"--check-interval=2s"}}})
	component := scenario.Component(s.Component("outside", "hooks: [{name: vault, url: 'https://127.0.0.1:1', secretRef: {name: "+s.Name("hook")+"}}]"))
	s.WaitField(component, readyReason, "HookFailed")

	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: nsonboard}, stringData: {key: 'not base64'}}", s.Name("hook"))
	s.Eventually("the key's fault", func() error {
		return scenario.Contains(s.Field(component, ".status.conditions"), "hook vault", "must hold whsec_")
	})

	s.Patch(scenario.Secret("nsonboard", s.Name("hook")), "stringData: {key: whsec_%s}", encoded(signingKey))
	s.WaitField(component, readyReason, "Serving")

	s.Delete(scenario.Secret("nsonboard", s.Name("hook")))
	s.WaitField(component, readyReason, "HookFailed")
}

func TestAnOwedRemovalShowsHoldsBackTheNameAndCanBeDropped(t *testing.T) {
	s := scenario.Shared(t)
	r := newReceiver(s, reply(http.StatusOK, ""))
	component := scenario.Component(s.Component("outside", "hooks: [{"+r.hook("vault")+"}]"))
	name := active(s, "team")

	r.answerWith(reply(http.StatusBadGateway, ""))
	s.Delete(scenario.Namespace(name))
	s.WaitGone(scenario.Namespace(name))
	s.WaitField(component, ".status.removalsOwed.sample[*].namespace", name)
	s.Namespace("team")
	s.WaitPart(name, component.Name, harness.Failed, "earlier namespace of this name", "502")
	s.Must(r.saw(name, "vault:onboard vault:offboard")())

	s.Delete(scenario.ConfigMap("nsonboard", s.Field(component, ".status.removalsOwed.sample[0].record")))
	s.Eventually("the new namespace is announced", r.saw(name, "vault:onboard vault:offboard vault:onboard"))
	s.WaitField(component, ".status.removalsOwed", "")
}

func TestWhatIsOwedOutlivesACrashAndTheLossOfNATS(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	r := newReceiver(s, reply(http.StatusOK, `{"outputs": {"role": "arn:1"}}`))
	hub := s.PlainNamespace("hub")
	s.Component("outside", "hooks: [{"+r.hook("vault")+"}]"+elsewhere(hub, "shared", "arn: '${hooks.vault.role}'"))
	s.Component("pull", patchAccount("default", "old"))
	deleted, stays := active(s, "deleted"), active(s, "stays")
	uid := s.Field(scenario.ConfigMap(hub, "shared"), ".metadata.uid")

	s.Server.Kill()
	s.Must(s.NATS.Wipe())
	s.Delete(scenario.Namespace(deleted))
	s.WaitGone(scenario.Namespace(deleted))
	s.Must(s.NATS.Start(s.Context()))
	s.Must(s.Server.Start(s.Context()))

	s.Eventually("the removal arrives", r.saw(deleted, "vault:onboard vault:offboard"))
	s.Component("pull", patchAccount("default", "new"))
	s.WaitField(scenario.ServiceAccount(stays, "default"), pullSecrets, "new")
	s.Consistently("the shared object stays", func() error { return s.HasField(scenario.ConfigMap(hub, "shared"), ".metadata.uid", uid) })
	equal(s, "calls for the namespace that stayed", len(r.got(stays)), 1)
}

func TestAMissingOutputIsAskedForAgainAndASilentUpdateKeepsIt(t *testing.T) {
	s := scenario.Shared(t)
	r := newReceiver(s, reply(http.StatusOK, `{"role": "misplaced"}`))
	component := s.Component("outside", tiered+"hooks: [{"+r.hook("cmdb")+"}, {"+r.hook("vault")+"}]"+configMap("role", "arn: '${hooks.vault.role}', tier: '${params.tier}'"))
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Failed, "no such key: role", `"outputs"`)

	r.answerWith(reply(http.StatusOK, `{"outputs": {"role": "arn:1"}}`))
	s.WaitPhase(name, harness.Active)
	s.Must(r.saw(name, "cmdb:onboard vault:onboard")())

	r.answerWith(reply(http.StatusNoContent, ""))
	s.SetLabel(scenario.Namespace(name), "tier", "paid")
	s.WaitField(scenario.ConfigMap(name, "role"), ".data.tier", "paid")
	s.Must(s.HasField(scenario.ConfigMap(name, "role"), ".data.arn", "arn:1"))
}

func TestARenamedHookGetsAnUpdateAndNoOffboarding(t *testing.T) {
	s := scenario.Shared(t)
	r := newReceiver(s, reply(http.StatusOK, ""))
	s.Component("outside", "hooks: [{"+r.hook("vault")+"}]")
	name := active(s, "team")

	s.Component("outside", "hooks: [{"+strings.Replace(r.hook("vault"), "name: vault", "name: secrets", 1)+"}]")

	s.Eventually("the update", r.saw(name, "vault:onboard secrets:update"))
	offboard(s, name)
	s.Must(r.saw(name, "vault:onboard secrets:update secrets:offboard")())
}
