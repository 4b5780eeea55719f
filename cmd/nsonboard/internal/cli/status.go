package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/overview"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

// failureGrace lets a passing failure heal, and the namespaces say why a rollout has halted.
const failureGrace = 2 * time.Second

// serverPatience is how long --wait waits for a sign of the server. It outlasts a change of leader.
const serverPatience = 20 * time.Second

const serverDown = "The server is down, so this is only what it last wrote. `nsonboard doctor` says more."

type statusCommand struct {
	*cobra.Command
	connection  *connection
	output      *output
	selection   *selection
	watch, wait bool
	timeout     time.Duration
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status [NAMESPACE]", Short: "Show how the namespaces stand, failures first", GroupID: operating, Args: cobra.MatchAll(cobra.MaximumNArgs(1), namesOrSelector),
		Long: `Show how the namespaces and Components stand, with failures first and grouped by cause.
With a namespace, show each of its parts, since when, why, and its objects.

Exit codes: 0 shown; 1 with --wait, something has failed, needs attention or is not done,
the server is down, or none of the chosen namespaces is Active; 2 error.`,
		Example: `  nsonboard status
  nsonboard status team-a
  nsonboard status -l env=prod -o json

  # A progress bar, until Ctrl-C
  nsonboard status --watch

  # In a pipeline, after kubectl apply
  nsonboard status --wait --timeout 10m`,
	}
	s := &statusCommand{Command: cmd, connection: connectionFlags(cmd), output: outputFlag(cmd, "wide", "json", "yaml"), selection: selectorFlag(cmd)}
	cmd.Flags().BoolVarP(&s.watch, "watch", "w", false, "show a progress bar until interrupted, and then the status")
	cmd.Flags().BoolVar(&s.wait, "wait", false, "as --watch, but end once no work is under way")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 0, "end --watch or --wait after this long (default: never)")
	cmd.RunE, cmd.ValidArgsFunction = s.run, s.connection.completeNamespaces()
	return cmd
}

func (s *statusCommand) run(cmd *cobra.Command, args []string) error {
	c, err := s.connection.connect()
	if err != nil {
		return err
	}
	// After an interrupt, the status is still to be read.
	ctx, selector := context.WithoutCancel(cmd.Context()), s.selection.Selector
	if len(args) > 0 {
		selector = labels.SelectorFromValidatedSet(labels.Set{corev1.LabelMetadataName: args[0]})
	}
	began, liveness := time.Now(), cluster.Alive
	if s.wait {
		if liveness, err = c.AwaitServer(cmd.Context(), s.patience()); err != nil {
			return err
		}
	} else if glimpse, err := c.GlanceAtServer(cmd.Context()); err != nil {
		return err
	} else if glimpse == cluster.Down {
		defer s.PrintErrln(serverDown)
	}
	// The bar is on standard error, so that standard output holds the result alone.
	bar := screen.New(s.ErrOrStderr())
	var all *overview.Overview
	switch {
	case (s.watch || s.wait) && liveness != cluster.Down:
		all, err = overview.Watch(cmd.Context(), c, selector, bar, s.wait, s.enough(began))
	case len(args) == 0 || s.wait:
		all, err = overview.Read(cmd.Context(), c, selector)
	default:
		ctx = cmd.Context()
	}
	if len(args) > 0 && apierrors.IsForbidden(err) && liveness != cluster.Down {
		all, err = overview.Poll(cmd.Context(), c, args[0], bar, s.enough(began))
	}
	if err != nil {
		return err
	}
	if len(args) > 0 {
		err = s.describe(ctx, c, args[0])
	} else if err = all.AddBudgets(ctx, c); err == nil {
		err = s.output.print(cmd, all, func(out *screen.Screen) { all.Write(out, s.output.wide()) })
	}
	if err != nil || !s.wait {
		return err
	}
	return s.judge(all, liveness, !selector.Empty())
}

// judge gives --wait its exit code. Chosen means that not all namespaces were asked for.
func (s *statusCommand) judge(all *overview.Overview, liveness cluster.Liveness, chosen bool) error {
	var objection string
	switch {
	case liveness == cluster.Down:
		objection = serverDown
	case chosen && len(all.Namespaces) == 0: // a mistyped selector must not pass for a finished rollout
		objection = "There was nothing to wait for: -l matches no namespace that has opted in."
	case !all.Settled():
		objection = "The wait was cut short: work is still under way."
	case liveness == cluster.Unknown:
		s.PrintErrln("Whether the server runs cannot be told from here.")
	}
	if len(all.Unchecked) > 0 {
		s.PrintErrln("You may not list the inputs or objects of " + strings.Join(all.Unchecked, ", ") + ", so the wait went by what the server has seen.")
	}
	if objection != "" {
		s.PrintErrln(objection)
	}
	return found(nil, objection != "" || !all.Healthy() || (chosen && all.Summary.Active == 0))
}

// patience leaves time for one renewal of the Lease, however short the timeout.
func (s *statusCommand) patience() time.Duration {
	return min(max(cmp.Or(s.timeout, serverPatience), 5*time.Second), serverPatience)
}

// enough returns the test of whether a watch or a wait is over.
func (s *statusCommand) enough(began time.Time) func(*overview.Overview) bool {
	moved, done := time.Now(), 0
	return func(f *overview.Overview) bool {
		// Not the context's deadline, which could cut the first read short and leave no status to show.
		if s.timeout > 0 && time.Since(began) > s.timeout {
			return true
		}
		if !s.wait || !f.Settled() {
			moved = time.Now()
			return false
		}
		// The last wave of a rollout that is stuck may still be landing, which shows in no other way.
		if now := f.UpToDate(); now != done {
			moved, done = time.Now(), now
		}
		return f.Healthy() || time.Since(moved) > failureGrace
	}
}

func (s *statusCommand) describe(ctx context.Context, c *cluster.Cluster, namespace string) error {
	detail, err := overview.Describe(ctx, c, namespace)
	if err != nil {
		return err
	}
	return s.output.print(s.Command, detail, detail.Write)
}
