package fields

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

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

// Taken describes who has taken a field of the manifest from us, and which. It is empty if no one has.
func (m *Managed) Taken() string {
	for _, other := range m.others {
		for _, path := range pathsOf(other.fields.Leaves()) {
			if !m.unwanted(path) && !reaches(m.ours, path) {
				return fmt.Sprintf("%s keeps changing %s", other.Manager, strings.TrimPrefix(path.String(), "."))
			}
		}
	}
	return ""
}
