package cli

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// kubectl finds a plugin, and the program that completes its arguments, by these names.
const (
	pluginName    = "kubectl-nsonboard"
	completerName = "kubectl_complete-nsonboard"
)

// setArgs gives root a command line, and lets a link to this program stand for either of kubectl's.
func setArgs(root *cobra.Command, line []string) {
	args := line[1:]
	switch strings.TrimSuffix(filepath.Base(line[0]), ".exe") {
	case completerName:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	case pluginName:
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl nsonboard"}
		root.CompletionOptions.DisableDefaultCmd = true // its script would be for a program named kubectl
		for _, cmd := range root.Commands() {
			cmd.Example = strings.ReplaceAll(cmd.Example, " nsonboard "+cmd.Name(), " kubectl nsonboard "+cmd.Name())
		}
	}
	root.SetArgs(args)
}
