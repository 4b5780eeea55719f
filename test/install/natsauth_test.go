package install

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
	"golang.org/x/sync/errgroup"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// login is a NATS configuration, with the files that it accepts and some that it refuses.
type login struct {
	config, jetStream string
	right, wrong      provisioner.NATSOptions
	wrongReason       string
}

func flagsOf(o provisioner.NATSOptions) (flags []string) {
	for flag, file := range map[string]string{
		"--nats-creds": o.CredsFile, "--nats-nkey": o.NKeyFile, "--nats-token-file": o.TokenFile,
		"--nats-tls-ca": o.CAFile, "--nats-tls-cert": o.CertFile, "--nats-tls-key": o.KeyFile,
	} {
		if file != "" {
			flags = append(flags, flag, file)
		}
	}
	if o.TLSHandshakeFirst {
		flags = append(flags, "--nats-tls-handshake-first")
	}
	if o.Domain != "" {
		flags = append(flags, "--nats-domain", o.Domain)
	}
	return flags
}

func TestNATSLogins(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	for name, newLogin := range map[string]func(*testing.T) login{
		"token": tokenLogin, "nkey": nkeyLogin, "creds": credsLogin, "mtls": certificateLogin, "strict": strictLogin,
	} {
		s.Run(name, func(s *scenario.Scenario) {
			l := newLogin(s.T)
			nats, err := harness.StartNATS(s.Context(), s.Dir, harness.NATSOptions{Config: l.config, JetStream: l.jetStream})
			s.Must(err)
			s.T.Cleanup(nats.Kill)

			serve(s, harness.ServerOptions{NATSURL: nats.URL, Args: flagsOf(l.wrong)})
			s.WaitLog("NATS", l.wrongReason)
			s.WaitMetric("nsonboard_nats_connected", nil, 0, 0)
			namespace := s.Namespace(name)
			s.Must(s.Server.Stop())

			serve(s, harness.ServerOptions{NATSURL: nats.URL, Args: flagsOf(l.right)})
			s.Component("settings", settings)
			s.WaitPhase(namespace, harness.Active)

			l.right.URL = nats.URL
			subscribe(s, l.right, namespace)
			s.Must(s.Server.Stop())
		})
	}
}

// subscribe has the library serve a namespace with those options.
func subscribe(s *scenario.Scenario, o provisioner.NATSOptions, namespace string) {
	s.T.Helper()
	component := s.Component("external-"+namespace, "external: true")
	p, err := provisioner.New(s.Admin.Config, provisioner.Options{NATS: o})
	s.Must(err)
	s.Must(p.Subscribe(component, provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{}))
	ctx, stop := context.WithCancel(s.Context())
	defer stop()
	var running errgroup.Group
	running.Go(func() error { return p.Start(ctx) })
	s.WaitPart(namespace, component, harness.Active)
	s.Delete(scenario.Component(component))
	s.WaitGone(scenario.Component(component))
	stop()
	s.Must(running.Wait())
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
		right:       provisioner.NATSOptions{TokenFile: write(t, "\ufeffright\r\n")},
		wrong:       provisioner.NATSOptions{TokenFile: write(t, "wrong")},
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
		right:       provisioner.NATSOptions{NKeyFile: write(t, user.seed+"\n")},
		wrong:       provisioner.NATSOptions{NKeyFile: write(t, newKey(t, nkeys.PrefixByteUser).seed)},
		wrongReason: "uthorization",
	}
}

func credsLogin(t *testing.T) login {
	sign := func(claims jwt.Claims, signer key) string {
		token, err := claims.Encode(signer.pair)
		must(t, err)
		return token
	}
	credsFrom := func(account key) provisioner.NATSOptions {
		user := newKey(t, nkeys.PrefixByteUser)
		creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(user.public), account), []byte(user.seed))
		must(t, err)
		return provisioner.NATSOptions{CredsFile: write(t, string(creds))}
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
	return login{
		config:      fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 20}", serverCert, serverKey, caFile),
		right:       provisioner.NATSOptions{CAFile: caFile, CertFile: clientCert, KeyFile: clientKey},
		wrong:       provisioner.NATSOptions{CAFile: caFile},
		wrongReason: "tls",
	}
}

// strictLogin is a server that takes only small pulls, streams with a size, and TLS from the first byte.
func strictLogin(t *testing.T) login {
	l := certificateLogin(t)
	l.config = strings.Replace(l.config, "verify: true", "verify: true, handshake_first: true", 1) +
		"\naccounts {platform: {jetstream: {max_file: 64MB, max_bytes_required: true}, users: [{user: a, password: a}]}}\nno_auth_user: a"
	l.jetStream = "limits {max_request_batch: 4}"
	l.wrong, l.wrongReason = l.right, "timeout"
	l.right.TLSHandshakeFirst = true
	return l
}

func TestAJetStreamDomainBehindALeafNode(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	var link string
	s.Must(harness.ReserveAddresses(s.Context(), &link))
	start := func(domain, config string) *harness.NATS {
		nats, err := harness.StartNATS(s.Context(), s.Dir, harness.NATSOptions{JetStream: "domain: " + domain, Config: fmt.Sprintf(config, link)})
		s.Must(err)
		t.Cleanup(nats.Kill)
		return nats
	}
	hub, leaf := start("hub", "leafnodes {listen: %q}"), start("leaf", `leafnodes {remotes: [{url: "nats://%s"}]}`)
	options := provisioner.NATSOptions{URL: leaf.URL, Domain: "hub"}

	serve(s, harness.ServerOptions{NATSURL: leaf.URL, Args: append(flagsOf(options), "--sweep-interval=1s")})

	s.Component("settings", settings)
	subscribe(s, options, s.WaitPhase(s.Namespace("team"), harness.Active).Name)
	js, err := harness.ConnectNATS(hub.URL)
	s.Must(err)
	t.Cleanup(js.Conn().Close)
	_, err = js.Consumer(s.Context(), harness.WorkStream, s.Name("settings"))
	s.Must(err)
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
