package objects

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var seeds = flag.Int("seeds", 4, "how many seeds the property test runs")

const stepsPerSeed = 6

// history is one namespace with an object of each kind, whose manifests change and whose objects are tampered with.
type history struct {
	*scenario.Scenario
	random *rand.Rand
	bodies map[string][]map[string]any
	kinds  []string
	// current holds each kind's manifest, and foreign the kinds whose object has someone else's annotation.
	current          map[string]*unstructured.Unstructured
	foreign, adopted map[string]bool
	// These hold the kinds that the last step has edited, and that drifted before that.
	edited, drifted    map[string]bool
	namespace, scratch string
	// spec is the Component's.
	spec string
}

// After any series of edits and drift, plan and audit foretell what the server does, and each object is as if just made.
func TestPlanAuditAndTheServerAgree(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{Scenario: scenario.Shared(t), random: rand.New(rand.NewPCG(seed, 0)), current: map[string]*unstructured.Unstructured{}, foreign: map[string]bool{}, adopted: map[string]bool{}}
			text, err := os.ReadFile("testdata/kinds.yaml")
			h.Must(errors.Join(err, yaml.Unmarshal(text, &h.bodies)))
			h.kinds, h.namespace, h.scratch = slices.Sorted(maps.Keys(h.bodies)), h.Namespace("team"), h.PlainNamespace("scratch")

			for range stepsPerSeed {
				h.edit(len(h.current) > 0 && h.random.IntN(2) == 0)
				h.tamper()
				h.Eventually("the repairs", h.fresh)
				h.WaitPhase(h.namespace, harness.Active)
			}
		})
	}
}

func (h *history) ref(kind string) scenario.Ref { return ref(kind, h.namespace, "it") }

// edit gives kinds another manifest. A kind joins the Component at some step, half the time with an object to adopt.
// With drift, the objects are first tampered with while the server looks away.
func (h *history) edit(drift bool) {
	if h.drifted = map[string]bool{}; drift {
		h.Component("config", "suspend: true"+h.spec)
		h.tamper()
	}
	// The first entry makes each step a new revision, which can be waited for.
	entries := []string{manifest("ConfigMap", "step", fmt.Sprintf("data: {step: '%d'}", h.random.Int()))}
	h.edited = map[string]bool{}
	for _, kind := range h.kinds {
		if h.current[kind] == nil && h.random.IntN(3) == 0 {
			continue
		}
		next := ref(kind, "", "it").Object()
		maps.Copy(next.Object, h.bodies[kind][h.random.IntN(len(h.bodies[kind]))])
		if h.current[kind] != nil && h.random.IntN(3) == 0 {
			next = h.current[kind]
		}
		h.edited[kind] = !reflect.DeepEqual(next, h.current[kind])
		text, err := next.MarshalJSON()
		h.Must(err)
		if h.current[kind] == nil && h.random.IntN(2) == 0 {
			kubectl(h.Scenario, []string{"create", "apply", "apply --server-side"}[h.random.IntN(3)], h.namespace, string(text))
			h.adopted[kind] = true
		}
		h.current[kind], entries = next, append(entries, fmt.Sprintf("adopt: %t, manifest: %s", h.adopted[kind], strings.TrimSpace(string(text))))
	}
	h.spec = resources(entries...)
	before := h.stored()
	planned, audited := run(h.Scenario, "config", h.spec, "plan", "-o", "json"), h.audit()

	edit(h.Scenario, h.spec, h.namespace)

	h.checkForecasts(planned, audited, before, h.stored())
	for kind := range h.drifted {
		if h.edited[kind] { // what the edit has dropped may be the tamperer's now
			h.Delete(h.ref(kind))
			h.foreign[kind] = false
		}
	}
	h.Eventually("the objects to follow", h.fresh)
	h.WaitPhase(h.namespace, harness.Active)
	if left := h.audit(); len(left) > 0 {
		h.T.Errorf("the namespace is Active, but audit finds %v", left)
	}
	if part := harness.PartOf(h.GetNamespace(h.namespace), h.Name("config")); part.Reason != "Provisioned" {
		h.T.Errorf("no webhook is there, but the part says: %s", part.Message)
	}
}

// tamper deletes some objects, changes or removes a field of the manifest in others, and adds an annotation to others still.
func (h *history) tamper() {
	for _, kind := range h.kinds {
		if h.current[kind] == nil {
			continue
		}
		switch h.random.IntN(5) {
		case 0:
			h.Delete(h.ref(kind))
			h.foreign[kind] = false
		case 1:
			h.SetAnnotation(h.ref(kind), "example.com/theirs", "kept")
			h.foreign[kind] = true
		case 2, 3:
			h.drift(kind)
			h.drifted[kind] = true
		}
	}
}

// audit returns the state of each kind that has a finding.
func (h *history) audit() map[string]string {
	result := run(h.Scenario, "config", h.spec, "audit", "-o", "json", "-l", "kubernetes.io/metadata.name="+h.namespace)
	var report struct {
		Findings []struct {
			Kind, Name, State string
			Fields            []string
		}
	}
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		h.T.Fatalf("audit gave %v, %+v", err, result)
	}
	states := map[string]string{}
	for _, finding := range report.Findings {
		if finding.Name != "step" {
			states[finding.Kind] = fmt.Sprint(finding.State, finding.Fields)
		}
	}
	return states
}

// drift takes one of the manifest's fields out, or gives a plain one the value that another body has.
func (h *history) drift(kind string) {
	mine, other := h.current[kind].Object, h.bodies[kind][h.random.IntN(len(h.bodies[kind]))]
	for _, top := range []string{"data", "spec"} {
		fields, _ := mine[top].(map[string]any)
		if len(fields) == 0 {
			continue
		}
		name := slices.Sorted(maps.Keys(fields))[h.random.IntN(len(fields))]
		others, _ := other[top].(map[string]any)
		value := others[name]
		switch value.(type) {
		case map[string]any, []any: // what it adds would be the tamperer's own
			value = nil
		}
		patch, err := json.Marshal(map[string]any{top: map[string]any{name: value}})
		h.Must(err)
		manager := client.FieldOwner([]string{"tenant", "nsonboard", "nsonboard-create"}[h.random.IntN(3)])
		if err := h.Admin.Patch(h.Context(), h.ref(kind).Object(), client.RawPatch(types.MergePatchType, patch), manager); !apierrors.IsInvalid(err) {
			h.Must(err)
		}
	}
}

func (h *history) stored() map[string]map[string]any {
	objects := map[string]map[string]any{}
	for kind := range h.current {
		if object, err := h.Lookup(h.ref(kind)); !apierrors.IsNotFound(err) {
			h.Must(err)
			objects[kind] = object.Object
		}
	}
	return objects
}

// allocated matches what the API server picks anew for each object.
var allocated = regexp.MustCompile(`10\.96\.\d+\.\d+|\b3\d{4}\b`)

// bodyOf leaves out the metadata and the status.
func bodyOf(object map[string]any) map[string]any {
	body := maps.Clone(object)
	delete(body, "metadata")
	delete(body, "status")
	return body
}

// fresh compares each object with what a create of its manifest gives.
func (h *history) fresh() error {
	var errs []error
	stored := h.stored()
	for kind, manifest := range h.current {
		made := manifest.DeepCopy()
		made.SetNamespace(h.scratch)
		h.Must(h.Admin.Create(h.Context(), made, client.DryRunAll))
		got, gotErr := yaml.Marshal(bodyOf(stored[kind]))
		want, wantErr := yaml.Marshal(bodyOf(made.Object))
		h.Must(errors.Join(gotErr, wantErr))
		if allocated.ReplaceAllString(string(got), "") != allocated.ReplaceAllString(string(want), "") {
			errs = append(errs, fmt.Errorf("the %s is\n%s\nbut a fresh one is\n%s", kind, got, want))
		}
		if h.foreign[kind] && kind != "RoleBinding" { // which is recreated
			errs = append(errs, h.HasField(h.ref(kind), `.metadata.annotations.example\.com/theirs`, "kept"))
		}
	}
	return errors.Join(errs...)
}

// checkForecasts wants each object's lines in the plan to be those of what then happened to it, and a finding for just those that changed.
func (h *history) checkForecasts(planned harness.Result, audited map[string]string, before, after map[string]map[string]any) {
	var plan struct {
		Components []struct {
			Changes []struct{ Action, Object, Diff string }
		}
	}
	if err := json.Unmarshal([]byte(planned.Stdout), &plan); err != nil || planned.ExitCode > 1 {
		h.T.Fatalf("plan gave %v, %+v", err, planned)
	}
	changed := func(diff string) []string {
		return slices.DeleteFunc(strings.Split(allocated.ReplaceAllString(diff, ""), "\n"), func(line string) bool { return line == "" || line[0] == ' ' })
	}
	foretold := map[string]string{}
	for _, c := range plan.Components[0].Changes {
		foretold[strings.TrimSuffix(c.Object, " it")] = c.Diff
	}
	for kind := range h.current {
		if before[kind] == nil || (&unstructured.Unstructured{Object: before[kind]}).GetUID() != (&unstructured.Unstructured{Object: after[kind]}).GetUID() {
			if foretold[kind] == "" && len(bodyOf(after[kind])) > 2 {
				h.T.Errorf("the %s was made, and the plan did not show it", kind)
			}
			if missing := strings.HasPrefix(audited[kind], "Missing"); audited[kind] == "" || missing != (before[kind] == nil) {
				h.T.Errorf("the %s was made, and audit said %q", kind, audited[kind])
			}
			continue
		}
		for _, object := range []map[string]any{before[kind], after[kind]} { // a plan leaves the marks out
			unstructured.RemoveNestedField(object, "metadata", "labels")
			unstructured.RemoveNestedField(object, "metadata", "ownerReferences")
			unstructured.RemoveNestedField(object, "metadata", "annotations", harness.Prefix+"owner")
			unstructured.RemoveNestedField(object, "metadata", "annotations", harness.Prefix+"applied")
			if len((&unstructured.Unstructured{Object: object}).GetAnnotations()) == 0 {
				unstructured.RemoveNestedField(object, "metadata", "annotations")
			}
		}
		happened, err := preview.Diff(before[kind], after[kind])
		h.Must(err)
		if !slices.Equal(changed(foretold[kind]), changed(happened)) {
			h.T.Errorf("for the %s the plan said\n%s\nbut this happened:\n%s", kind, foretold[kind], happened)
		}
		// With no dry run, audit can't tell what default comes in the place of a field that an edit drops, or follows from it.
		if found := audited[kind] != ""; (found && happened == "" && !h.edited[kind]) || (!found && happened != "" && (!h.edited[kind] || !h.drifted[kind])) {
			h.T.Errorf("for the %s audit said %q, but this happened:\n%s", kind, audited[kind], happened)
		}
	}
}
