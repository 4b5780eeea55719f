package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const parallelRetries = 8

type retryCommand struct {
	connection *connection
	selection  *selection
	failed     bool
	components []string
}

func newRetryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "retry [NAMESPACE...]", Short: "Run parts again now, without waiting for the back-off", GroupID: operating,
		Long: `Run parts again now, without waiting for the back-off. It sets the annotation ` + v1alpha1.AnnotationRetry + `,
which the server takes off again.

Exit codes: 0 asked for, or there was nothing to retry; 2 error.`,
		Example: `  nsonboard retry team-a team-b
  nsonboard retry --failed
  nsonboard retry --failed --component registry -l env=prod`,
		Args: namesOrSelector,
	}
	r := &retryCommand{connection: connectionFlags(cmd), selection: selectorFlag(cmd)}
	cmd.Flags().BoolVar(&r.failed, "failed", false, "only the parts that have failed; with no names, in every namespace")
	cmd.Flags().StringSliceVarP(&r.components, "component", "c", nil, "only these Components' parts")
	completeFlag(cmd, "component", r.connection.completeComponents())
	cmd.RunE, cmd.ValidArgsFunction = r.run, r.connection.completeNamespaces()
	return cmd
}

func (r *retryCommand) run(cmd *cobra.Command, names []string) error {
	if len(names) == 0 && !r.failed && r.selection.Empty() {
		return errors.New("say what to retry: namespaces, -l or --failed")
	}
	c, err := r.connection.connect()
	if err != nil {
		return err
	}
	namespaces, err := r.choose(cmd.Context(), c, names)
	if err != nil {
		return err
	}
	namespaces = slices.DeleteFunc(namespaces, func(ns *corev1.Namespace) bool { return len(r.partsIn(ns)) == 0 })
	errs := make([]error, len(namespaces))
	var requests errgroup.Group
	requests.SetLimit(parallelRetries)
	for i, ns := range namespaces {
		requests.Go(func() error {
			// Another's request, which the server has yet to take, stands.
			asked := slices.Concat(strings.Fields(strings.ReplaceAll(ns.Annotations[v1alpha1.AnnotationRetry], ",", " ")), r.partsIn(ns))
			slices.Sort(asked)
			errs[i] = c.Annotate(cmd.Context(), ns.DeepCopy(), v1alpha1.AnnotationRetry, strings.Join(slices.Compact(asked), ","))
			return nil
		})
	}
	err = requests.Wait()

	out := screen.New(cmd.OutOrStdout())
	for i, ns := range namespaces {
		if errs[i] == nil {
			out.Line("namespace/%s: retrying %s", ns.Name, screen.Plain(strings.Join(r.partsIn(ns), ", ")))
		}
	}
	if len(namespaces) == 0 {
		out.Line("There is nothing to retry.")
	}
	return cmp.Or(err, errors.Join(errs...), out.Flush())
}

// choose checks every name before anything is asked for.
func (r *retryCommand) choose(ctx context.Context, c *cluster.Cluster, names []string) (namespaces []*corev1.Namespace, err error) {
	if len(names) == 0 {
		for _, name := range r.components {
			if err := c.Get(ctx, client.ObjectKey{Name: name}, &v1alpha1.Component{}); err != nil {
				return nil, fmt.Errorf("--component: %w", err)
			}
		}
		return c.Namespaces(ctx, r.selection.String())
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		ns := &corev1.Namespace{}
		if err := c.Get(ctx, client.ObjectKey{Name: name}, ns); err != nil {
			return nil, err
		}
		if len(nsmeta.Parts(ns)) == 0 {
			return nil, fmt.Errorf("namespace %s has no part", name)
		}
		for _, component := range r.components {
			if nsmeta.PartOf(ns, component).Phase == "" {
				return nil, fmt.Errorf("namespace %s has no part of Component %s", name, component)
			}
		}
		namespaces = append(namespaces, ns)
	}
	return namespaces, nil
}

func (r *retryCommand) partsIn(ns *corev1.Namespace) (components []string) {
	for _, part := range nsmeta.Parts(ns) {
		if (!r.failed || part.Phase == v1alpha1.PhaseFailed) && (len(r.components) == 0 || slices.Contains(r.components, part.Component)) {
			components = append(components, part.Component)
		}
	}
	return components
}
