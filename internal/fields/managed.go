package fields

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/nsonboard/nsonboard/internal/ownership"
)

// Managed is a stored object, beside the manifest that is about to be applied to it, marks and all.
//
// An apply drops only the fields that its manager had alone. To drop more, we claim them first.
type Managed struct {
	Stored   *unstructured.Unstructured
	manifest *unstructured.Unstructured
	// Schema is that of a custom kind, if it is known. It tells the defaults from what someone has set.
	Schema map[string]any
	// ours holds the fields of our apply, and those of our create, which created holds too.
	ours, created *fieldpath.Set
	others        []manager
	// version is the API version in which our paths are given.
	version string
}

type manager struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
}

// Read parses the object's managedFields.
func Read(stored, manifest *unstructured.Unstructured) (*Managed, error) {
	m, err := readManagers(stored.GetManagedFields())
	if err == nil {
		m.Stored, m.manifest = stored, manifest
	}
	return m, err
}

func readManagers(entries []metav1.ManagedFieldsEntry) (*Managed, error) {
	m := &Managed{ours: fieldpath.NewSet(), created: fieldpath.NewSet()}
	for _, entry := range entries {
		set := fieldpath.NewSet()
		if entry.FieldsV1 != nil {
			if err := set.FromJSON(strings.NewReader(entry.FieldsV1.GetRawString())); err != nil {
				return nil, fmt.Errorf("read the fields of manager %s: %w", entry.Manager, err)
			}
		}
		switch {
		case ownership.IsOurApply(entry):
			m.ours, m.version = set, entry.APIVersion
		case entry.Manager == ownership.PlainManager:
			m.created, m.version = m.created.Union(set.Leaves()), cmp.Or(m.version, entry.APIVersion)
		default:
			m.others = append(m.others, manager{entry, set})
		}
	}
	// A create also has each map, which looks like a field of its own once later writes have all that is in it.
	later := m.owned()
	m.created = filter(m.created, func(path fieldpath.Path) bool { return later.Has(path) || !reaches(later, path) })
	m.ours = m.ours.Union(m.created)
	return m, nil
}

func anyone(manager) bool { return true }

// meant reports whether the manager chose each of its fields. An update is also given every default that it causes.
func (o manager) meant() bool {
	return o.Operation == metav1.ManagedFieldsOperationApply || o.Subresource != ""
}

func (m *Managed) ownedBy(which func(manager) bool) *fieldpath.Set {
	set := fieldpath.NewSet()
	for _, other := range m.others {
		if which(other) {
			set = set.Union(other.fields)
		}
	}
	return set
}

func (m *Managed) owned() *fieldpath.Set {
	return m.ours.Union(m.ownedBy(anyone))
}

func (m *Managed) unwanted(path fieldpath.Path) bool { return !has(m.manifest.Object, path) }

// Dropped returns the fields that the manifest no longer has, but that whoever made the object would keep alive.
// On an object that we made, one who has applied the same value on purpose keeps it.
func (m *Managed) Dropped() *fieldpath.Set {
	adopted := ownership.Read(m.manifest.GroupVersionKind().GroupKind(), m.manifest).Adopted
	shared := m.ours.Intersection(m.ownedBy(func(other manager) bool { return adopted || !other.meant() }))
	return filter(shared.Union(m.created.Difference(m.ownedBy(anyone))), m.unwanted)
}

// Extra returns the fields of the body that are neither ours nor the manifest's. A list's entry counts as one.
// Differing are those that are not ours, and to which the manifest gives another value.
func (m *Managed) Extra() (extra, differing *fieldpath.Set) {
	extra, differing = fieldpath.NewSet(), fieldpath.NewSet()
	var walk func(at any, path fieldpath.Path, owned *fieldpath.Set)
	walk = func(at any, path fieldpath.Path, owned *fieldpath.Set) {
		var below []fieldpath.PathElement
		switch v := at.(type) {
		case map[string]any:
			for name := range v {
				below = append(below, fieldpath.FieldNameElement(name))
			}
		case []any:
			below = steps(owned)
		}
		switch leaf := len(below) == 0; {
		case reaches(m.ours, path):
		case m.unwanted(path) && (leaf || path[len(path)-1].FieldName == nil):
			extra.Insert(path)
			return
		case leaf && !m.same(path, m.manifest):
			differing.Insert(path)
		}
		for _, step := range below {
			if inner, ok := lookUp(at, fieldpath.Path{step}); ok {
				walk(inner, append(slices.Clone(path), step), owned.WithPrefix(step))
			}
		}
	}
	owned := m.owned()
	for name, field := range m.Stored.Object {
		if step := fieldpath.FieldNameElement(name); name != "metadata" && name != "status" {
			walk(field, fieldpath.Path{step}, owned.WithPrefix(step))
		}
	}
	return extra, differing
}

// Without returns a copy of the stored object that lacks the fields.
func (m *Managed) Without(fields *fieldpath.Set) *unstructured.Unstructured {
	object := m.Stored.DeepCopy()
	remove(object.Object, fields)
	return object
}

// Defaults returns those of the extra fields that the API server has put back as they were, in its answer to Without.
func (m *Managed) Defaults(extra *fieldpath.Set, answer *unstructured.Unstructured) *fieldpath.Set {
	return filter(extra.Difference(m.ownedBy(manager.meant)), func(path fieldpath.Path) bool {
		return path[len(path)-1].FieldName != nil && m.same(path, answer)
	})
}

func (m *Managed) same(path fieldpath.Path, other *unstructured.Unstructured) bool {
	before, had := lookUp(m.Stored.Object, path)
	after, has := lookUp(other.Object, path)
	return had == has && reflect.DeepEqual(before, after)
}

// Changed returns those of the fields that another version of the object lacks, or has otherwise.
func (m *Managed) Changed(fields *fieldpath.Set, other *unstructured.Unstructured) *fieldpath.Set {
	return filter(fields, func(path fieldpath.Path) bool { return !m.same(path, other) })
}

// Applied returns what the apply would give once the fields are claimed, before the API server's defaults.
func (m *Managed) Applied(claimed *fieldpath.Set) *unstructured.Unstructured {
	return m.applied(m.manifest.Object, claimed)
}

func (m *Managed) applied(manifest map[string]any, claimed *fieldpath.Set) *unstructured.Unstructured {
	object := m.Without(m.droppedByApply(claimed))
	merge(object.Object, runtime.DeepCopyJSON(manifest), m.owned())
	return object
}

func (m *Managed) droppedByApply(claimed *fieldpath.Set) *fieldpath.Set {
	return filter(m.ours.Difference(m.ownedBy(anyone)).Union(claimed), m.unwanted)
}

// Claim returns the managedFields in which the fields, and those of our create, are our apply's alone.
func (m *Managed) Claim(fields *fieldpath.Set) ([]metav1.ManagedFieldsEntry, error) {
	managers := []manager{{metav1.ManagedFieldsEntry{
		Manager: ownership.FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: m.manifest.GetAPIVersion(), FieldsType: "FieldsV1",
	}, m.ours.Union(fields)}}
	for _, other := range m.others {
		// A map that is theirs only for what was in it would stay behind, empty.
		left := other.fields.Leaves().Difference(fields)
		managers = append(managers, manager{other.ManagedFieldsEntry, filter(other.fields.Difference(fields), func(path fieldpath.Path) bool { return reaches(left, path) })})
	}
	var entries []metav1.ManagedFieldsEntry
	for _, each := range managers {
		encoded, err := each.fields.ToJSON()
		if err != nil {
			return nil, fmt.Errorf("encode the fields of manager %s: %w", each.Manager, err)
		}
		each.FieldsV1 = metav1.NewFieldsV1(string(encoded))
		entries = append(entries, each.ManagedFieldsEntry)
	}
	return entries, nil
}
