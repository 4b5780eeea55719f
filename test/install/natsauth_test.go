package install

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// login is a NATS configuration, with the flags that it accepts and some that it refuses.
type login struct {
	config      string
	right       []string
	wrong       []string
	wrongReason string
}

func TestNATSLogins(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	for name, newLogin := range map[string]func(*testing.T) login{
		"token": tokenLogin, "nkey": nkeyLogin, "creds": credsLogin, "mtls": certificateLogin,
	} {
		s.Run(name, func(s *scenario.Scenario) {
			l := newLogin(s.T)
			nats, err := harness.StartNATS(s.Context(), s.Dir, harness.NATSOptions{Config: l.config})
			s.Must(err)
			s.T.Cleanup(nats.Kill)

			serve(s, harness.ServerOptions{NATSURL: nats.URL, Args: l.wrong})
			s.WaitLog("NATS", l.wrongReason)
			s.WaitMetric("nsonboard_nats_connected", nil, 0, 0)
			namespace := s.Namespace(name)
			s.Must(s.Server.Stop())

			serve(s, harness.ServerOptions{NATSURL: nats.URL, Args: l.right})
			s.Component("settings", settings)
			s.WaitPhase(namespace, harness.Active)
			s.Must(s.Server.Stop())
		})
	}
}

// serve starts a server, and makes it the scenario's.
func serve(s *scenario.Scenario, options harness.ServerOptions) {
	s.T.Helper()
	server, err := s.NewServer(s.Context(), options)
	s.Must(err)
	s.T.Cleanup(server.Kill)
	s.Server = server
	s.Must(server.Start(s.Context()))
}

func tokenLogin(t *testing.T) login {
	return login{
		config: `authorization {token: "right"}`,
		// As an editor on Windows saves it.
		right:       []string{"--nats-token-file", write(t, "\ufeffright\r\n")},
		wrong:       []string{"--nats-token-file", write(t, "wrong")},
		wrongReason: "uthorization",
	}
}

// key is an nkey in its three forms.
type key struct {
	pair         nkeys.KeyPair
	public, seed string
}

func newKey(t *testing.T, kind nkeys.PrefixByte) key {
	t.Helper()
	pair, err := nkeys.CreatePair(kind)
	must(t, err)
	public, err := pair.PublicKey()
	must(t, err)
	seed, err := pair.Seed()
	must(t, err)
	return key{pair, public, string(seed)}
}

func nkeyLogin(t *testing.T) login {
	user := newKey(t, nkeys.PrefixByteUser)
	return login{
		config:      fmt.Sprintf("authorization {users: [{nkey: %s}]}", user.public),
		right:       []string{"--nats-nkey", write(t, user.seed+"\n")},
		wrong:       []string{"--nats-nkey", write(t, newKey(t, nkeys.PrefixByteUser).seed)},
		wrongReason: "uthorization",
	}
}

func credsLogin(t *testing.T) login {
	sign := func(claims jwt.Claims, signer key) string {
		token, err := claims.Encode(signer.pair)
		must(t, err)
		return token
	}
	credsFrom := func(account key) []string {
		user := newKey(t, nkeys.PrefixByteUser)
		creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(user.public), account), []byte(user.seed))
		must(t, err)
		return []string{"--nats-creds", write(t, string(creds))}
	}
	operator, system, account := newKey(t, nkeys.PrefixByteOperator), newKey(t, nkeys.PrefixByteAccount), newKey(t, nkeys.PrefixByteAccount)
	withJetStream := jwt.NewAccountClaims(account.public)
	withJetStream.Limits.DiskStorage = jwt.NoLimit
	return login{
		config: fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {\n%s: %q\n%s: %q\n}",
			sign(jwt.NewOperatorClaims(operator.public), operator), system.public,
			system.public, sign(jwt.NewAccountClaims(system.public), operator), account.public, sign(withJetStream, operator)),
		right:       credsFrom(account),
		wrong:       credsFrom(newKey(t, nkeys.PrefixByteAccount)),
		wrongReason: "uthorization",
	}
}

func certificateLogin(t *testing.T) login {
	authority, err := harness.NewAuthority()
	must(t, err)
	issue := func(name string) (certFile, keyFile string) {
		certificate, key, err := authority.Issue(name)
		must(t, err)
		return write(t, string(certificate)), write(t, string(key))
	}
	caFile := write(t, string(authority.PEM))
	serverCert, serverKey := issue("nats")
	clientCert, clientKey := issue("nsonboard")
	trust := []string{"--nats-tls-ca", caFile}
	return login{
		config:      fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 20}", serverCert, serverKey, caFile),
		right:       slices.Concat(trust, []string{"--nats-tls-cert", clientCert, "--nats-tls-key", clientKey}),
		wrong:       trust,
		wrongReason: "tls",
	}
}

func TestUnreadableNATSCredentialsAreNamed(t *testing.T) {
	s := scenario.Shared(t)
	for flag := range strings.FieldsSeq("--nats-creds --nats-nkey --nats-token-file --nats-tls-ca --nats-tls-cert") {
		server, err := s.NewServer(s.Context(), harness.ServerOptions{NATSURL: s.Server.NATSURL, NoInstall: true, Args: []string{flag, "missing-file"}})
		s.Must(err)
		t.Cleanup(server.Kill)
		s.Refused(server.Start(s.Context()))
		s.Must(scenario.Contains(server.Output(), "missing-file"))
	}
}
