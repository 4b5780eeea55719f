package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nsonboard/nsonboard/charts"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const completionTimeout = 5 * time.Second

// connection holds kubectl's flags.
type connection struct{ *genericclioptions.ConfigFlags }

func connectionFlags(cmd *cobra.Command) *connection {
	c := &connection{genericclioptions.NewConfigFlags(false)}
	c.Namespace, c.CacheDir = nil, nil // -n is the server's namespace, and nothing is cached
	c.AddFlags(cmd.Flags())
	completeFlag(cmd, "context", completeWith(func(context.Context) ([]string, error) {
		config, err := c.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), err
	}))
	return c
}

func (c *connection) connect() (*cluster.Cluster, error) {
	// What the libraries would log also comes back as an error.
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	return cluster.Connect(c.ToRawKubeConfigLoader(), "nsonboard-cli/"+charts.Version())
}

func (c *connection) completeNamespaces() cobra.CompletionFunc {
	return completeWith(func(ctx context.Context) (names []string, err error) {
		connected, err := c.connect()
		if err != nil {
			return nil, err
		}
		namespaces, err := connected.Namespaces(ctx, v1alpha1.LabelPhase)
		for _, ns := range namespaces {
			names = append(names, ns.Name)
		}
		return names, err
	})
}

func (c *connection) completeComponents() cobra.CompletionFunc {
	return completeWith(func(ctx context.Context) (names []string, err error) {
		connected, err := c.connect()
		if err != nil {
			return nil, err
		}
		components, err := connected.Components(ctx)
		for _, component := range components {
			names = append(names, component.Name)
		}
		return names, err
	})
}

func completeWith(list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, given []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		names, err := list(ctx)
		if err != nil {
			cobra.CompErrorln(err.Error())
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) || slices.Contains(given, name) }),
			cobra.ShellCompDirectiveNoFileComp
	}
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // there is no such flag, and every run of the program would show it
	}
}

// output is the value of -o.
type output struct {
	format  string
	formats []string
}

func outputFlag(cmd *cobra.Command, formats ...string) *output {
	o := &output{formats: formats}
	cmd.Flags().VarP(o, "output", "o", "one of "+strings.Join(formats, ", "))
	completeFlag(cmd, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return o
}

func (o *output) String() string { return o.format }
func (o *output) Type() string   { return "format" }

func (o *output) Set(format string) error {
	if o.format = format; !slices.Contains(o.formats, format) {
		return fmt.Errorf("it takes %s", strings.Join(o.formats, ", "))
	}
	return nil
}

func (o *output) wide() bool    { return o.format == "wide" }
func (o *output) encoded() bool { return o.format == "json" || o.format == "yaml" }

// print encodes a value, or has it written for people.
func (o *output) print(cmd *cobra.Command, value any, write func(*screen.Screen)) (err error) {
	out := screen.New(cmd.OutOrStdout())
	if o.encoded() {
		err = out.Encode(o.format, value)
	} else {
		write(out)
	}
	return cmp.Or(err, out.Flush())
}

// selection is the value of -l or --onboard. In their usage, the word in backquotes also names the value.
type selection struct{ labels.Selector }

func selectorFlag(cmd *cobra.Command) *selection {
	s := &selection{labels.Everything()}
	const usage = "label `selector` of the namespaces; if repeated, all must match"
	cmd.Flags().FuncP("selector", "l", usage, func(text string) error {
		requirements, err := labels.ParseToRequirements(text)
		s.Selector = s.Add(requirements...)
		return err
	})
	completeFlag(cmd, "selector", cobra.NoFileCompletions)
	return s
}

// onboardFlag matches nothing until it is set, and an empty one matches all.
func onboardFlag(cmd *cobra.Command) *selection {
	s := &selection{labels.Nothing()}
	const usage = "label `selector` of the namespaces to take as opted in"
	cmd.Flags().Func("onboard", usage, func(text string) (err error) {
		s.Selector, err = labels.Parse(text)
		return err
	})
	completeFlag(cmd, "onboard", cobra.NoFileCompletions)
	return s
}

// namesOrSelector refuses names beside -l, as kubectl does. It runs before the environment sets any flag.
func namesOrSelector(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && cmd.Flags().Changed("selector") {
		return errors.New("give names or -l, not both")
	}
	return nil
}

func serverNamespaceFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("namespace", "n", "", "the server's namespace (default: that of the chart's Deployment, or else "+cluster.DefaultNamespace+")")
}

func fileFlags(cmd *cobra.Command) *manifests.Sources {
	sources := &manifests.Sources{}
	cmd.Flags().StringSliceVarP(&sources.Paths, "filename", "f", nil, "file, folder, or - for standard input")
	cmd.Flags().BoolVarP(&sources.Recursive, "recursive", "R", false, "read the folders within a folder too")
	completeFlag(cmd, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	return sources
}

// readObjects names the files that hold nothing.
func readObjects(cmd *cobra.Command, sources manifests.Sources) (*manifests.Set, error) {
	sources.Stdin = cmd.InOrStdin()
	files, err := manifests.Read(sources)
	if err != nil {
		return nil, fileError{err}
	}
	if len(files.Empty) > 0 {
		cmd.PrintErrln("Empty:", screen.Plain(strings.Join(files.Empty, ", ")))
	}
	return files, nil
}

// readFiles wants Components. Reads says that the other objects stand in for the cluster's.
func readFiles(cmd *cobra.Command, sources manifests.Sources, reads bool) (*manifests.Set, error) {
	files, err := readObjects(cmd, sources)
	if err != nil {
		return nil, err
	}
	var readers []*render.Revision
	if reads {
		readers = files.Revisions()
	}
	if tellPassedOver(cmd, files.PassedOver(readers)); len(sources.Paths) > 0 && len(files.Components) == 0 {
		return nil, fmt.Errorf("there is no Component in %s", strings.Join(sources.Paths, ", "))
	}
	return files, nil
}

// tellPassedOver keeps a mistyped kind or namespace from going unseen.
func tellPassedOver(cmd *cobra.Command, kinds []string) {
	if len(kinds) > 0 {
		cmd.PrintErrln("Passed over, being neither Component nor Namespace:", screen.Plain(strings.Join(kinds, ", ")))
	}
}

// found ends a command with exit code 1 if something was.
func found(err error, something bool) error {
	if err == nil && something {
		return errFound
	}
	return err
}
