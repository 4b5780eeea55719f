package render

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
)

// stored is a Reader of objects by name, whatever their kind.
type stored map[string]map[string]any

var errUnreadable = errors.New("it cannot be read")

func (s stored) LookUp(_ Lookup, ref Ref) (map[string]any, error)                      { return s[ref.Name], nil }
func (s stored) List(Lookup, string, nsmeta.Inputs) (map[string]map[string]any, error) { return s, nil }
func (s stored) Namespaced(kind schema.GroupKind) (bool, error)                        { return !ClusterScoped(kind), nil }

func (s stored) Sources(from Source) (map[string]map[string]any, error) {
	if from.Namespace == "closed" {
		return nil, errUnreadable
	}
	return s, nil
}

func TestWhatANamespaceShouldHave(t *testing.T) {
	objects := stored{"one": {"data": map[string]any{"next": "two"}}, "two": {"data": map[string]any{"a": "b", "c": "d"}}}
	const lookups = `lookups:
- {name: first, ref: {apiVersion: v1, kind: ConfigMap, namespace: hub, name: one}}
- {name: second, ref: {apiVersion: v1, kind: ConfigMap, namespace: hub, name: '${lookups.first.data.next}'}}
`
	copyOf := func(source string) string { return "- copy: {kind: ConfigMap, " + source + "}\n" }
	for spec, want := range map[string]string{
		lookups + withData("a: '${lookups.second.data.a}'"):                                                                                                 "ConfigMap team/x map[a:b]",
		lookup("kind: ConfigMap, namespace: hub, name: none"):                                                                                               "SourceMissing: spec.lookups[0]: ConfigMap hub/none does not exist",
		"resources:\n" + copyOf("namespace: hub, name: two, keys: [c]"):                                                                                     "ConfigMap team/two map[c:d]",
		"resources:\n" + copyOf("namespace: hub, name: two, keys: [z]"):                                                                                     `ConfigMap team/two source ConfigMap hub/two has no key "z"`,
		"resources:\n" + copyOf("namespace: team, name: two"):                                                                                               "",
		withData("a: b") + copyOf("namespace: hub, name: none"):                                                                                             "ConfigMap team/x map[a:b]; ConfigMap team/none source ConfigMap hub/none does not exist",
		withData("a: b") + copyOf("namespace: closed, selector: {}"):                                                                                        "ConfigMap team/x map[a:b]; ConfigMap team/* it cannot be read",
		"resources:\n" + copyOf("namespace: hub, selector: {}") + copyOf("namespace: hub, name: one, as: two"):                                              "ConfigMap team/one map[next:two]; ConfigMap team/two map[next:two]",
		"resources: [manifest: {apiVersion: v1, kind: PersistentVolume, metadata: {name: '${ns.name}'}}]":                                                   "PersistentVolume team <nil>",
		"namespaceSelector: {matchLabels: {a: '1'}}\nresources: [{mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {a: '2'}}}}]": "RenderFailed: spec.resources: the patch of the Namespace would undo itself: the namespace would no longer match spec.namespaceSelector",
	} {
		c, errs := Check(component(t, spec))
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		in, err := c.Revision.Read(input(nil).Namespace, c.Audience, time.Time{}, objects)
		var rendered []Object
		if err == nil {
			rendered, err = c.Revision.Render(in)
		}
		var got []string
		if err != nil {
			got = append(got, cause.Reason(err)+": "+err.Error())
		}
		for _, o := range rendered {
			got = append(got, fmt.Sprint(o.Ref, " ", cmp.Or[any](o.Err, o.Content.Object["data"])))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s\ngot  %q\nwant %q", spec, strings.Join(got, "; "), want)
		}
	}
}
