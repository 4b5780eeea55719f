package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/explain"
	"github.com/nsonboard/nsonboard/internal/summary"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "explain [NAMESPACE]", Short: "Show which labels and annotations Components read, and which are for a namespace", GroupID: operating, Args: cobra.MaximumNArgs(1),
		Long: `Show the labels and annotations that Components read, with their descriptions and allowed values.
With a namespace, also show its values, and why each Component is or is not for it.
It needs no right to read Components: the chart's role nsonboard-explain is enough.

Exit codes: 0 shown; 2 error.`,
		Example: `  nsonboard explain
  nsonboard explain team-a -o json`,
	}
	connection, output, namespace := connectionFlags(cmd), outputFlag(cmd, "json", "yaml"), serverNamespaceFlag(cmd)
	cmd.ValidArgsFunction = connection.completeNamespaces()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connection.connect()
		if err != nil {
			return err
		}
		all, err := c.Summary(cmd.Context(), *namespace)
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return fmt.Errorf("%w; this takes the role %s, and -n if the server runs in another namespace", err, summary.Name)
		}
		var ns *corev1.Namespace
		if err == nil && len(args) > 0 {
			ns, err = c.Kube.CoreV1().Namespaces().Get(cmd.Context(), args[0], metav1.GetOptions{})
		}
		if err != nil {
			return err
		}
		explanation, err := explain.Make(all, ns)
		if err != nil {
			return err
		}
		return output.print(cmd, explanation, explanation.Write)
	}
	return cmd
}
