// Package cli holds nsonboard's commands, one to a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nsonboard/nsonboard/charts"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

// operating is the group of the commands that share kubectl diff's exit codes. The others exit with 1 on any error.
const operating = "operating"

// errFound ends a command that has worked, and has printed something that a script should stop for.
var errFound = errors.New("found")

// fileError has a line for each fault, which starts with file:line so that an editor can go there.
type fileError struct{ error }

// Run runs a command line, which starts with the program's name, and returns its exit code.
func Run(ctx context.Context, line []string) int {
	root := &cobra.Command{
		Use:   "nsonboard",
		Short: "Give every labelled namespace what it needs, or say what is missing",
		Long: "nsonboard gives every labelled namespace what its Components declare.\n\n" +
			"Each flag can also be set by a variable: --nats-url by NSONBOARD_NATS_URL, and so on.",
		Version: charts.Version(), SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// A command that reads files changes nothing, and may be far from looking at its context.
			if cmd.Flags().Lookup("filename") != nil {
				signal.Reset(os.Interrupt, syscall.SIGTERM)
			}
			return readEnvironment(cmd.Flags())
		},
	}
	root.AddGroup(&cobra.Group{ID: operating, Title: "Operating Commands:"})
	root.AddCommand(newStatusCommand(), newExplainCommand(), newRetryCommand(), newRenderCommand(), newPlanCommand(), newAuditCommand(), newApproveCommand(), newDoctorCommand())
	root.AddCommand(newImportCommand(), newServeCommand(), newVersionCommand())
	root.AddCommand(newChartHookCommand())
	setArgs(root, line)
	return exitCode(root.ExecuteContextC(ctx))
}

// exitCode prints the error.
func exitCode(cmd *cobra.Command, err error) int {
	switch _, inFiles := errors.AsType[fileError](err); {
	case err == nil:
		return 0
	case errors.Is(err, errFound):
		return 1
	case inFiles:
		for line := range strings.SplitSeq(err.Error(), "\n") {
			cmd.PrintErrln(screen.Plain(line))
		}
	default:
		cmd.PrintErrln("nsonboard:", err)
	}
	if cmd.GroupID == operating || !cmd.HasParent() { // a mistyped plan must not look like changes
		return 2
	}
	return 1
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
