package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Command is a program to run.
type Command struct {
	Path  string
	Args  []string
	Env   []string // added to the caller's, less its settings for nsonboard, NATS and Kubernetes
	Dir   string
	Stdin string
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int // -1 if it did not start, or a signal ended it
}

// Run waits for the command. An exit code other than 0 is an error that quotes the output;
// the Result is filled either way.
func (c Command) Run(ctx context.Context) (Result, error) {
	var stdout, stderr strings.Builder
	cmd := c.prepare(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: cmd.ProcessState.ExitCode()}
	if err != nil {
		return result, fmt.Errorf("%s: %w\n%s%s", c, err, result.Stdout, result.Stderr)
	}
	return result, nil
}

// String is the command as a person would type it, quoting aside.
func (c Command) String() string {
	return strings.Join(append([]string{filepath.Base(c.Path)}, c.Args...), " ")
}

func (c Command) prepare(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir = c.Dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), pointsElsewhere), c.Env...)
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	cmd.SysProcAttr = childAttributes()
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// pointsElsewhere spots the variables that could aim a child at the developer's own servers.
func pointsElsewhere(variable string) bool {
	return slices.ContainsFunc([]string{"NSONBOARD_", "NATS_", "ETCD_", "KUBECONFIG=", "KUBERNETES_SERVICE_"},
		func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}

func runTool(ctx context.Context, name string, env, args []string) (Result, error) {
	path, err := Tool(name)
	if err != nil {
		return Result{ExitCode: -1}, err
	}
	return Command{Path: path, Args: args, Env: env}.Run(ctx)
}
