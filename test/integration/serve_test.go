package integration

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestReadyMeansThatAdmissionIsServed(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoStart: true})
	s.Server.Ready = s.Server.Readyz

	s.Must(s.Server.Start(s.Context()))

	s.Must(s.HasField(scenario.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "components.nsonboard.dev"},
		`.status.conditions[?(@.type=="Established")].status`, "True"))
	conn, err := new(net.Dialer).DialContext(s.Context(), "tcp", s.Server.WebhookAddress)
	s.Must(err)
	s.Must(conn.Close())
	s.Must(equal("NATS is connected", s.Metric("nsonboard_nats_connected", nil), 1))
}

func TestAVariableSetsAFlagThatIsNotGiven(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoStart: true})
	command := &s.Server.Command
	command.Env = append(command.Env, "NSONBOARD_NAMESPACE=platform", "NSONBOARD_LOG_FORMAT=console")

	s.Must(s.Server.Start(s.Context()))

	s.Get(scenario.Namespace("platform"))
	s.Must(s.Absent(scenario.Namespace("nsonboard")))
	s.Must(equal("the flag wins, so the log is JSON", len(s.Logs()) > 0, true))

	command.Args = slices.DeleteFunc(command.Args, func(arg string) bool { return strings.HasPrefix(arg, "--log-format") })
	s.Must(s.Server.Restart(s.Context()))
	if _, err := s.Server.Logs(); err == nil {
		t.Error("the log is still JSON without the flag")
	}
}

func TestServeRefusesToStartAndSaysWhy(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoStart: true, Server: harness.ServerOptions{NoInstall: true}})
	taken := strings.TrimPrefix(s.Admin.Config.Host, "https://")
	for _, c := range []struct {
		args []string
		want []string
	}{
		{nil, []string{"CRD", "--install"}},
		{[]string{"--selector=a in b"}, []string{"selector", "a in b"}},
		{[]string{"--sweep-interval=0"}, []string{"sweep-interval"}},
		{[]string{"--log-level=loud"}, []string{"loud"}},
		{[]string{"--kubeconfig=" + filepath.Join(s.Dir, "missing")}, []string{"missing"}},
		{[]string{"--install", "--webhook-url=http://" + s.Server.WebhookAddress}, []string{"webhook-url", "https"}},
		{[]string{"--install", "--cert-dir=" + s.Dir}, []string{"tls.crt"}},
		{[]string{"--install", "--nats-listen=" + taken}, []string{taken}},
		{[]string{"--install", "--health-listen=" + taken}, []string{taken}},
	} {
		command := s.Server.Command
		command.Args = slices.Concat(command.Args, c.args)
		ctx, cancel := context.WithTimeout(s.Context(), scenario.Timeout)
		result, err := command.Run(ctx)
		cancel()
		if result.ExitCode <= 0 || scenario.Contains(result.Stderr, c.want...) != nil {
			t.Errorf("with %q, want an exit that mentions %q, got: %v", c.args, c.want, err)
		}
	}
}
