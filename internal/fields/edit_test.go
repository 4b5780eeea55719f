package fields

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &o.Object); err != nil {
		t.Fatal(err)
	}
	return o
}

func TestApplyAndUndo(t *testing.T) {
	for _, c := range []struct{ stored, ours, patched string }{
		{"{a: 1}", "{a: 2, b: x}", "{a: 2, b: x}"},
		{"{l: [a]}", "{l: [b, a]}", "{l: [a, b]}"},
		{"{l: [{name: a, v: 1, w: 1}]}", "{l: [{name: a, v: 2}]}", "{l: [{name: a, v: 2, w: 1}]}"},
		{"{l: [{name: a, kind: User}]}", "{l: [{name: a, kind: Group}]}", "{l: [{name: a, kind: User}, {name: a, kind: Group}]}"},
		{"{l: [{name: a, defaulted: x}]}", "{l: [{name: a, apiGroup: ''}]}", "{l: [{name: a, defaulted: x}]}"},
		{"{spec: {cpu: 500m}}", "{spec: {cpu: '0.5'}}", "{spec: {cpu: 500m}}"},
		{"{data: {version: '1'}}", "{data: {version: '1.0'}}", "{data: {version: '1.0'}}"},
	} {
		stored := object(t, c.stored)
		plan := PlanEdits(stored, nil, Edits(object(t, c.ours)))
		if !reflect.DeepEqual(plan.Result, object(t, c.patched)) {
			t.Errorf("%+v: patched is %v", c, plan.Result)
		}
		if undone := PlanEdits(plan.Result, plan.Added, nil).Result; !reflect.DeepEqual(undone, stored) {
			t.Errorf("%+v: undone is %v", c, undone)
		}
	}
}

func TestUndoLeavesWhatOthersChangedSince(t *testing.T) {
	plan := PlanEdits(object(t, "{a: 1}"), nil, Edits(object(t, "{a: 2, l: [ours]}")))
	got := PlanEdits(object(t, "{a: 3, l: [theirs, ours]}"), plan.Added, nil).Result
	if want := object(t, "{a: 3, l: [theirs]}"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestAnySeriesOfPatchesSettlesAndIsTakenBackWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	draw := func() *unstructured.Unstructured {
		fields := map[string]any{"kept": "x"}
		var list []any
		for _, name := range []string{"a", "b", "c"} {
			if random.IntN(2) == 0 {
				fields[name] = random.Int64N(3)
			}
			if random.IntN(2) == 0 {
				list = append(list, map[string]any{"name": name, "value": random.Int64N(3)})
				fields["list"] = list
			}
		}
		return &unstructured.Unstructured{Object: map[string]any{"spec": fields}}
	}
	for range 1000 {
		original := draw()
		current := original
		var made []Edit
		for range 3 {
			wanted := Edits(draw())
			plan := PlanEdits(current, made, wanted)
			current, made = plan.Result, slices.Concat(plan.Kept, plan.Added)
			if again := PlanEdits(current, made, wanted); len(again.Added) > 0 || !reflect.DeepEqual(again.Result, current) {
				t.Fatalf("%v does not settle on %v", wanted, current)
			}
		}
		if undone := PlanEdits(current, made, nil).Result; !reflect.DeepEqual(undone, original) {
			t.Fatalf("got %v, want %v", undone, original)
		}
	}
}

func TestOverridden(t *testing.T) {
	const pod = "apiVersion: v1\nkind: Pod\nspec: "
	patch := object(t, pod+"{hostPID: false, automountServiceAccountToken: false, imagePullSecrets: [{name: a}]}")
	for stored, want := range map[string][]string{
		"{automountServiceAccountToken: false, imagePullSecrets: [{name: b}, {name: a}]}":     nil,
		"{hostPID: true, automountServiceAccountToken: false, imagePullSecrets: [{name: a}]}": {"spec.hostPID"},
		"{}": {"spec.automountServiceAccountToken", "spec.imagePullSecrets"},
	} {
		if got := Overridden(patch, object(t, pod+stored)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", stored, got, want)
		}
	}
}
