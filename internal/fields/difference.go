package fields

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Difference is what an apply of the manifest would change, worked out with no request.
type Difference struct {
	// Paths are the fields that would change, and Applied is the object afterwards.
	Paths   []string
	Applied *unstructured.Unstructured
	// Added holds, by path, what others have put into the body, and the apply would leave.
	Added map[string]any
}

// Difference compares the two. Current says that our last apply was of this very manifest.
func (m *Managed) Difference(current bool) Difference {
	manifest := withLimitDefaults(m.manifest)
	c, spelled := spell(manifest)
	w := &differ{comparison: c, current: current, tracked: !m.owned().Empty(), Difference: Difference{Added: map[string]any{}}}
	w.completed = c.typed && (manifest.GetKind() == "Pod" || manifest.GetKind() == "Job")
	applied, _ := w.apply(spot{ours: m.ours, owned: m.owned()}, manifest.Object, spelled, m.Stored.DeepCopy().Object).(map[string]any)
	w.Applied = &unstructured.Unstructured{Object: applied}
	slices.Sort(w.Paths)
	return w.Difference
}

type differ struct {
	comparison
	Difference
	// tracked is unset for an object from before managedFields.
	current, tracked bool
	// completed is set for a kind to whose lists and selectors Kubernetes itself adds.
	completed bool
}

// spot is a field, with the managed fields below it.
type spot struct {
	path        string
	ours, owned *fieldpath.Set
	// isOurs and isOwned are about the field itself. Atomic means that an apply replaces it whole, and inAtomic that it does so with a field above.
	isOurs, isOwned, atomic, inAtomic bool
}

func (p spot) below(path string, step fieldpath.PathElement) spot {
	next := spot{path: strings.TrimPrefix(path, "."), ours: p.ours.WithPrefix(step), owned: p.owned.WithPrefix(step)}
	if p.atomic {
		next.isOurs, next.isOwned, next.atomic, next.inAtomic = p.isOurs, p.isOwned, true, true
	} else {
		at := fieldpath.Path{step}
		next.isOurs, next.isOwned = reaches(p.ours, at), reaches(p.owned, at)
		next.atomic = next.isOwned && next.owned.Empty()
	}
	return next
}

// apply returns the stored value with the manifest's over it. It may change the stored one.
func (w *differ) apply(at spot, manifest, spelled, stored any) any {
	switch want := manifest.(type) {
	case map[string]any:
		if have, ok := stored.(map[string]any); ok {
			twin, _ := spelled.(map[string]any)
			at.atomic = at.atomic || (!w.tracked && strings.HasSuffix(at.path, "Selector"))
			return w.applyMap(at, want, twin, have)
		}
	case []any:
		if have, ok := stored.([]any); ok && !w.asksForDefault(at.path, want, spelled) {
			twin, _ := spelled.([]any)
			at.atomic = at.atomic || !w.tracked
			return w.applyList(at, want, twin, have)
		}
	}
	if len(w.compare(at.path, manifest, spelled, stored)) == 0 {
		return stored
	}
	if w.Paths = append(w.Paths, at.path); isScalar(manifest) && spelled != nil {
		return spelled
	}
	return manifest
}

func (w *differ) applyMap(at spot, want, twin, have map[string]any) map[string]any {
	for name, value := range have {
		field := at.below(at.path+"."+name, fieldpath.FieldNameElement(name))
		if _, wanted := want[name]; !wanted && (!w.typed || !isDefault(field.path, name, value)) && w.drops(field, value) {
			delete(have, name)
		}
	}
	for name, value := range want {
		if applied := w.apply(at.below(at.path+"."+name, fieldpath.FieldNameElement(name)), value, twin[name], have[name]); applied != nil {
			have[name] = applied
		}
	}
	return have
}

func (w *differ) applyList(at spot, want, twin, have []any) []any {
	applied := []any{}
	if len(twin) != len(want) {
		twin = want
	}
	known := steps(at.owned)
	entry := func(i int) spot {
		step := fieldpath.IndexElement(i)
		if k := slices.IndexFunc(known, func(step fieldpath.PathElement) bool { return names(step, have[i]) }); k >= 0 {
			step = known[k]
		}
		return at.below(fmt.Sprintf("%s[%d]", at.path, i), step)
	}
	// Each stored entry answers for one of the manifest's: one that it covers or has the name of, or else the one in its place.
	pairs, found := map[int]int{}, make([]bool, len(want))
	for _, fits := range []func(i, j int) bool{
		func(i, j int) bool { return i == j && len(w.compare("", want[j], twin[j], have[i])) == 0 },
		func(i, j int) bool { return len(w.compare("", want[j], twin[j], have[i])) == 0 },
		func(i, j int) bool { return sameName(have[i], want[j]) },
		func(i, j int) bool { return i == j && at.atomic },
	} {
		for j := range want {
			for i := 0; i < len(have) && !found[j]; i++ {
				if _, taken := pairs[i]; !taken && fits(i, j) {
					pairs[i], found[j] = j, true
				}
			}
		}
	}
	for i, value := range have {
		if j, paired := pairs[i]; paired {
			applied = append(applied, w.apply(entry(i), want[j], twin[j], value))
		} else if !w.drops(entry(i), value) {
			applied = append(applied, value)
		}
	}
	for j, value := range want {
		if !found[j] {
			w.Paths, applied = append(w.Paths, fmt.Sprintf("%s[%d]", at.path, j)), append(applied, value)
		}
	}
	return applied
}

// drops notes a value that the manifest lacks, and reports whether an apply would remove it.
func (w *differ) drops(at spot, value any) bool {
	top, _, _ := strings.Cut(at.path, ".")
	// No default adds to a list or to a selector, so that is admission's doing.
	widens := at.inAtomic && !w.completed && (strings.HasSuffix(at.path, "]") || (w.typed && inSelector(at.path)))
	switch {
	case top == "metadata" || top == "status":
	case w.tracked && !at.isOwned, at.isOurs && w.current && !widens: // the API server has put it there
	case at.isOurs, at.inAtomic && (w.typed || !isScalar(value)): // of a custom kind we do not know the defaults
		w.Paths = append(w.Paths, at.path)
		return true
	default:
		w.Added[at.path] = value
	}
	return false
}

func isScalar(value any) bool {
	kind := reflect.ValueOf(value).Kind()
	return kind != reflect.Map && kind != reflect.Slice
}

var indexes = regexp.MustCompile(`\[\d+]`)

// Writers names the other managers that have set something at, above or below the paths.
func (m *Managed) Writers(paths []string) []string {
	writers := sets.New[string]()
	for _, other := range m.others {
		for theirs := range other.fields.Leaves().All() {
			dotted := slices.DeleteFunc(theirs.Copy(), func(step fieldpath.PathElement) bool { return step.FieldName == nil }).String() + "."
			if slices.ContainsFunc(paths, func(path string) bool {
				path = "." + indexes.ReplaceAllString(path, "") + "."
				return strings.HasPrefix(path, dotted) || strings.HasPrefix(dotted, path)
			}) {
				writers.Insert(other.Manager)
			}
		}
	}
	return sets.List(writers)
}
