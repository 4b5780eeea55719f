package fields

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Difference is what an apply of the manifest would change, worked out with no request.
type Difference struct {
	// Paths are the fields that would change, and Applied is the object afterwards.
	Paths   []string
	Applied *unstructured.Unstructured
}

// Difference compares values. Defaults, the API server's own way of writing a value, and additions that an
// apply would leave are no difference. Current says that our last apply was of this very manifest.
func (m *Managed) Difference(current bool) Difference {
	manifest, builtIn := normalize(m.manifest)
	// Kubernetes itself adds to the lists and selectors of these.
	completed := builtIn && (m.manifest.GetKind() == "Pod" || m.manifest.GetKind() == "Job")
	untouched := current && m.Taken() == ""
	// A value that we applied and no longer want is no default, unless every object has it.
	claimed, dropped := m.Dropped(), &comparison{builtIn: builtIn, allows: IsConstantDefault}
	if gone := m.droppedByApply(claimed).Difference(m.created); !gone.Empty() {
		dropped.walk("", m.Without(gone).Object, m.Stored.Object)
	}
	c := &comparison{builtIn: builtIn, allows: func(path string, value any) bool {
		if slices.Contains(dropped.paths, path) {
			return false
		}
		if builtIn {
			return (completed && untouched) || mayBeDefault(path, value)
		}
		// Without a schema the defaults are not known. They matter only in a list, which an apply may replace whole.
		inEntry := strings.Contains(path, "]") && !strings.HasSuffix(path, "]")
		return m.Schema == nil && inEntry && (untouched || (m.ours.Empty() && isScalar(value)))
	}}
	wanted := m.applied(manifest, claimed).Object
	fillDefaults(m.Schema, wanted)
	applied, _ := c.walk("", wanted, m.Stored.DeepCopy().Object).(map[string]any)
	slices.Sort(c.paths)
	return Difference{c.paths, &unstructured.Unstructured{Object: applied}}
}

// Added returns, by path, what others have put into the body, and an apply would leave.
func (m *Managed) Added() map[string]any {
	manifest, builtIn := normalize(m.manifest)
	added := map[string]any{}
	c := &comparison{builtIn: builtIn, allows: func(path string, value any) bool {
		if top, _, _ := strings.Cut(path, "."); top != "metadata" && top != "status" && (!builtIn || !mayBeDefault(path, value)) {
			added[path] = value
		}
		return true
	}}
	// What nobody owns, the API server has put there.
	theirs := project(m.applied(manifest, m.Dropped()).Object, m.owned())
	fillDefaults(m.Schema, manifest)
	c.walk("", manifest, theirs)
	return added
}

// Overridden returns the paths where an object is not as a Patch asks.
func Overridden(patch, stored *unstructured.Unstructured) []string {
	wanted, builtIn := normalize(patch)
	return Undone(slices.DeleteFunc(Edits(patch), func(e Edit) bool {
		in := func(object map[string]any) any { return e.parent(object, false)[e.Path[len(e.Path)-1]] }
		c := comparison{builtIn: builtIn, allows: func(string, any) bool { return true }}
		return c.same(e.String(), in(wanted), in(stored.Object))
	}), stored)
}

// comparison finds where a stored value is not as wanted.
type comparison struct {
	builtIn bool
	// allows is asked about each field and entry that only the stored value has.
	allows func(path string, value any) bool
	paths  []string
}

func (c comparison) same(path string, want, have any) bool {
	c.paths = nil
	c.walk(path, want, have)
	return len(c.paths) == 0
}

// walk notes the paths that differ, and returns the stored value with those made as wanted.
func (c *comparison) walk(path string, want, have any) any {
	haveMap, isMap := have.(map[string]any)
	haveList, isList := have.([]any)
	switch w := want.(type) {
	case map[string]any:
		// An empty map counts, unless its type leaves it out or we can't tell whether it does.
		if isMap || (have == nil && (len(w) > 0 || w == nil || !c.builtIn)) {
			return c.walkMap(path, w, haveMap)
		}
	case []any:
		if len(w) == 0 && (have == nil || (c.builtIn && mayBeDefault(path, have))) {
			return have
		} else if isList || have == nil {
			return c.walkList(path, w, haveList)
		}
	case nil:
		if have == nil || (c.builtIn && mayBeDefault(path, have)) {
			return have
		}
	default:
		if (have != nil && fmt.Sprint(w) == fmt.Sprint(have)) || (have == nil && !c.builtIn && isZero(w)) {
			return have
		}
	}
	c.paths = append(c.paths, path)
	return want
}

func (c *comparison) walkMap(path string, want, have map[string]any) any {
	below := func(name string) string { return strings.TrimPrefix(path+"."+name, ".") }
	result := map[string]any{}
	for name, value := range have {
		if _, wanted := want[name]; !wanted && c.keeps(below(name), value) {
			result[name] = value
		}
	}
	for name, value := range want {
		if value = c.walk(below(name), value, have[name]); value != nil {
			result[name] = value
		}
	}
	if have == nil && len(result) == 0 {
		return nil
	}
	return result
}

func (c *comparison) walkList(path string, want, have []any) any {
	at := func(i int) string { return fmt.Sprintf("%s[%d]", path, i) }
	// Each stored entry answers for one that is wanted: one that it equals or has the name of, or else the one in its place.
	pairs, found := map[int]int{}, make([]bool, len(want))
	for _, fits := range []func(i, j int) bool{
		func(i, j int) bool { return i == j && c.same(at(i), want[j], have[i]) },
		func(i, j int) bool { return c.same(at(i), want[j], have[i]) },
		func(i, j int) bool { return sameName(have[i], want[j]) },
		func(i, j int) bool { return i == j },
	} {
		for j := range want {
			for i := 0; i < len(have) && !found[j]; i++ {
				if _, taken := pairs[i]; !taken && fits(i, j) {
					pairs[i], found[j] = j, true
				}
			}
		}
	}
	result := []any{}
	var order []int
	for i, value := range have {
		if j, paired := pairs[i]; paired {
			result, order = append(result, c.walk(at(i), want[j], value)), append(order, j)
		} else if c.keeps(at(i), value) {
			result = append(result, value)
		}
	}
	for j, value := range want {
		if !found[j] {
			c.paths, result = append(c.paths, at(j)), slices.Insert(result, min(j, len(result)), value)
		}
	}
	if !slices.IsSorted(order) {
		c.paths, result = append(c.paths, path), want
	}
	return result
}

func (c *comparison) keeps(path string, value any) bool {
	if value == nil || c.allows(path, value) {
		return true
	}
	c.paths = append(c.paths, path)
	return false
}

func isScalar(value any) bool {
	kind := reflect.ValueOf(value).Kind()
	return kind != reflect.Map && kind != reflect.Slice
}
