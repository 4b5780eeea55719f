package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/audit"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit [NAMESPACE...] [-f FILE...]", Short: "Check that the namespaces have what the Components say, and nothing left over", GroupID: operating,
		Args: cobra.MatchAll(namesOrSelector, onlyNames),
		Long: `Compare the objects in the cluster with its Components, or with those in some files. It trusts no condition,
needs only get and list, and works where nsonboard is not installed. A Secret's values are hidden.

Exit codes: 0 all is in place; 1 findings; 2 error.`,
		Example: `  nsonboard audit
  nsonboard audit team-a team-b --unmanaged rolebindings,networkpolicies
  nsonboard audit -l env=prod -o json

  # Before nsonboard is installed
  nsonboard audit -f components.yaml --onboard env=dev`,
	}
	connection, sources, output, namespace := connectionFlags(cmd), fileFlags(cmd), outputFlag(cmd, "wide", "json", "yaml"), serverNamespaceFlag(cmd)
	selection, onboard := selectorFlag(cmd), onboardFlag(cmd)
	unmanaged := cmd.Flags().StringSlice("unmanaged", nil, "also report each object of these `kinds` that no Component renders")
	completeFlag(cmd, "unmanaged", cobra.NoFileCompletions)
	cmd.ValidArgsFunction = connection.completeNamespaces()
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		files, err := readFiles(cmd, *sources, false)
		if err != nil {
			return err
		}
		c, err := connection.connect()
		if err != nil {
			return err
		}
		report, err := audit.Make(cmd.Context(), c, files, audit.Options{
			Selector: selection.Selector, Onboard: onboard.Selector, ServerNamespace: *namespace, Names: names, Unmanaged: *unmanaged,
		})
		if err != nil {
			return err
		}
		return found(output.print(cmd, report, func(out *screen.Screen) { report.Write(out, output.wide()) }), len(report.Findings) > 0)
	}
	return cmd
}

func onlyNames(_ *cobra.Command, args []string) error {
	for _, arg := range args {
		if len(validation.IsDNS1123Label(arg)) > 0 {
			return fmt.Errorf("%q is no namespace's name; for a file, put -f before it", arg)
		}
	}
	return nil
}
