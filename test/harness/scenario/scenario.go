// Package scenario is the harness as tests use it: each call fails the test with a message
// that says what was seen instead.
//
// A test starts with [Shared], or with [Private] if it stops a server or counts everything
// one does. Both run it in parallel. The package's TestMain calls [Main].
package scenario

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
)

// Timeout bounds every wait. It is far above what anything takes, so a busy machine fails no test.
const Timeout = time.Minute

// SweepInterval is that of every scenario's server, unless its Args say otherwise.
const SweepInterval = time.Second

// Tests mostly wait, so more run at once than there are cores. Control planes are costly, though.
const parallelTests, parallelPrivateStacks = "8", 3

var (
	privateSlots = make(chan struct{}, parallelPrivateStacks)
	lastID       atomic.Int64

	sharedStack *harness.Stack
	startShared = sync.OnceValue(func() (err error) {
		sharedStack, err = startStack(context.Background(), harness.StackOptions{})
		return err
	})
)

// Main runs a package's tests, and then closes the shared stack if one of them started it.
func Main(m *testing.M) {
	testing.Init()
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		panic(err)
	}
	code := m.Run()
	if sharedStack != nil {
		if err := sharedStack.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Scenario is one test's view of a stack. Its Components select only its own namespaces.
type Scenario struct {
	*harness.Stack

	T *testing.T
	// ID ends every name that the scenario makes.
	ID string

	components *sync.Map
}

// Shared runs the test on the stack that all ordinary tests share.
func Shared(t *testing.T) *Scenario {
	t.Helper()
	t.Parallel()
	if err := startShared(); err != nil {
		t.Fatal(err)
	}
	s := newScenario(t, sharedStack)
	t.Cleanup(s.tidy)
	t.Cleanup(func() { s.report(s.ID) })
	return s
}

// Private runs the test on a stack of its own, which costs a few seconds of CPU.
func Private(t *testing.T, options harness.StackOptions) *Scenario {
	t.Helper()
	t.Parallel()
	privateSlots <- struct{}{}
	t.Cleanup(func() { <-privateSlots })
	stack, err := startStack(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	s := newScenario(t, stack)
	t.Cleanup(func() { s.Must(stack.Close()) })
	t.Cleanup(func() { s.report("") })
	return s
}

func startStack(ctx context.Context, options harness.StackOptions) (*harness.Stack, error) {
	options.Server.Args = append([]string{"--sweep-interval=" + SweepInterval.String()}, options.Server.Args...)
	return harness.StartStack(ctx, options)
}

func newScenario(t *testing.T, stack *harness.Stack) *Scenario {
	return &Scenario{Stack: stack, T: t, ID: fmt.Sprintf("t%03d", lastID.Add(1)), components: &sync.Map{}}
}

// Run runs a subtest on the same scenario.
func (s *Scenario) Run(name string, test func(*Scenario)) {
	s.T.Helper()
	s.T.Run(name, func(t *testing.T) {
		sub := *s
		sub.T = t
		test(&sub)
	})
}

// Context ends with the test.
func (s *Scenario) Context() context.Context { return s.T.Context() }

// Name makes a cluster-wide name that no other scenario has.
func (s *Scenario) Name(base string) string { return base + "-" + s.ID }

// Must fails the test on an error.
func (s *Scenario) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Eventually waits until check returns nil.
func (s *Scenario) Eventually(what string, check func() error) {
	s.T.Helper()
	if err := harness.Poll(s.Context(), Timeout, func(context.Context) error { return check() }); err != nil {
		s.T.Fatalf("waiting for %s: %v", what, err)
	}
}

// Consistently wants check to return nil for long enough that the server sweeps twice.
func (s *Scenario) Consistently(what string, check func() error) {
	s.T.Helper()
	if err := harness.Hold(s.Context(), SweepInterval*5/2, func(context.Context) error { return check() }); err != nil {
		s.T.Fatalf("expected %s: %v", what, err)
	}
}

// report shows, after a failure, the end of the server's log lines that contain the text.
func (s *Scenario) report(text string) {
	if !s.T.Failed() {
		return
	}
	var lines []string
	for line := range strings.Lines(s.Server.Output()) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	s.T.Logf("nsonboard's log ends:\n%s", strings.Join(lines[max(0, len(lines)-20):], ""))
}
