// Package charthook does the work of the Helm chart's jobs.
package charthook

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const retryDelay = time.Second

// Hook runs a job against a cluster.
type Hook struct {
	client client.Client
	out    io.Writer
}

// New returns a Hook that acts as the pod's ServiceAccount, or by KUBECONFIG, and reports its progress to out.
func New(out io.Writer) (Hook, error) {
	// The library logs only errors that it also returns.
	ctrllog.SetLogger(logr.Discard())
	access, err := config.GetConfig()
	if err != nil {
		return Hook{}, fmt.Errorf("find the cluster: %w", err)
	}
	access.WarningHandler = rest.NewWarningWriter(out, rest.WarningWriterOptions{Deduplicate: true})
	c, err := cluster.NewClient(access)
	return Hook{client: c, out: out}, err
}

// retry calls step until it succeeds, is refused for what it sent, or ctx ends.
func (h Hook) retry(ctx context.Context, step func() error) error {
	var last error
	for {
		err := step()
		switch {
		case err == nil || refused(err):
			return err
		case ctx.Err() != nil:
			return fmt.Errorf("gave up: %w", cmp.Or(last, err))
		case last == nil || last.Error() != err.Error():
			fmt.Fprintln(h.out, "Waiting:", err)
		}
		last = err
		select {
		case <-ctx.Done():
		case <-time.After(retryDelay):
		}
	}
}

// refused tells a verdict of validation or admission from rights that have yet to take effect.
func refused(err error) bool {
	reason := cause.Reason(cause.WithRule(err, nil))
	return reason == v1alpha1.ReasonInvalidObject || reason == v1alpha1.ReasonDenied
}
