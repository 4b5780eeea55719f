package install

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestATeamDividesItsBudgetAsTheManualSays(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	_, page, _ := strings.Cut(read(t, "docs", "budgets.md"), "## Self-service")
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(page, -1)
	values, setUp, create, transcript, makeRoom := blocks[0][1], blocks[1][1], blocks[2][1], blocks[3][1], blocks[4][1]
	applyRights(s, values)
	// Beside the chart's rights it has only those to install its admission.
	s.Grant(serverAccount, `[{apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io, nsonboard.dev], resources: ['*'], verbs: ['*']}, {apiGroups: [""], resources: [namespaces], verbs: [create]}]`)
	account, err := s.ControlPlane.User(serverAccount)
	s.Must(err)
	serve(s, harness.ServerOptions{As: account, Args: admissionFlags(t, values)})
	shell := func(lines string) (string, error) {
		result, err := s.Shell(s.Context(), "set -e\n"+lines)
		return result.Stdout, err
	}
	asMember := func(lines string) error {
		_, err := shell(strings.ReplaceAll(lines, "kubectl", "kubectl --as=member --as-group=web"))
		return err
	}
	_, err = shell(setUp)
	s.Must(err)
	s.WaitField(scenario.Component("members"), ".status.observedGeneration", "1")
	s.WaitField(scenario.Component("budget"), ".status.observedGeneration", "1")

	s.Must(asMember(create))
	s.Eventually("the transcript", func() error {
		status, err := shell("nsonboard status")
		return errors.Join(err, scenario.Contains(status, strings.Split(strings.TrimPrefix(transcript, "$ nsonboard status\n"), "…\n")...))
	})
	s.Eventually("the member's right", func() error { return asMember(makeRoom) })
	s.WaitPhase("blog", harness.Active)

	s.Refused(asMember("kubectl label namespace shop example.com/team=other --overwrite"), "parameters/team")
	s.Refused(asMember("kubectl delete resourcequota quota -n shop"), "forbidden")
	s.Refused(asMember("kubectl label namespace platform a=b"), "forbidden")
	s.Must(asMember("kubectl create namespace no-team"))
	if gate := s.WaitPhase("no-team", harness.Failed).Labels[harness.GateLabel]; gate != "closed" {
		t.Errorf("a namespace with no team has the gate %q", gate)
	}
}
