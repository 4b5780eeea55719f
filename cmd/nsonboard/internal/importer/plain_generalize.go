package importer

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
)

var (
	// namespaceField is a path whose value is a namespace's name.
	namespaceField = regexp.MustCompile(`(\.namespaces?|kubernetes\.io/metadata\.name)(\[\d+])?$`)
	// keywordField is a path whose value is a port's name, or a term of Kubernetes or of a registry,
	// which a namespace's name may happen to equal.
	keywordField = regexp.MustCompile(`(^|\.)(apiVersion|kind|apiGroups?|resources|verbs|image|key|topologyKey|` +
		`fieldPath|port|targetPort|ports?(\[\d+])?\.name|` +
		`(storage|priority|ingress|runtime)ClassName)(\[\d+])?$|^binaryData\.`)
	// inDefault finds the namespace default where it is no plain word: in an address, or in the name of a user or a group.
	inDefault = regexp.MustCompile(`\.(default)\.svc\b|system:serviceaccounts?:(default)(?::|$)`)
	wordRun   = regexp.MustCompile(`[\pL\pN_]+`)
)

// generalize returns a manifest with ${ns.name} for the namespace's name, and the paths where it stood. Other text stays text.
func (m *plainImport) generalize(object *unstructured.Unstructured) (manifest map[string]any, renamed []string) {
	roleKind, _, _ := unstructured.NestedString(object.Object, "roleRef", "kind")
	manifest, _ = mapTexts(object.Object, "", func(path, text string) any {
		// A namespace called admin is not what the ClusterRole admin is named after.
		if m.namespace != "" && (path != "roleRef.name" || roleKind != "ClusterRole" || text != m.namespace) {
			if general, found := replaced(path, text, m.namespace, nsName); found {
				renamed = append(renamed, path)
				return general.Interpolated()
			}
		}
		return escaped(path, text)
	}, escaped).(map[string]any)
	return manifest, renamed
}

func escaped(_, text string) string { return expr.Constant(text).Interpolated() }

// replaced returns a text with an expression in place of a word, if it has that.
func replaced(path, text, word string, with expr.Value) (_ expr.Value, found bool) {
	var pieces []expr.Value
	start := 0
	for _, at := range occurrences(path, text, word) {
		pieces, start = append(pieces, expr.Constant(text[start:at]), with), at+len(word)
	}
	return expr.Concatenate(append(pieces, expr.Constant(text[start:]))...), start > 0
}

// occurrences returns where a text has a name as a word of its own, as shop is in shop-admins but not in workshop.
func occurrences(path, text, name string) (starts []int) {
	switch {
	case namespaceField.MatchString(path): // shop-ci is another namespace, and may well be everyone's
		if text == name {
			return []int{0}
		}
	case keywordField.MatchString(path) && !strings.HasPrefix(path, "data."):
	case name == "default":
		for _, at := range inDefault.FindAllStringSubmatchIndex(text, -1) {
			starts = append(starts, max(at[2], at[4]))
		}
	default:
		start, end := -1, 0
		for _, run := range wordRun.FindAllStringIndex(text, -1) {
			// A shell's ${shop} is a variable.
			if run[0] >= end && strings.HasPrefix(text[run[0]:], name) && !strings.HasSuffix(strings.TrimSuffix(text[:run[0]], "{"), "$") {
				start, end = run[0], run[0]+len(name)
			}
			if start >= 0 && run[1] == end {
				starts = append(starts, start)
			}
		}
	}
	return starts
}

func refersToNamespace(object manifests.Object) (found bool) {
	mapTexts(object.Object, "", func(path, text string) any {
		found = found || text != "" && namespaceField.MatchString(path)
		return text
	}, sameKey)
	return found
}

// noteRenamed lists the places where the name may have meant something else.
func (m *plainImport) noteRenamed(paths []string) []string {
	if paths = slices.DeleteFunc(paths, namespaceField.MatchString); len(paths) == 0 {
		return nil
	}
	return []string{m.namespace + " is taken for the namespace's name in " + strings.Join(paths, ", ")}
}
