package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/plan"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan -f FILE...", Short: "Show what applying Components would do to the cluster", GroupID: operating, Args: noBareFiles,
		Long: `Show what would be created, changed, recreated and deleted, and in how many namespaces, if the Components in
some files were applied. It runs the server's own code with dry runs: it changes nothing and calls no hook.
A Secret's values are hidden.

Exit codes, as kubectl diff: 0 no change; 1 changes; 2 error, or something would be refused or newly fail.`,
		Example: `  nsonboard plan -f components/
  kustomize build . | nsonboard plan -f - -o json
  nsonboard plan --delete registry

  # Before nsonboard is installed
  nsonboard plan -f components/ --onboard env=dev`,
	}
	connection, sources, output, namespace := connectionFlags(cmd), fileFlags(cmd), outputFlag(cmd, "wide", "json", "yaml"), serverNamespaceFlag(cmd)
	deletions := cmd.Flags().StringSlice("delete", nil, "plan the deletion of these Components")
	onboard := onboardFlag(cmd)
	completeFlag(cmd, "delete", connection.completeComponents())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if len(sources.Paths)+len(*deletions) == 0 {
			return errors.New("say what to plan with -f or --delete")
		}
		files, err := readFiles(cmd, *sources)
		if err != nil {
			return err
		}
		if len(files.Namespaces) > 0 {
			cmd.PrintErrf("Passed over %s: a plan is for the namespaces as they are in the cluster.\n", screen.Count(len(files.Namespaces), "Namespace"))
		}
		c, err := connection.connect()
		if err != nil {
			return err
		}
		result, err := plan.Make(cmd.Context(), c, files, *deletions, onboard.Selector, *namespace)
		if err != nil {
			return err
		}
		if err = output.print(cmd, result, func(out *screen.Screen) { result.Write(out, output.wide()) }); err == nil && result.Fails() {
			return errors.New("something in this plan would fail")
		}
		return found(err, result.Differs())
	}
	return cmd
}
