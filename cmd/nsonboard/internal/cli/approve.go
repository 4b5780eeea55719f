package cli

import (
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func newApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve COMPONENT", Short: "Let the removals go on that the guard has stopped", GroupID: operating, Args: cobra.ExactArgs(1),
		Long: `Let a Component's objects be removed from more namespaces than the removal guard allows.
It sets the annotation ` + v1alpha1.AnnotationApproveRemovals + ` to the time now. That covers the removals that wait, or
if none does, the next change within ten minutes. The server takes it off once it is used.

Exit codes: 0 approved; 2 error.`,
		Example: `  # After nsonboard status has told of held removals
  nsonboard approve registry

  # Ahead of a deletion
  nsonboard approve registry && kubectl delete component registry`,
	}
	connection := connectionFlags(cmd)
	cmd.ValidArgsFunction = connection.completeComponents()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connection.connect()
		if err != nil {
			return err
		}
		component := &v1alpha1.Component{ObjectMeta: metav1.ObjectMeta{Name: args[0]}}
		if err := c.Annotate(cmd.Context(), component, v1alpha1.AnnotationApproveRemovals, time.Now().UTC().Format(time.RFC3339)); err != nil {
			return err
		}
		out := screen.New(cmd.OutOrStdout())
		if meta.IsStatusConditionTrue(component.Status.Conditions, v1alpha1.ConditionRemovalsHeld) {
			out.Line("component/%s approved: the removals that were held go on", component.Name)
		} else {
			out.Line("component/%s approved: no removal waits, so this covers the next change within ten minutes", component.Name)
		}
		return out.Flush()
	}
	return cmd
}
