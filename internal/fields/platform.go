package fields

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const pullSecrets = "imagePullSecrets"

// SharesWithPlatform reports whether a manifest sets a list that an apply replaces whole, and to which OpenShift adds an entry of its own.
func SharesWithPlatform(manifest *unstructured.Unstructured) bool {
	return manifest.GetAPIVersion() == "v1" && manifest.GetKind() == "ServiceAccount" && manifest.Object[pullSecrets] != nil
}

// KeepPlatformEntries adds those entries of the stored object to its manifest, and reports whether there were any.
func KeepPlatformEntries(manifest, stored *unstructured.Unstructured) bool {
	if !SharesWithPlatform(manifest) {
		return false
	}
	wanted, _ := manifest.Object[pullSecrets].([]any)
	have, _ := stored.Object[pullSecrets].([]any)
	// The name is ACCOUNT-dockercfg-RANDOM, with a long ACCOUNT cut short.
	prefix := stored.GetName()[:min(len(stored.GetName()), 32)]
	var theirs, rest []any
	for _, entry := range have {
		reference, _ := entry.(map[string]any)
		name, _ := reference["name"].(string)
		if strings.HasPrefix(name, prefix) && strings.Contains(name, "-dockercfg-") && !slices.ContainsFunc(wanted, func(own any) bool { return sameName(entry, own) }) {
			theirs = append(theirs, entry)
		} else {
			rest = append(rest, entry)
		}
	}
	if len(theirs) == 0 {
		return false
	}
	if manifest.Object[pullSecrets] = slices.Concat(wanted, theirs); slices.EqualFunc(rest, wanted, reflect.DeepEqual) {
		manifest.Object[pullSecrets] = slices.Clone(have) // in the platform's order
	}
	return true
}
