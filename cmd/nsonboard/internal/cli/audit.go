package cli

import (
	"github.com/spf13/cobra"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/audit"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit [-f FILE...]", Short: "Check that the namespaces really have what the Components say", GroupID: operating, Args: noBareFiles,
		Long: `Compare the objects in the cluster with its Components, or with those in some files. It trusts no condition,
needs only get and list, and works where nsonboard is not installed. A Secret's values are hidden.

Exit codes: 0 all is in place; 1 findings; 2 error.`,
		Example: `  nsonboard audit
  nsonboard audit -l env=prod -o json

  # Before nsonboard is installed
  nsonboard audit -f components.yaml --onboard env=dev`,
	}
	connection, sources, output, namespace := connectionFlags(cmd), fileFlags(cmd), outputFlag(cmd, "wide", "json", "yaml"), serverNamespaceFlag(cmd)
	selection, onboard := selectorFlag(cmd), onboardFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		files, err := readFiles(cmd, *sources)
		if err != nil {
			return err
		}
		c, err := connection.connect()
		if err != nil {
			return err
		}
		report, err := audit.Make(cmd.Context(), c, files, audit.Options{Selector: selection.Selector, Onboard: onboard.Selector, ServerNamespace: *namespace})
		if err != nil {
			return err
		}
		return found(output.print(cmd, report, func(out *screen.Screen) { report.Write(out, output.wide()) }), len(report.Findings) > 0)
	}
	return cmd
}
