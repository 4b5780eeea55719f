package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/plan"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

type planCommand struct {
	connection *connection
	sources    *manifests.Sources
	output     *output
	standIns   *standIns
	onboard    *selection
	namespace  *string
	base       []string
	deletions  []string
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan -f FILE...", Short: "Show what applying some files would do to the namespaces", GroupID: operating, Args: noBareFiles,
		Long: `Show what would be created, changed, recreated and deleted, and in how many namespaces, if some files were applied:
Components, Namespaces, looked-up objects and copies' sources. It runs the server's own code with dry runs, or with
--base compares with other files and needs no cluster. It changes nothing and calls no hook. A Secret's values are hidden.

Exit codes, as kubectl diff: 0 no change; 1 changes; 2 error, or something would be refused or newly fail.`,
		Example: `  nsonboard plan -f components/
  kustomize build . | nsonboard plan -f - -o json
  nsonboard plan --delete registry

  # For a pull request
  nsonboard plan -R --base main/clusters/prod -f clusters/prod

  # Before nsonboard is installed
  nsonboard plan -f components/ --onboard env=dev`,
	}
	p := &planCommand{
		connection: connectionFlags(cmd), sources: fileFlags(cmd), output: outputFlag(cmd, "wide", "json", "yaml"),
		standIns: standInFlags(cmd), onboard: onboardFlag(cmd), namespace: serverNamespaceFlag(cmd),
	}
	cmd.Flags().StringSliceVar(&p.base, "base", nil, "file or folder to compare with, in place of the cluster")
	cmd.Flags().StringSliceVar(&p.deletions, "delete", nil, "plan the deletion of these Components")
	completeFlag(cmd, "delete", p.connection.completeComponents())
	cmd.MarkFlagsMutuallyExclusive("base", "delete")
	cmd.MarkFlagsMutuallyExclusive("base", "onboard")
	cmd.RunE = p.run
	return cmd
}

func (p *planCommand) run(cmd *cobra.Command, _ []string) error {
	if len(p.sources.Paths)+len(p.deletions) == 0 && (p.standIns.at.IsZero() || len(p.base) > 0) {
		return errors.New("say what to plan with -f or --delete")
	}
	files, err := readObjects(cmd, *p.sources)
	if err != nil {
		return err
	}
	against := p.againstCluster
	if len(p.base) > 0 {
		against = p.againstBase
	}
	result, err := against(cmd, files)
	if err != nil {
		return err
	}
	tellPassedOver(cmd, result.PassedOver)
	for _, warning := range result.Warnings {
		cmd.PrintErrln("Warning:", screen.Plain(warning))
	}
	if err = p.output.print(cmd, result, func(out *screen.Screen) { result.Write(out, p.output.wide()) }); err == nil && result.Fails() {
		return errors.New("something in this plan would fail")
	}
	return found(err, result.Differs())
}

func (p *planCommand) againstCluster(cmd *cobra.Command, files *manifests.Set) (*plan.Plan, error) {
	if len(p.standIns.hookOutputs)+len(p.standIns.clusterScoped) > 0 {
		return nil, errors.New("--hook-output and --cluster-scoped are for --base: the cluster knows both")
	}
	c, err := p.connection.connect()
	if err != nil {
		return nil, err
	}
	return plan.Make(cmd.Context(), c, files, plan.Options{Deletions: p.deletions, Onboard: p.onboard.Selector, ServerNamespace: *p.namespace, At: p.standIns.at})
}

func (p *planCommand) againstBase(cmd *cobra.Command, files *manifests.Set) (*plan.Plan, error) {
	options, err := p.standIns.options()
	if err != nil {
		return nil, err
	}
	base, err := readObjects(cmd, manifests.Sources{Paths: p.base, Recursive: p.sources.Recursive, MayBeEmpty: true})
	switch {
	case err != nil:
		return nil, err
	case len(base.Components)+len(files.Components) == 0:
		return nil, errors.New("there is no Component in either set of files; -R reads the folders within a folder")
	case len(base.Namespaces)+len(files.Namespaces) == 0:
		cmd.PrintErrln("There is no Namespace in the files to plan for.")
	}
	return plan.Compare(cmd.Context(), base, files, options)
}
