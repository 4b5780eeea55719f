package ownership

import (
	"slices"
	"unique"
)

// maxLeaves and maxLeafPath keep the summary of a large object small.
const maxLeaves, maxLeafPath = 64, 320

// Leaves holds a hash of each of an object's values, in no order. A list is one value.
type Leaves []Leaf

// Leaf shares its path with the same field of every other object.
type Leaf struct {
	Path unique.Handle[string]
	Sum  uint64
}

// IfFew returns the Leaves if they are few enough to keep for every object, and else nil.
func (l Leaves) IfFew() Leaves {
	if len(l) > maxLeaves || slices.ContainsFunc(l, func(leaf Leaf) bool { return len(leaf.Path.Value()) > maxLeafPath }) {
		return nil
	}
	return slices.Clone(l)
}

// Paths returns them in order.
func (l Leaves) Paths() []string {
	paths := make([]string, len(l))
	for i, leaf := range l {
		paths[i] = leaf.Path.Value()
	}
	slices.Sort(paths)
	return paths
}

// Changed returns the paths at which a later version of the object differs, in order.
func (l Leaves) Changed(later Leaves) []string {
	both, count := slices.Concat(l, later), map[Leaf]int{}
	for _, leaf := range both {
		count[leaf]++
	}
	return slices.Compact(slices.DeleteFunc(both, func(leaf Leaf) bool { return count[leaf] > 1 }).Paths())
}
