package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/nsonboard/nsonboard/charts"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The module's version is the tag or the commit, which tells a release from a build between two.
			build := "unknown"
			if info, ok := debug.ReadBuildInfo(); ok {
				build = info.Main.Version
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "nsonboard %s, build %s, %s %s/%s\n", charts.Version(), build, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
