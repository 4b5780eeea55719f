// Package records stores what a namespace's removal will need and its objects
// cannot carry: calls made to hooks, work given to a subscriber, and patches. It also knows which Initial objects were made.
// A record is a ConfigMap in nsonboard's namespace, written before what it tells of is done.
package records

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	labelComponent = "nsonboard.dev/record-of"
	labelNamespace = "nsonboard.dev/record-for"
	dataKey        = "record.json"
	// budgetKind keeps records out of the lane of tenants' ConfigMaps.
	budgetKind = "record"
)

// Record is what one Component has done for one namespace UID.
type Record struct {
	queue.Key
	UID string `json:"uid"`
	// OnboardingID is the namespace's stamp, which outlasts a restore as the UID does not. An older record may lack it.
	OnboardingID string `json:"onboardingId,omitempty"`
	// External means that a subscriber is owed a removal.
	External bool     `json:"external,omitempty"`
	Calls    []Call   `json:"calls,omitempty"`
	Targets  []Target `json:"targets,omitempty"`
	// Initial holds the InitialKey of each Initial object that the namespace has had.
	Initial []string `json:"initial,omitempty"`

	resourceVersion string
	// restored is set on one that a backup tool has made, until we write it.
	restored bool
}

// Call is the latest call to one hook. It holds the hook as it was, which the spec may no longer.
type Call struct {
	Hook v1alpha1.Hook `json:"hook"`
	// ID and Time stay the same across retries.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Update and Leaving say which call it is. With neither it is the onboarding.
	Update  bool              `json:"update,omitempty"`
	Leaving bool              `json:"leaving,omitempty"`
	Params  map[string]string `json:"params,omitempty"`
	// Requester is the namespace's requested-by.
	Requester string            `json:"requester,omitempty"`
	Done      bool              `json:"done,omitempty"`
	Outputs   map[string]string `json:"outputs,omitempty"`
}

// Target is an object that was patched, with the edits to take back. After a restore its UID is not known.
type Target struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Namespace  string        `json:"namespace,omitempty"`
	Name       string        `json:"name"`
	UID        types.UID     `json:"uid"`
	Edits      []fields.Edit `json:"edits"`
}

// GroupVersionKind returns the kind, in the version that the edits are written in.
func (t Target) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)
}

// Ref names the object.
func (t Target) Ref() render.Ref {
	return render.Ref{Kind: t.GroupVersionKind().GroupKind(), Namespace: t.Namespace, Name: t.Name}
}

// InitialKey names an object as Kind.group/namespace/name.
func InitialKey(ref render.Ref) string {
	return ref.Kind.String() + "/" + ref.Namespace + "/" + ref.Name
}

// Name is the name of the record's ConfigMap.
func (r *Record) Name() string { return r.Component + "." + r.UID }

// OwesRemoval reports whether an outside system must hear of the namespace's leaving.
func (r *Record) OwesRemoval() bool { return r.External || len(r.Calls) > 0 }

func (r *Record) clone() *Record {
	c := *r
	c.Calls, c.Targets = slices.Clone(r.Calls), slices.Clone(r.Targets)
	return &c
}

// Store is the watched set of all records.
type Store struct {
	*mirror.Mirror[Record]
	client    corev1client.ConfigMapInterface
	namespace string

	mu    sync.Mutex
	byKey map[queue.Key][]*Record
}

// NewStore returns a Store that tells of each change.
func NewStore(client corev1client.ConfigMapsGetter, namespace string, log *zap.Logger, changed func(core.RecordsChanged)) *Store {
	s := &Store{client: client.ConfigMaps(namespace), namespace: namespace, byKey: map[queue.Key][]*Record{}}
	s.Mirror = mirror.New(mirror.Config[Record]{
		Source: mirror.From(s.client).Where(labelComponent, ""),
		Trim: func(stored metav1.Object) *Record {
			record, err := decode(stored)
			if err != nil {
				log.Error("Ignoring a record that cannot be read", zap.String("record", stored.GetName()), zap.Error(err))
			}
			return record
		},
		Changed: func(change mirror.Change[Record]) {
			record := cmp.Or(change.New, change.Old)
			if record == nil {
				return
			}
			s.index(record, change.New != nil)
			event := core.RecordsChanged{Key: record.Key, Own: change.Own}
			for _, record := range s.Of(record.Key) {
				event.Records = append(event.Records, record.Summary())
			}
			changed(event)
		},
		Health: mirror.LogErrors(log, "records"),
	})
	return s
}

// List reads a Component's records once, by the UID of their namespace.
func List(ctx context.Context, client corev1client.ConfigMapInterface, component string) (map[string]*Record, error) {
	list, err := kube.Timed(ctx, budgetKind, func(ctx context.Context) (*corev1.ConfigMapList, error) {
		return client.List(ctx, metav1.ListOptions{LabelSelector: labelComponent + "=" + component})
	})
	if err != nil {
		return nil, fmt.Errorf("list the records of Component %s: %w", component, err)
	}
	all := map[string]*Record{}
	for i := range list.Items {
		record, err := decode(&list.Items[i])
		if err != nil {
			return nil, fmt.Errorf("read record %s: %w", list.Items[i].Name, err)
		}
		all[record.UID] = record
	}
	return all, nil
}

func decode(stored metav1.Object) (*Record, error) {
	configMap, ok := stored.(*corev1.ConfigMap)
	if !ok {
		return nil, fmt.Errorf("it is a %T", stored)
	}
	record := &Record{resourceVersion: configMap.ResourceVersion, restored: !writtenHere(configMap)}
	if err := kjson.Unmarshal([]byte(configMap.Data[dataKey]), record); err != nil {
		return nil, fmt.Errorf("%s: %w", dataKey, err)
	}
	if record.Name() != configMap.Name {
		return nil, fmt.Errorf("its content is that of %s", record.Name())
	}
	return record, nil
}

func (s *Store) index(record *Record, present bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := slices.DeleteFunc(s.byKey[record.Key], func(other *Record) bool { return other.UID == record.UID })
	if present {
		list = append(list, record)
	}
	if s.byKey[record.Key] = list; len(list) == 0 {
		delete(s.byKey, record.Key)
	}
}

// Of returns copies of a part's records: one for each namespace that has had the name.
func (s *Store) Of(key queue.Key) []*Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	var copies []*Record
	for _, record := range s.byKey[key] {
		copies = append(copies, record.clone())
	}
	return copies
}

// For returns a copy of one namespace's record, or else an empty one.
func (s *Store) For(key queue.Key, uid string) *Record {
	for _, record := range s.Of(key) {
		if record.UID == uid {
			return record
		}
	}
	return &Record{Key: key, UID: uid}
}

// All returns every record. Callers must not change them.
func (s *Store) All() []*Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(s.byKey))...)
}

// Save stores a record, unless someone has changed it since it was read. An empty one is deleted.
func (s *Store) Save(ctx context.Context, record *Record) error {
	if kube.DryRunOf(ctx) != nil {
		return nil
	}
	if !record.OwesRemoval() && len(record.Targets)+len(record.Initial) == 0 {
		return s.Delete(ctx, record)
	}
	data, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("encode record %s: %w", record.Name(), err)
	}
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Name: record.Name(), ResourceVersion: record.resourceVersion,
			Labels: map[string]string{labelComponent: record.Component, labelNamespace: record.Namespace},
		},
		Data: map[string]string{dataKey: string(data)},
	}
	err = s.Write(s.key(record), func() (metav1.Object, error) {
		stored, err := kube.Timed(ctx, budgetKind, func(ctx context.Context) (*corev1.ConfigMap, error) {
			if record.resourceVersion == "" {
				return s.client.Create(ctx, configMap, metav1.CreateOptions{FieldManager: ownership.FieldManager})
			}
			return s.client.Update(ctx, configMap, metav1.UpdateOptions{FieldManager: ownership.FieldManager})
		})
		if err == nil {
			record.resourceVersion = stored.ResourceVersion
		}
		return stored, err
	})
	if err != nil {
		return fmt.Errorf("save record %s: %w", s.key(record), err)
	}
	return nil
}

// Delete removes a record.
func (s *Store) Delete(ctx context.Context, record *Record) error {
	if record.resourceVersion == "" || kube.DryRunOf(ctx) != nil {
		return nil
	}
	err := s.Remove(s.key(record), func() error {
		_, err := kube.Timed(ctx, budgetKind, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, s.client.Delete(ctx, record.Name(), metav1.DeleteOptions{})
		})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("delete record %s: %w", s.key(record), err)
	}
	record.resourceVersion = ""
	return nil
}

func (s *Store) key(record *Record) mirror.Key {
	return mirror.Key{Namespace: s.namespace, Name: record.Name()}
}
