package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

type importCommand struct {
	connection    *connection
	sources       *manifests.Sources
	options       importer.Options
	fromNamespace string
}

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import (-f FILE... | --from-namespace NAMESPACE)", GroupID: operating, Args: noBareFiles,
		Short: "Print Components for Kyverno policies, plain manifests or a live namespace",
		Long: `Print Components for the generate rules of Kyverno ClusterPolicies or, with --name, for plain manifests.
It changes nothing, and only --from-namespace needs a cluster. Each difference in behaviour is a comment in the
output and a line on standard error.

Exit codes: 0 all is imported; 1 something is not, and the rest is printed; 2 error.`,
		Example: `  kubectl get clusterpolicies -o yaml | nsonboard import -f - > components.yaml
  helm template ./tenant --namespace shop | nsonboard import -f - --name tenant --namespace shop
  nsonboard import --from-namespace shop --name tenant`,
	}
	c := &importCommand{connection: connectionFlags(cmd), sources: fileFlags(cmd)}
	cmd.Flags().StringVar(&c.options.Name, "name", "", "the Component for plain manifests or a live namespace (default for the latter: the namespace's name)")
	cmd.Flags().StringVarP(&c.options.Namespace, "namespace", "n", "", "the namespace that plain manifests were written for (default: the one that they name)")
	cmd.Flags().StringVar(&c.fromNamespace, "from-namespace", "", "read the objects of this live namespace")
	completeFlag(cmd, "from-namespace", cobra.NoFileCompletions)
	cmd.MarkFlagsMutuallyExclusive("filename", "from-namespace")
	cmd.RunE = c.run
	return cmd
}

func (c *importCommand) run(cmd *cobra.Command, _ []string) error {
	for _, flag := range []string{"name", "namespace", "from-namespace"} {
		value := cmd.Flag(flag).Value.String()
		if problems := validation.IsDNS1123Label(value); value != "" && len(problems) > 0 {
			return fmt.Errorf("--%s: %s", flag, problems[0])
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
	if c.fromNamespace != "" {
		connected, err := c.connection.connect()
		if err != nil {
			return nil, err
		}
		return importer.FromNamespace(cmd.Context(), connected, c.fromNamespace, cmp.Or(c.options.Name, c.fromNamespace))
	}
	if len(c.sources.Paths) == 0 {
		return nil, errors.New("say what to import with -f or --from-namespace")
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
