package check

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/test/harness"
)

// withPart gives a namespace one part. Active, it is the whole of what the namespace needs.
func withPart(ns *corev1.Namespace, component, revision, reason string) *corev1.Namespace {
	status := corev1.ConditionFalse
	if reason == provisioned {
		status, ns.Labels[harness.PhaseLabel] = corev1.ConditionTrue, harness.Active
	}
	metav1.SetMetaDataAnnotation(&ns.ObjectMeta, harness.Prefix+"parts", component+"="+revision+".inputs")
	metav1.SetMetaDataAnnotation(&ns.ObjectMeta, harness.OnboardingIDAnnotation, "id")
	ns.Status.Conditions = []corev1.NamespaceCondition{
		{Type: corev1.NamespaceConditionType(harness.Prefix + component), Status: status, Reason: reason}, {Type: harness.OnboardedCondition, Status: status},
	}
	return ns
}

const provisioned = "Provisioned"

// storyOf has one Component, and no namespace yet.
func storyOf(component string) *story {
	s := emptyStory()
	s.component(component, 1, "one")
	return s
}

func (s *story) activate(component, level string) {
	s.Name("team")
	s.put(teamKey, withPart(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: "team", UID: "uid", Labels: map[string]string{harness.EnabledLabel: "true"}, Annotations: map[string]string{LevelAnnotation: level},
	}}, component, "one", provisioned))
}

func (s *story) leave(level string) {
	s.put(teamKey, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", UID: "uid", Annotations: map[string]string{LevelAnnotation: level}}})
}

func (s *story) serve(messageType, hash, size string) {
	m := Message{Type: messageType}
	m.Data.Namespace, m.Data.UID, m.Data.Hash, m.Data.Params.Size = "team", "uid", hash, size
	s.Served(m)
}

var copyKey = Key{"secrets", "team", Source.Name}

func (s *story) rotate(value string) {
	s.put(Source, &corev1.Secret{Data: map[string][]byte{"value": []byte(value)}})
}

func (s *story) copy(value string) {
	s.put(copyKey, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{harness.ComponentLabel: Pull, generationMark: "1"}},
		Data:       map[string][]byte{"value": []byte(value)},
	})
}

// ending is a history, and a piece of what the checker must say of it. With no complaint it must pass.
type ending struct {
	complaint string
	tell      func(*story)
}

func judge(t *testing.T, begin func() *story, endings []ending) {
	t.Helper()
	for i, e := range endings {
		s := begin()
		e.tell(s)
		err := errors.Join(s.err, s.Healed())
		if (err == nil) != (e.complaint == "") || (err != nil && !strings.Contains(err.Error(), e.complaint)) {
			t.Errorf("ending %d: want %q, got %v", i, e.complaint, err)
		}
	}
}

func TestAnExternalPartFollowsItsSubscriber(t *testing.T) {
	onboard := func(s *story) { s.serve(Provision, "one.inputs", "small"); s.activate(DNS, OwnLevel) }
	judge(t, func() *story { return storyOf(DNS) }, []ending{
		{"", onboard},
		{"", func(s *story) { onboard(s); s.serve(Remove, "", ""); s.leave(OwnLevel) }},
		{"has not served", func(s *story) { s.activate(DNS, OwnLevel) }},
		{"has not served", func(s *story) { s.serve(Provision, "one.earlier", "small"); s.activate(DNS, OwnLevel) }},
		{"has not served", func(s *story) { s.serve(Provision, "one.inputs", "large"); s.activate(DNS, OwnLevel) }},
		{"owed a message", func(s *story) { onboard(s); s.serve(Remove, "", "") }},
		{"owed a message", func(s *story) { onboard(s); s.leave(OwnLevel) }},
		{"owed a message", func(s *story) { onboard(s); s.put(teamKey, nil) }},
	})
}

func TestACopyFollowsItsSourceAndAPatchIsTakenBack(t *testing.T) {
	begin := func() *story {
		s := storyOf(Pull)
		s.rotate("old")
		s.copy("old")
		return s
	}
	judge(t, begin, []ending{
		{"", func(s *story) { s.rotate("new"); s.activate(Pull, patchedLevel); s.copy("new") }},
		{"", func(s *story) { s.activate(Pull, patchedLevel); s.put(copyKey, nil); s.leave(OwnLevel) }},
		{`holds "old", not "new"`, func(s *story) { s.activate(Pull, patchedLevel); s.rotate("new") }},
		{`turned Active, but secrets/team/registry holds "odd"`, func(s *story) { s.copy("odd"); s.activate(Pull, patchedLevel) }},
		{"registry should be gone", func(s *story) { s.activate(Pull, patchedLevel); s.leave(OwnLevel) }},
		{"turned Active, but the level", func(s *story) { s.activate(Pull, OwnLevel) }},
		{`is "tenant", not "platform"`, func(s *story) { s.activate(Pull, patchedLevel); s.activate(Pull, OwnLevel) }},
		{`is "platform", not "tenant"`, func(s *story) { s.activate(Pull, patchedLevel); s.leave(patchedLevel) }},
		{`is "", not "tenant"`, func(s *story) { s.activate(Pull, patchedLevel); s.leave("") }},
	})
}
