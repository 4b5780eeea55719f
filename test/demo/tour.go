package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
)

// step is one part of the tour. Its commands are run just as they are printed.
type step struct {
	heading  string
	before   func(context.Context) error
	commands []command
}

// command is a shell line. With until, it is repeated until its output matches that pattern.
type command struct{ line, until string }

const (
	showPhases = "kubectl get namespaces -l nsonboard.dev/enabled -L nsonboard.dev/phase"
	showParts  = `kubectl get namespace team-b -o jsonpath='{range .status.conditions[*]}{.type}={.status} {.message}{"\n"}{end}'`
	denial     = "no new service accounts during the audit"
)

func steps(stack *harness.Stack) []step {
	var allow func(context.Context) error
	deny := func(ctx context.Context) (err error) {
		if _, err := stack.Admin.Kubectl(ctx, "create", "namespace", "team-b"); err != nil {
			return err
		}
		fetcher, err := harness.ParseYAML("apiVersion: v1\nkind: ServiceAccount\nmetadata: {namespace: team-b, name: fetcher}")
		if err != nil {
			return err
		}
		allow, err = stack.Admin.Deny(ctx, fetcher[0], denial)
		return err
	}
	return []step{{
		heading: "Declare what every namespace needs",
		commands: []command{
			{line: "kubectl apply -f docs/examples/standard.yaml"},
			{line: "kubectl wait --for=condition=Ready components --all"},
		},
	}, {
		heading: "Onboard a namespace",
		commands: []command{
			{line: "kubectl create namespace team-a"},
			{line: "kubectl label namespace team-a nsonboard.dev/enabled=true"},
			{line: "kubectl wait --for=condition=Onboarded namespace/team-a"},
			{line: "kubectl get serviceaccounts,rolebindings,networkpolicies,limitranges -n team-a -l nsonboard.dev/component -o name"},
		},
	}, {
		heading: "In team-b an admission policy refuses one ServiceAccount. That part fails and says why; the others are Active",
		before:  deny,
		commands: []command{
			{line: "kubectl label namespace team-b nsonboard.dev/enabled=true"},
			{line: showPhases, until: harness.Failed},
			{line: showParts, until: denial},
		},
	}, {
		heading: "JetStream redelivers it with a growing delay. The NATS CLI shows where, how often and why",
		commands: []command{
			{line: "nats stream get NSONBOARD_FAILURES --last-for nsonboard.failure.executor.team-b", until: `"attempt": [3-9]`},
			{line: "nats consumer report NSONBOARD"},
		},
	}, {
		heading: "The policy is lifted. Nobody restarts anything, and the namespace heals",
		before:  func(ctx context.Context) error { return allow(ctx) },
		commands: []command{
			{line: "kubectl wait --for=condition=Onboarded namespace/team-b --timeout=1m"},
			{line: showPhases},
			{line: "kubectl events -n team-b", until: "PartRecovered"},
			{line: "kubectl get components", until: `executor +True +2`},
		},
	}}
}

func tour(ctx context.Context, stack *harness.Stack, out console) error {
	for _, step := range steps(stack) {
		out.heading(step.heading)
		if step.before != nil {
			if err := step.before(ctx); err != nil {
				return err
			}
		}
		for _, command := range step.commands {
			out.command(command.line)
			output, err := command.run(ctx, stack)
			if err != nil {
				return err
			}
			fmt.Println(strings.TrimSpace(output))
		}
	}
	return nil
}

func (c command) run(ctx context.Context, stack *harness.Stack) (output string, err error) {
	until := regexp.MustCompile(c.until)
	err = harness.Poll(ctx, 90*time.Second, func(ctx context.Context) error {
		result, err := stack.Shell(ctx, c.line)
		output = result.Stdout
		switch {
		case err != nil && c.until == "":
			return harness.Permanent(err)
		case err == nil && !until.MatchString(output):
			return fmt.Errorf("%s did not print %s:\n%s", c.line, c.until, output)
		default:
			return err
		}
	})
	return output, err
}
