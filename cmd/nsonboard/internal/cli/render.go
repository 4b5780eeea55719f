package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/offline"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
)

type renderCommand struct {
	sources *manifests.Sources
	output  *output
	*standIns
}

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "render -f FILE...", Short: "Print the objects that Components give Namespaces, with no cluster", GroupID: operating, Args: noBareFiles,
		Long: `Print the objects that the Components in some files give the Namespaces in them, by the server's own code
and with no cluster. With no Namespace it only checks the Components. A Secret's values are hidden.

Exit codes: 0 rendered; 2 a fault, told as FILE:LINE: FIELD: CAUSE.`,
		Example: `  nsonboard render -f components/ -f namespaces/

  # As a check in CI
  nsonboard render -R -f clusters/prod > /dev/null

  # A draft against real namespaces
  kubectl get namespaces -o yaml | nsonboard render -f draft.yaml -f -`,
	}
	r := &renderCommand{sources: fileFlags(cmd), output: outputFlag(cmd, "yaml", "json"), standIns: standInFlags(cmd)}
	cmd.RunE = r.run
	return cmd
}

// noBareFiles catches `-f *.yaml`, which the shell spreads out.
func noBareFiles(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s: put -f before each file, or give -f their folder", args[0])
	}
	return nil
}

func (r *renderCommand) run(cmd *cobra.Command, _ []string) error {
	if len(r.sources.Paths) == 0 {
		return errors.New("say what to render with -f")
	}
	options, err := r.options()
	if err != nil {
		return err
	}
	files, err := readFiles(cmd, *r.sources, true)
	if err != nil {
		return err
	}
	names := map[string]bool{}
	for _, c := range files.Components {
		names[c.Name] = true
	}
	for _, c := range files.Components {
		if missing := nsmeta.MissingDependencies(&c.Spec, names); missing != nil {
			cmd.PrintErrln(screen.Plain(c.Origin.Errorf("spec.dependsOn", "Warning: %v in the files", missing).Error()))
		}
		for _, warning := range c.Warnings() {
			cmd.PrintErrln(screen.Plain(c.Origin.Errorf(warning.Field.String(), "Warning: %s", warning).Error()))
		}
	}
	result, err := offline.Render(files, options)
	if err = errors.Join(files.CheckAmong(nil), err); err != nil {
		return fileError{err}
	}
	if len(files.Namespaces) == 0 {
		cmd.PrintErrf("Checked %s. There is no Namespace to render for.\n", screen.Count(len(files.Components), "Component"))
	}
	if len(result.NotEnabled) > 0 {
		cmd.PrintErrln("Not opted in, and so given nothing:", screen.Names(result.NotEnabled, false))
	}
	if len(result.NotSelected) > 0 {
		cmd.PrintErrln("Selected by no Component, and so given nothing:", screen.Names(result.NotSelected, false))
	}
	out := screen.New(cmd.OutOrStdout())
	return cmp.Or(result.Write(out, r.output.format), out.Flush())
}
