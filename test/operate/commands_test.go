package operate

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestRetry(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("v1")+"parameters: [{name: size, label: size}]")
	other := s.Component("other", "resources:\n"+account("other", ""))
	names := append(teams(s, 2), s.Namespace("sized", labels.Set{"size": "small"}))
	waitAll(s, names[:2], config, harness.Failed)
	waitAll(s, names, other, harness.Active)
	s.WaitPhase(names[2], harness.Active)
	stream, err := s.JetStream().Stream(s.Context(), harness.WorkStream)
	s.Must(err)
	// A back-off only redelivers the message. A new one shows a run that has not waited for it.
	retried := func(name string) error {
		subjects, err := harness.Subjects(s.Context(), s.JetStream(), harness.WorkStream, "*.*."+config+"."+name)
		if err != nil || len(subjects) != 1 {
			return fmt.Errorf("the subjects are %q: %w", subjects, err)
		}
		message, err := stream.GetLastMsgForSubject(s.Context(), subjects[0])
		if err != nil {
			return err
		}
		return scenario.Contains(string(message.Data), `"retry"`)
	}
	if retried(names[0]) == nil {
		t.Fatal("it was retried unasked")
	}

	golden(t, "retry/named", nsonboard(s, "retry", names[0]))
	s.Eventually("a new message", func() error { return retried(names[0]) })
	s.WaitField(scenario.Namespace(names[0]), `.metadata.annotations.nsonboard\.dev/retry`, "")

	golden(t, "retry/failed", nsonboard(s, "retry", "--failed", "--component", config))
	s.Eventually("a new message", func() error { return retried(names[1]) })
	exits(t, nsonboard(s, "retry", "--failed", names[2]), 0, "nothing to retry")
	exits(t, nsonboard(s, "retry", ours(s), "-c", other), 0, names[2]+": retrying "+other)
	exits(t, nsonboard(s, "retry", names[0], "nowhere"), 2, `"nowhere" not found`)
	exits(t, nsonboard(s, "retry", names[0], "-c", "typo"), 2, "no part of Component typo")
	exits(t, nsonboard(s, "retry", "--failed", "-c", "typo"), 2, `"typo" not found`)
}

func TestApprove(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 11)
	narrow(s, config, "typo")
	waitHeld(s, config, names)
	waitCondition(s, config, "RemovalsHeld", "11 wait")
	golden(t, "status/held", nsonboard(s, "status", ours(s)))

	golden(t, "approve/held", nsonboard(s, "approve", config))

	waitEmptied(s, names...)
	waitCondition(s, config, "RemovalsHeld", "WithinLimit")
	golden(t, "approve/ahead", nsonboard(s, "approve", config))
	exits(t, nsonboard(s, "approve", "typo"), 2, `"typo" not found`)
}

func TestCompletion(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 1)
	for want, args := range map[string][]string{
		names[0]: {"status", "team"}, config: {"approve", ""}, "local": {"doctor", "--context", ""}, "wide": {"plan", "-o", ""},
	} {
		exits(t, nsonboard(s, append([]string{"__complete"}, args...)...), 0, want+"\n")
	}
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		exits(t, nsonboard(s, "completion", shell), 0, "__complete")
	}
}

func TestUsage(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"status", "retry", "render", "plan", "approve", "doctor"} {
		exits(t, run(t, harness.Command{Args: []string{command, "--help"}}), 0, "Examples:\n", "Exit codes")
	}
	for want, args := range map[string][]string{
		"it takes wide, json, yaml":         {"status", "-o", "xml"},
		"--selector":                        {"status", "-l", "a in"},
		"names or -l, not both":             {"status", "team", "-l", "a"},
		"namespaces, -l or --failed":        {"retry"},
		"unknown command":                   {"paln"},
		"with -f or --delete":               {"plan"},
		"b.yaml: put -f before each file":   {"render", "-f", "a.yaml", "b.yaml"},
		"HOOK.KEY=VALUE":                    {"render", "-f", "a.yaml", "--hook-output", "vault"},
		"nowhere.yaml: no such file":        {"render", "-f", "nowhere.yaml"},
		"the kubeconfig (see --kubeconfig)": {"doctor", "--kubeconfig", "nowhere"},
	} {
		exits(t, run(t, harness.Command{Args: args}), 2, want)
	}
}
