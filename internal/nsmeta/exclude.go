package nsmeta

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// DefaultExclude is the default of --exclude.
	DefaultExclude = "kube-*"
	// AnnotationExclude is on the namespace webhook's configuration, where the commands read what the server excludes.
	AnnotationExclude = "nsonboard.dev/exclude"

	// generatedSuffix stands for what the API server adds to a generateName. Only a wildcard matches it.
	generatedSuffix = "#####"
)

var (
	validGlob        = regexp.MustCompile(`^[a-z0-9*?-]+$`)
	defaultExclusion = newExclusion("", DefaultExclude)
)

// exclusion is the namespaces that are never onboarded.
type exclusion struct {
	globs   []string
	pattern *regexp.Regexp
}

func newExclusion(ownNamespace string, globs ...string) *exclusion {
	globs = slices.Concat([]string{metav1.NamespaceSystem}, strings.Fields(ownNamespace), globs)
	wildcards := strings.NewReplacer(`\*`, ".*", `\?`, ".", ",", "|")
	return &exclusion{globs, regexp.MustCompile("^(" + wildcards.Replace(regexp.QuoteMeta(strings.Join(globs, ","))) + ")$")}
}

func (s Selector) exclusion() *exclusion { return cmp.Or(s.excluded, defaultExclusion) }

// Excluding returns the selector with the globs of --exclude in place of the default.
func (s Selector) Excluding(globs []string) (Selector, error) {
	for _, glob := range globs {
		if !validGlob.MatchString(glob) {
			return s, fmt.Errorf("%q is no glob of namespace names: use lower-case letters, digits, hyphens, * and ?", glob)
		}
	}
	s.excluded = newExclusion(s.ownNamespace, globs...)
	return s, nil
}

// Excluded returns the globs of the namespaces that are never onboarded, kube-system and nsonboard's own first.
func (s Selector) Excluded() []string { return s.exclusion().globs }

// Reserved reports whether the namespace is one that is never onboarded.
func (s Selector) Reserved(name string) bool { return s.exclusion().pattern.MatchString(name) }

// ExcludedPattern returns Excluded as a regular expression.
func (s Selector) ExcludedPattern() string { return s.exclusion().pattern.String() }

// NameInAdmission returns a namespace's name, or a stand-in while the API server has yet to generate it.
func NameInAdmission(ns metav1.Object) string {
	return cmp.Or(ns.GetName(), ns.GetGenerateName()+generatedSuffix)
}
