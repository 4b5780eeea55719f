package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/offline"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
)

// standIns are the flags that say what only a cluster knows, and the time.
type standIns struct {
	selector                            string
	exclude, hookOutputs, clusterScoped []string
	at                                  time.Time
}

func standInFlags(cmd *cobra.Command) *standIns {
	r := &standIns{}
	cmd.Flags().StringVar(&r.selector, "selector", "", "the server's --selector, if it has one")
	cmd.Flags().StringSliceVar(&r.exclude, "exclude", []string{nsmeta.DefaultExclude}, "the server's --exclude, if it has one")
	cmd.Flags().StringArrayVar(&r.hookOutputs, "hook-output", nil, "HOOK.KEY=VALUE, in place of a hook's answer")
	cmd.Flags().StringSliceVar(&r.clusterScoped, "cluster-scoped", nil, "KIND.GROUP of a custom resource that is cluster-scoped, unless its CRD is in the files")
	cmd.Flags().Func("at", "the RFC 3339 `time` or date that expired sees (default: now)", func(text string) (err error) {
		r.at, _, err = render.ParseTime(text)
		return err
	})
	return r
}

func (r *standIns) options() (o offline.Options, err error) {
	if o.Selector, err = nsmeta.NewSelector(r.selector, cluster.DefaultNamespace); err != nil {
		return o, fmt.Errorf("--selector: %w", err)
	}
	if o.Selector, err = o.Selector.Excluding(r.exclude); err != nil {
		return o, fmt.Errorf("--exclude: %w", err)
	}
	o.At, o.Hooks = cmp.Or(r.at, time.Now()), map[string]map[string]string{}
	for _, given := range r.hookOutputs {
		name, value, hasValue := strings.Cut(given, "=")
		hook, key, hasKey := strings.Cut(name, ".")
		if !hasValue || !hasKey {
			return o, fmt.Errorf("--hook-output: %q is not of the form HOOK.KEY=VALUE", name)
		}
		if o.Hooks[hook] == nil {
			o.Hooks[hook] = map[string]string{}
		}
		o.Hooks[hook][key] = value
	}
	for _, kind := range r.clusterScoped {
		o.ClusterScoped = append(o.ClusterScoped, schema.ParseGroupKind(kind))
	}
	return o, nil
}
