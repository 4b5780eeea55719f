package records

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// Store is the watched set of all records.
type Store struct {
	*mirror.Mirror[Record]
	client    corev1client.ConfigMapInterface
	namespace string

	mu          sync.Mutex
	byNamespace map[string][]*Record
	// leaving holds the objects that each part is letting go of, and still has on record.
	leaving map[queue.Key][]string
}

// NewStore returns a Store that tells of each change.
func NewStore(client corev1client.ConfigMapsGetter, namespace string, log *zap.Logger, changed func(core.RecordsChanged)) *Store {
	s := &Store{client: client.ConfigMaps(namespace), namespace: namespace, byNamespace: map[string][]*Record{}, leaving: map[queue.Key][]string{}}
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
	list, err := kube.Timed(ctx, laneKind, func(ctx context.Context) (*corev1.ConfigMapList, error) {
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
	list := slices.DeleteFunc(s.byNamespace[record.Namespace], record.isSame)
	if present {
		list = append(list, record)
	}
	if s.byNamespace[record.Namespace] = list; len(list) == 0 {
		delete(s.byNamespace, record.Namespace)
	}
}

// Of returns copies of a part's records: one for each namespace that has had the name.
func (s *Store) Of(key queue.Key) []*Record {
	return s.in(key.Namespace, func(r *Record) bool { return r.Key == key })
}

// Beside returns copies of the other Components' records of a tenant, from before a restore or since.
func (s *Store) Beside(key queue.Key, t core.Tenant) []*Record {
	return s.in(key.Namespace, func(r *Record) bool { return r.Key != key && r.isOf(t) })
}

func (s *Store) in(namespace string, chosen func(*Record) bool) (copies []*Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range s.byNamespace[namespace] {
		if chosen(record) {
			copies = append(copies, record.clone())
		}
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
	return slices.Concat(slices.Collect(maps.Values(s.byNamespace))...)
}

// Save stores a record, unless someone has changed it since it was read. An empty one is deleted.
func (s *Store) Save(ctx context.Context, record *Record) error {
	if kube.DryRunOf(ctx) != nil {
		return nil
	}
	if !record.OwesRemoval() && record.Claim.IsZero() && len(record.Targets)+len(record.Initial)+len(record.Elsewhere) == 0 {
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
		stored, err := kube.Timed(ctx, laneKind, func(ctx context.Context) (*corev1.ConfigMap, error) {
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
		s.setDoubt(record, true)
		return fmt.Errorf("save record %s: %w", s.key(record), err)
	}
	return nil
}

// Delete removes a record, unless someone has changed it since it was read.
func (s *Store) Delete(ctx context.Context, record *Record) error {
	if record.resourceVersion == "" || kube.DryRunOf(ctx) != nil {
		return nil
	}
	err := s.Remove(s.key(record), func() error {
		_, err := kube.Timed(ctx, laneKind, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, s.client.Delete(ctx, record.Name(), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &record.resourceVersion}})
		})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err != nil {
		s.setDoubt(record, true)
		return fmt.Errorf("delete record %s: %w", s.key(record), err)
	}
	record.resourceVersion = ""
	return nil
}

// Refresh reads again each of a part's records that is in doubt. Work that went by a lagging watch could end up on no record.
func (s *Store) Refresh(ctx context.Context, key queue.Key) error {
	for _, record := range s.in(key.Namespace, func(r *Record) bool { return r.Key == key && r.doubted }) {
		err := s.Write(s.key(record), func() (metav1.Object, error) {
			return kube.Timed(ctx, laneKind, func(ctx context.Context) (*corev1.ConfigMap, error) {
				return s.client.Get(ctx, record.Name(), metav1.GetOptions{})
			})
		})
		if apierrors.IsNotFound(err) {
			err = s.Remove(s.key(record), func() error { return nil })
		}
		if err != nil {
			return fmt.Errorf("read record %s: %w", s.key(record), err)
		}
		s.setDoubt(record, false)
	}
	return nil
}

func (s *Store) setDoubt(record *Record, doubted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := s.byNamespace[record.Namespace]
	if at := slices.IndexFunc(list, record.isSame); at >= 0 {
		list[at] = list[at].clone() // All has handed the old one out
		list[at].doubted = doubted
	}
}

func (r *Record) isSame(other *Record) bool { return r.Key == other.Key && r.UID == other.UID }

func (s *Store) key(record *Record) mirror.Key {
	return mirror.Key{Namespace: s.namespace, Name: record.Name()}
}
