package install

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var (
	documentedPermissions = regexp.MustCompile("(?s)```\n(permissions: .*?)```")
	quotedSubject         = regexp.MustCompile(`"([^"]+)"`)
	// What a NATS server traces when nsonboard publishes or subscribes.
	tracedSubject = regexp.MustCompile(`nsonboard.* <<- \[(?:H?PUB|SUB) (\S+)`)
)

// The test does all that makes nsonboard speak to NATS, as a user with just the documented
// permissions. None may be missing, and none may go unused.
func TestDocumentedNATSPermissionsAreEnoughAndAllNeeded(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	permissions := documentedPermissions.FindStringSubmatch(read(t, "docs", "security.md"))[1]
	user := newKey(t, nkeys.PrefixByteUser)
	config := fmt.Sprintf("trace: true\nauthorization {users: [{user: admin, password: admin}, {nkey: %s\n%s}]}", user.public, permissions)
	cluster, err := harness.StartNATSCluster(s.Context(), s.Dir, 3, harness.NATSOptions{Config: config})
	s.Must(err)
	t.Cleanup(cluster.Kill)
	admin, err := harness.ConnectNATS(cluster.URL(), nats.UserInfo("admin", "admin"))
	s.Must(err)
	t.Cleanup(admin.Conn().Close)
	options := harness.ServerOptions{NATSURL: cluster.URL(), Args: []string{"--nats-nkey", write(t, user.seed), "--sweep-interval=1s"}}
	serve(s, options)

	namespace := s.PlainNamespace("team")
	s.Kubectl("create", "configmap", "settings", "-n", namespace)
	component := s.Component("settings", settings)
	s.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "true")
	failures := func(want int) {
		s.Eventually("the record of failures", func() error {
			subjects, err := harness.Subjects(s.Context(), admin, harness.FailureStream, ">")
			if err == nil && len(subjects) != want {
				err = fmt.Errorf("it has %v", subjects)
			}
			return err
		})
	}
	failures(1)
	s.Delete(scenario.ConfigMap(namespace, "settings"))
	s.WaitPhase(namespace, harness.Active)
	failures(0)

	s.Eventually("an answer to a report", func() error {
		_, err := admin.Conn().Request("nsonboard.report."+component+"."+namespace, []byte("{}"), scenario.Timeout)
		return err
	})

	s.Must(s.Server.Stop())
	options.Args = append(options.Args, "--nats-replicas=3")
	serve(s, options)
	for _, name := range []string{harness.WorkStream, harness.FailureStream} {
		s.Eventually("three copies of "+name, func() error {
			stream, err := admin.Stream(s.Context(), name)
			if err == nil && stream.CachedInfo().Config.Replicas != 3 {
				err = fmt.Errorf("it has %d", stream.CachedInfo().Config.Replicas)
			}
			return err
		})
	}
	s.WaitPhase(s.Namespace("later"), harness.Active)
	s.Delete(scenario.Component(component))
	s.WaitGone(scenario.Component(component))
	_, err = admin.Publish(s.Context(), "nsonboard.work."+component+"."+namespace, []byte("{}"))
	s.Must(err)
	s.Eventually("the durable and its messages to go", func() error {
		if subjects, err := harness.Subjects(s.Context(), admin, harness.WorkStream, ">"); err != nil || len(subjects) > 0 {
			return errors.Join(err, fmt.Errorf("the stream has %v", subjects))
		}
		if _, err := admin.Consumer(s.Context(), harness.WorkStream, component); !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return fmt.Errorf("looking it up gives %w", err)
		}
		return nil
	})

	s.Must(s.Server.Stop())
	withNewAcks, err := harness.StartNATS(s.Context(), s.Dir, harness.NATSOptions{Config: config + "\nfeature_flags {js_ack_fc_v2: true}"})
	s.Must(err)
	t.Cleanup(withNewAcks.Kill)
	serve(s, harness.ServerOptions{NATSURL: withNewAcks.URL, Args: options.Args[:3]})
	s.Component("settings", settings)

	s.Eventually("every permission to be used", func() error {
		var trace strings.Builder
		for _, member := range append(cluster, withNewAcks) {
			trace.WriteString(member.Output())
		}
		return allUsed(permissions, trace.String())
	})
	if refusals := s.Logs("Violation"); len(refusals) > 0 {
		t.Errorf("NATS refused: %v", refusals)
	}
}

func allUsed(permissions, trace string) error {
	if violation := regexp.MustCompile(`.*Violation.*`).FindString(trace); violation != "" {
		return harness.Permanent(fmt.Errorf("a permission is missing: %s", violation))
	}
	used := tracedSubject.FindAllStringSubmatch(trace, -1)
	for _, allowed := range quotedSubject.FindAllStringSubmatch(permissions, -1) {
		if !slices.ContainsFunc(used, func(use []string) bool { return natsserver.SubjectsCollide(use[1], allowed[1]) }) {
			return fmt.Errorf("nothing used %s", allowed[1])
		}
	}
	return nil
}
