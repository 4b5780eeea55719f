package cluster

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// NamespacedKinds looks up names as kubectl get does: rolebindings, NetworkPolicy, quota.
func (c *Cluster) NamespacedKinds(names []string) (kinds []schema.GroupKind, err error) {
	discovered := memory.NewMemCacheClient(c.Kube.Discovery())
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(discovered), discovered, nil)
	for _, name := range names {
		kind, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(strings.TrimSpace(name))).WithVersion(""))
		if meta.IsNoMatchError(err) || strings.TrimSpace(name) == "" {
			return nil, fmt.Errorf("the cluster has no kind %q", name)
		}
		var namespaced bool
		if err == nil {
			namespaced, err = apiutil.IsGVKNamespaced(kind, mapper)
		}
		if err != nil {
			return nil, fmt.Errorf("look up the kind %q: %w", name, err)
		}
		if !namespaced {
			return nil, fmt.Errorf("a %s is in no namespace", kind.Kind)
		}
		kinds = append(kinds, kind.GroupKind())
	}
	return kinds, nil
}
