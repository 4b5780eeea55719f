package kube

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// discoveryInterval is the least time between two fresh starts of discovery.
const discoveryInterval = time.Second

// apiDiscovery finds where a kind is served. controller-runtime's mapper never forgets a
// version, and learns of a new one only by name, so it is replaced when it proves wrong.
type apiDiscovery struct {
	config *rest.Config
	// documents holds the publishedSchemas of each GroupVersion.
	documents sync.Map
	// builtIn holds the mapper's answer for each built-in GroupVersionKind, since it searches every group for one.
	builtIn sync.Map

	mu       sync.Mutex
	mapper   meta.RESTMapper
	replaced time.Time
}

func (d *apiDiscovery) current() meta.RESTMapper {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.mapper
}

func (d *apiDiscovery) mapping(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	cached, _ := d.builtIn.Load(kind)
	if mapping, ok := cached.(*meta.RESTMapping); ok {
		return mapping, nil
	}
	mapping, err := d.current().RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil && scheme.Scheme.IsGroupRegistered(kind.Group) {
		d.builtIn.Store(kind, mapping)
	}
	return mapping, err
}

func (d *apiDiscovery) restart() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.replaced) < discoveryInterval {
		return nil
	}
	httpClient, err := rest.HTTPClientFor(d.config)
	if err != nil {
		return err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(d.config, httpClient)
	if err == nil {
		d.mapper, d.replaced = mapper, time.Now()
		d.builtIn.Clear()
	}
	return err
}

// served makes a request to where a kind is served now: in its version or, if it has none, in the preferred one.
func served[T any](c *Client, kind schema.GroupVersionKind, request func(*meta.RESTMapping) (T, error)) (result T, err error) {
	if c.err != nil {
		return result, c.err
	}
	try := func() (T, error) {
		mapping, err := c.discovery.mapping(kind)
		if meta.IsNoMatchError(err) { // the mapper has several wordings, by what it has seen before
			err = &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: strings.Fields(kind.Version)}
		}
		if err != nil {
			return result, err
		}
		return request(mapping)
	}
	if result, err = try(); !meta.IsNoMatchError(err) && !unserved(err) {
		return result, err
	}
	if err := c.discovery.restart(); err != nil {
		return result, fmt.Errorf("discover the API again: %w", err)
	}
	if result, err = try(); unserved(err) {
		// Discovery lags. Were this a 404, it would pass for an object that is gone.
		err = cause.New(v1alpha1.ReasonUnknownKind, fmt.Errorf("%s is not served where discovery says: %v", kind.Kind, err)) //nolint:errorlint // as above
	}
	return result, err
}

// unserved tells the 404 of a whole API from that of one object, which names it.
func unserved(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	return refusal.ErrStatus.Details == nil || refusal.ErrStatus.Details.Name == "" || apierrors.IsUnexpectedServerError(err)
}

// WatchableKinds takes discovery's answer, and returns the kinds that a Component could have, but for Events, which are many.
// A group that does not answer is left out.
func WatchableKinds(lists []*metav1.APIResourceList, err error) ([]schema.GroupKind, error) {
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("discover the cluster's kinds: %w", err)
	}
	var kinds []schema.GroupKind
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch"}}, lists) {
		for _, resource := range list.APIResources {
			if resource.Kind != "Event" {
				kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind())
			}
		}
	}
	return kinds, nil
}
