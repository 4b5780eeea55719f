package fields

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nsonboard/nsonboard/internal/ownership"
)

func TestLeavesNameWhatHasChanged(t *testing.T) {
	leaves := func(text string) ownership.Leaves {
		object := &unstructured.Unstructured{}
		if err := kyaml.Unmarshal([]byte(text), &object.Object); err != nil {
			t.Fatal(err)
		}
		return LeavesOf(object)
	}
	for _, c := range [][3]string{
		{"{spec: {size: 5000000}}", "{spec: {size: 6000000}}", "[spec.size]"},
		{"{data: {a: b, c: d}}", "{data: {c: d, e: f}}", "[data.a data.e]"},
		{"{names: [a b]}", "{names: [a, b]}", "[names]"},
		{"{metadata: {resourceVersion: '1'}}", "{metadata: {resourceVersion: '2'}, status: {a: b}}", "[]"},
	} {
		if got := fmt.Sprint(leaves(c[0]).Changed(leaves(c[1]))); got != c[2] {
			t.Errorf("from %s to %s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
