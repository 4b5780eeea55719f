package cli

import (
	"github.com/spf13/cobra"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/doctor"
)

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the installation, and say how to fix it", GroupID: operating, Args: cobra.NoArgs,
		Long: `Check the CRD, the webhooks' registration and reachability, their certificate, the server and its version,
NATS and the consumers, and each Component's rights. Each failure comes with its fix. It changes nothing.

Exit codes: 0 no check failed; 1 one did; 2 error.`,
		Example: `  nsonboard doctor
  nsonboard doctor --context prod -o json`,
	}
	connection, output, namespace := connectionFlags(cmd), outputFlag(cmd, "json", "yaml"), serverNamespaceFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := connection.connect()
		if err != nil {
			return err
		}
		report, err := doctor.Examine(cmd.Context(), c, *namespace)
		if err != nil {
			return err
		}
		return found(output.print(cmd, report, report.Write), report.Failed())
	}
	return cmd
}
