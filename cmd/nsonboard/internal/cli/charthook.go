package cli

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/charthook"
)

// chartHookTimeout is under Helm's five minutes, so that Helm can show why a job gave up.
const chartHookTimeout = 4 * time.Minute

func newChartHookCommand() *cobra.Command {
	job := func(use, short string, run func(context.Context, charthook.Hook, string) error) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Args: cobra.ExactArgs(1),
			RunE: func(cmd *cobra.Command, args []string) error {
				hook, err := charthook.New(cmd.OutOrStdout())
				if err != nil {
					return err
				}
				ctx, cancel := context.WithTimeout(cmd.Context(), chartHookTimeout)
				defer cancel()
				return run(ctx, hook, args[0])
			},
		}
	}
	cmd := &cobra.Command{Use: "chart-hook", Short: "Run a job of the Helm chart", Hidden: true}
	cmd.AddCommand(
		job("apply FILE", "Apply a map from Components' names to their specs", func(ctx context.Context, hook charthook.Hook, file string) error {
			specs, err := os.ReadFile(file)
			if err != nil {
				return err
			}
			return hook.Apply(ctx, specs)
		}),
		job("release NAMESPACE", "Take the finalizer off the Components once the server is gone", func(ctx context.Context, hook charthook.Hook, namespace string) error {
			return hook.Release(ctx, namespace)
		}))
	return cmd
}
