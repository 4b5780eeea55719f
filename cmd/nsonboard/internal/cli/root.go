// Package cli holds nsonboard's commands, one to a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Run runs a command line, and returns its exit code.
func Run(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:   "nsonboard",
		Short: "Give every labelled namespace what it needs, or say what is missing",
		Long: "nsonboard gives every labelled namespace what its Components declare.\n\n" +
			"Each flag can also be set by a variable: --nats-url by NSONBOARD_NATS_URL, and so on.",
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return readEnvironment(cmd.Flags()) },
	}
	root.AddCommand(newServeCommand(), newVersionCommand())
	root.AddCommand(newChartHookCommand())
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		root.PrintErrln("nsonboard:", err)
		return 1
	}
	return 0
}

// readEnvironment sets each flag that was not given from its variable.
func readEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "NSONBOARD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !flag.Changed {
			if err := flags.Set(flag.Name, value); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", name, err))
			}
		}
	})
	return errors.Join(errs...)
}
