package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

type importCommand struct {
	connection    *connection
	sources       *manifests.Sources
	options       importer.Options
	fromNamespace []string
	fromSelector  string
}

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import (-f FILE... | --from-namespace NAMESPACE... | --from-namespaces SELECTOR)", GroupID: operating, Args: noBareFiles,
		Short: "Print Components for Kyverno policies, plain manifests or live namespaces",
		Long: `Print Components for Kyverno's generate rules and their exceptions, an OpenShift project template, plain
manifests or live namespaces. Several namespaces are an estate, in which each keeps what it has. It changes nothing,
and -f needs no cluster. Each difference in behaviour is a comment in the output and a line on standard error.

Exit codes: 0 all is imported; 1 something is not, and the rest is printed; 2 error.`,
		Example: `  kubectl get clusterpolicies,policyexceptions.kyverno.io -A -o yaml | nsonboard import -f - > components.yaml
  helm template ./tenant --namespace shop | nsonboard import -f - --name tenant --namespace shop
  nsonboard import --from-namespace shop --name tenant
  nsonboard import --from-namespaces team > components.yaml`,
	}
	c := &importCommand{connection: connectionFlags(cmd), sources: fileFlags(cmd)}
	cmd.Flags().StringVar(&c.options.Name, "name", "", "the Component's name, or what those of an estate start with (default: a live namespace's, or "+importer.DefaultEstateName+")")
	cmd.Flags().StringVarP(&c.options.Namespace, "namespace", "n", "", "the namespace that plain manifests were written for (default: the one that they name)")
	cmd.Flags().StringSliceVar(&c.fromNamespace, "from-namespace", nil, "read the objects of this live namespace; several are an estate")
	cmd.Flags().StringVar(&c.fromSelector, "from-namespaces", "", "read the live namespaces that match this label selector, as an estate")
	completeFlag(cmd, "from-namespaces", cobra.NoFileCompletions)
	completeFlag(cmd, "from-namespace", cobra.NoFileCompletions)
	cmd.MarkFlagsMutuallyExclusive("filename", "from-namespace", "from-namespaces")
	cmd.RunE = c.run
	return cmd
}

func (c *importCommand) run(cmd *cobra.Command, _ []string) error {
	names := map[string][]string{"name": {c.options.Name}, "namespace": {c.options.Namespace}, "from-namespace": c.fromNamespace}
	for _, flag := range slices.Sorted(maps.Keys(names)) {
		for _, name := range names[flag] {
			if problems := validation.IsDNS1123Label(name); cmd.Flags().Changed(flag) && len(problems) > 0 {
				return fmt.Errorf("--%s: %s", flag, problems[0])
			}
		}
	}
	result, err := c.read(cmd)
	if err != nil {
		return err
	}
	for _, remark := range slices.Concat(result.Remarks, result.Refusals) {
		cmd.PrintErrln(screen.Plain(remark))
	}
	return found(result.Write(cmd.OutOrStdout()), len(result.Refusals) > 0)
}

func (c *importCommand) read(cmd *cobra.Command) (*importer.Result, error) {
	if len(c.fromNamespace) > 0 || cmd.Flags().Changed("from-namespaces") {
		return c.readLive(cmd)
	}
	if len(c.sources.Paths) == 0 {
		return nil, errors.New("say what to import with -f, --from-namespace or --from-namespaces")
	}
	files, err := readObjects(cmd, *c.sources)
	if err != nil {
		return nil, err
	}
	result, err := importer.FromFiles(files, c.options)
	if err != nil {
		return nil, fileError{err}
	}
	return result, nil
}

func (c *importCommand) readLive(cmd *cobra.Command) (*importer.Result, error) {
	selector, err := labels.Parse(c.fromSelector)
	if err != nil {
		return nil, fmt.Errorf("--from-namespaces: %w", err)
	}
	connected, err := c.connection.connect()
	if err != nil {
		return nil, err
	}
	if len(c.fromNamespace) > 0 {
		return importer.FromNamespaces(cmd.Context(), connected, c.fromNamespace, c.options.Name)
	}
	return importer.FromSelector(cmd.Context(), connected, selector, c.options.Name)
}
