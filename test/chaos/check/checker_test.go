package check

import (
	"errors"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// story feeds a checker a made-up history. That of newStory is of the namespace "team" and the Component guard.
type story struct {
	*Checker
	err error
}

var (
	teamKey    = Key{Resource: "namespaces", Name: "team"}
	limitsKey  = Key{"limitranges", "team", "defaults"}
	foreignKey = Key{"configmaps", "team", "settings"}
	halfCPU    = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(defaultCPU)}
)

func emptyStory() *story {
	s := &story{}
	s.Checker = New(false, io.Discard, func(err error) { s.err = errors.Join(s.err, err) })
	return s
}

func newStory() *story {
	s := emptyStory()
	s.Name("team")
	s.component(Guard, 1, "one")
	s.team("closed", "")
	return s
}

func (s *story) put(key Key, object client.Object) { s.Observe(Change{Key: key, Object: object}) }

func (s *story) component(name string, generation int64, revision string, conditions ...any) {
	component := harness.Component(name)
	component.SetGeneration(generation)
	component.Object["status"] = map[string]any{"observedGeneration": generation, "revision": revision, "conditions": conditions}
	s.put(Key{Resource: "components", Name: name}, component)
}

// team stores the namespace, Active if it has a revision.
func (s *story) team(gate, revision string) {
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "team", UID: "uid",
		Labels:      map[string]string{harness.EnabledLabel: "true", harness.GateLabel: gate},
		Annotations: map[string]string{harness.RequestedByAnnotation: "admin", harness.OnboardingIDAnnotation: "id", LevelAnnotation: OwnLevel},
	}}
	if revision != "" {
		ns.Labels[harness.PhaseLabel], ns.Annotations[harness.Prefix+"parts"] = harness.Active, "guard="+revision+".inputs"
		ns.Status.Conditions = []corev1.NamespaceCondition{
			{Type: harness.Prefix + Guard, Status: corev1.ConditionTrue}, {Type: harness.OnboardedCondition, Status: corev1.ConditionTrue},
		}
	}
	s.put(teamKey, ns)
}

func ours(generation string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Labels: map[string]string{harness.ComponentLabel: Guard}, Annotations: map[string]string{generationMark: generation}}
}

func (s *story) limits(generation string, defaults corev1.ResourceList) {
	s.put(limitsKey, &corev1.LimitRange{ObjectMeta: ours(generation), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Default: defaults}}}})
}

func (s *story) onboard() {
	s.limits("1", halfCPU)
	s.team("", "one")
}

func (s *story) pod(limits corev1.ResourceList) {
	s.put(Key{"pods", "team", "app"}, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "app"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: limits}}}},
	})
}

func (s *story) foreign() {
	s.put(foreignKey, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{UID: "theirs", Labels: map[string]string{ForeignLabel: "true"}}})
}

func (s *story) call(kind string) (answered func()) {
	call := &Call{ID: kind, Type: "dev.nsonboard.hook." + kind}
	call.Data.Namespace, call.Data.UID = "team", "earlier"
	return s.Called(call)
}

func TestASoundHistoryPasses(t *testing.T) {
	s := newStory()
	s.foreign()
	s.call("onboard")()
	s.call("offboard")()
	s.onboard()
	s.pod(halfCPU)
	s.Doom("theirs")
	s.put(foreignKey, nil)
	s.Backlog(harness.WorkStream, len(Churned))
	s.put(Key{"configmaps", "of-an-earlier-seed", "settings"}, nil)
	s.Backlog(harness.WorkStream, 2*len(Churned))

	if err := errors.Join(s.err, s.Healed(), s.Tidy(nil)); err != nil {
		t.Fatal(err)
	}
}

func TestEachViolationIsCaughtAtOnce(t *testing.T) {
	for _, c := range []struct {
		invariant Invariant
		detail    string
		tell      func(*story)
	}{
		{ActiveIsTrue, "is missing", func(s *story) { s.team("closed", "one") }},
		{ActiveIsTrue, `holds "0"`, func(s *story) { s.limits("1", nil); s.team("closed", "one") }},
		{ActiveIsTrue, "generation 1, not 2", func(s *story) { s.onboard(); s.component(Guard, 2, "two"); s.team("", "two") }},
		{ActiveIsTrue, "generation 1, not 2", func(s *story) { s.onboard(); s.team("", "unnamed") }},
		{OthersAreSafe, "was changed", func(s *story) { s.foreign(); s.foreign() }},
		{OthersAreSafe, "was deleted", func(s *story) { s.foreign(); s.put(foreignKey, nil) }},
		{GateHolds, "while the gate was closed", func(s *story) { s.pod(halfCPU) }},
		{GateHolds, "lacks the LimitRange's default", func(s *story) { s.onboard(); s.pod(nil) }},
		{GateHolds, "opened, but", func(s *story) { s.team("open", "") }},
		{GateHolds, "admitted with no gate", func(s *story) { s.put(teamKey, nil); s.team("", "") }},
		{BacklogBounded, "holds 6 messages", func(s *story) { s.Backlog(harness.WorkStream, 6) }},
	} {
		s := newStory()
		c.tell(s)
		if got, ok := errors.AsType[*ViolationError](s.err); !ok || got.Invariant != c.invariant || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("want %q broken with %q, got %v", c.invariant, c.detail, s.err)
		}
	}
}

func TestWhatIsLeftUndoneIsCaught(t *testing.T) {
	for _, c := range []struct {
		detail string
		queued []string
		tell   func(*story)
	}{
		{"defaults is missing", nil, func(s *story) { s.put(limitsKey, nil) }},
		{"generation 1, not 2", nil, func(s *story) { s.component(Guard, 2, "two") }},
		{"stray should be gone", nil, func(s *story) { s.put(Key{"configmaps", "team", "stray"}, &corev1.ConfigMap{ObjectMeta: ours("1")}) }},
		{`the phase is ""`, nil, func(s *story) { s.team("", "") }},
		{"the gate is closed", nil, func(s *story) { s.team("closed", "one") }},
		{"still has its gate label", nil, func(s *story) { s.team("open", "one") }},
		{"its last was onboard", nil, func(s *story) { s.call("onboard") }},
		{"answered: false", nil, func(s *story) { s.call("offboard") }},
		{"still queued", []string{"nsonboard.work.guard.team"}, func(*story) {}},
	} {
		s := newStory()
		s.onboard()
		c.tell(s)
		if err := errors.Join(s.Healed(), s.Tidy(c.queued)); err == nil || !strings.Contains(err.Error(), c.detail) {
			t.Errorf("want %q, got %v", c.detail, err)
		}
	}
}
