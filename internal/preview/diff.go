package preview

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const (
	hidden        = "(hidden)"
	hiddenChanged = "(hidden, changed)"
	contextLines  = 3
)

// HideSecrets overwrites a Secret's values in two versions of it, and shows only which differ. Either may be nil.
// A stored Secret's annotations go too, since kubectl and others keep a copy of the data there.
func HideSecrets(before, after map[string]any, stored bool) {
	isSecret := func(object map[string]any) bool { return object["apiVersion"] == "v1" && object["kind"] == "Secret" }
	if !isSecret(before) && !isSecret(after) {
		return
	}
	hide(before, after, "data")
	if stored {
		hide(mapAt(before, "metadata"), mapAt(after, "metadata"), "annotations")
	}
}

func mapAt(object map[string]any, field string) map[string]any {
	inner, _ := object[field].(map[string]any)
	return inner
}

func hide(before, after map[string]any, field string) {
	old, now := mapAt(before, field), mapAt(after, field)
	for key, value := range now {
		now[key] = hidden
		if was, present := old[key]; present && !reflect.DeepEqual(was, value) {
			now[key] = hiddenChanged
		}
	}
	for key := range old {
		old[key] = hidden
	}
}

// Diff compares two versions of an object as YAML, less its identity and what the API server keeps. Before may be nil.
// It changes both.
func Diff(before, after map[string]any) (string, error) {
	HideSecrets(before, after, true)
	old, err := linesOf(before)
	if err != nil {
		return "", err
	}
	now, err := linesOf(after)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	write := func(mark string, lines []string) {
		for _, line := range lines {
			text.WriteString(mark + line)
		}
	}
	for i, hunk := range difflib.NewMatcher(old, now).GetGroupedOpCodes(contextLines) {
		if i > 0 {
			text.WriteString("  ...\n")
		}
		for _, op := range hunk {
			if op.Tag == 'e' {
				write("  ", old[op.I1:op.I2])
				continue
			}
			write("- ", old[op.I1:op.I2])
			write("+ ", now[op.J1:op.J2])
		}
	}
	return text.String(), nil
}

func linesOf(object map[string]any) ([]string, error) {
	for _, field := range []string{"apiVersion", "kind", "status"} {
		delete(object, field)
	}
	for _, field := range []string{"name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object, "metadata", field)
	}
	if len(mapAt(object, "metadata")) == 0 {
		delete(object, "metadata")
	}
	if len(object) == 0 {
		return nil, nil
	}
	text, err := yaml.Marshal(object)
	if err != nil {
		return nil, fmt.Errorf("encode: %w", err)
	}
	return slices.Collect(strings.Lines(string(text))), nil
}
