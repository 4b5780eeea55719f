package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/client-go/util/jsonpath"

	"github.com/nsonboard/nsonboard/test/harness"
)

// WaitNamespace waits until check accepts the namespace, and returns it as it was then.
func (s *Scenario) WaitNamespace(name, what string, check func(*corev1.Namespace) bool) *corev1.Namespace {
	s.T.Helper()
	var namespace *corev1.Namespace
	s.Eventually(what, func() error {
		s.T.Helper()
		if namespace = s.GetNamespace(name); !check(namespace) {
			return errors.New(harness.Describe(namespace))
		}
		return nil
	})
	return namespace
}

// WaitPhase waits for a namespace's phase label. The empty phase is that of one not onboarded.
func (s *Scenario) WaitPhase(name, phase string) *corev1.Namespace {
	s.T.Helper()
	return s.WaitNamespace(name, fmt.Sprintf("the phase %q", phase), func(namespace *corev1.Namespace) bool {
		return namespace.Labels[harness.PhaseLabel] == phase
	})
}

// WaitPart waits until a part is in the state, with each text in its reason or message.
// The empty state is that of no part.
func (s *Scenario) WaitPart(namespace, component, state string, texts ...string) harness.Part {
	s.T.Helper()
	what := fmt.Sprintf("the part %s to be %q %q", component, state, texts)
	return harness.PartOf(s.WaitNamespace(namespace, what, func(namespace *corev1.Namespace) bool {
		part := harness.PartOf(namespace, component)
		return part.State == state && Contains(part.Reason+": "+part.Message, texts...) == nil
	}), component)
}

// WaitObject waits until an object exists.
func (s *Scenario) WaitObject(ref Ref) (object *unstructured.Unstructured) {
	s.T.Helper()
	s.Eventually(ref.String(), func() (err error) {
		object, err = s.Lookup(ref)
		return err
	})
	return object
}

// WaitGone waits until none of the objects exists.
func (s *Scenario) WaitGone(refs ...Ref) {
	s.T.Helper()
	s.Eventually("a deletion", func() error { return s.Absent(refs...) })
}

// Absent returns an error if one of the objects exists.
func (s *Scenario) Absent(refs ...Ref) error {
	for _, ref := range refs {
		if _, err := s.Lookup(ref); !apierrors.IsNotFound(err) {
			return cmp.Or(err, fmt.Errorf("%s exists", ref))
		}
	}
	return nil
}

// Field returns what kubectl's -o jsonpath prints for a path such as .data.key; a missing field is empty.
func (s *Scenario) Field(ref Ref, path string) string {
	s.T.Helper()
	value, err := s.field(ref, path)
	s.Must(err)
	return value
}

// HasField returns an error unless the object exists and Field is as wanted.
func (s *Scenario) HasField(ref Ref, path, want string) error {
	got, err := s.field(ref, path)
	if err == nil && got != want {
		return fmt.Errorf("%s of %s is %q, want %q", path, ref, got, want)
	}
	return err
}

// WaitField waits for HasField.
func (s *Scenario) WaitField(ref Ref, path, want string) {
	s.T.Helper()
	s.Eventually("a field", func() error { return s.HasField(ref, path, want) })
}

func (s *Scenario) field(ref Ref, path string) (string, error) {
	query := jsonpath.New(path).AllowMissingKeys(true)
	if err := query.Parse("{" + path + "}"); err != nil {
		return "", harness.Permanent(err)
	}
	object, err := s.Lookup(ref)
	if err != nil {
		return "", err
	}
	var value strings.Builder
	err = query.Execute(&value, object.Object)
	return value.String(), err
}

// Unchanged notes the objects' resourceVersions, and returns a check that they are still the same.
func (s *Scenario) Unchanged(refs ...Ref) func() error {
	s.T.Helper()
	before := map[Ref]*unstructured.Unstructured{}
	for _, ref := range refs {
		before[ref] = s.Get(ref)
	}
	return func() error {
		for ref, was := range before {
			now, err := s.Lookup(ref)
			if err != nil {
				return err
			}
			if now.GetResourceVersion() != was.GetResourceVersion() {
				return fmt.Errorf("%s changed:\n%s", ref, diff.Diff(was.Object, now.Object))
			}
		}
		return nil
	}
}

// Contains returns an error unless the text has every one of the parts.
func Contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("no %q in: %s", part, text)
		}
	}
	return nil
}

// Refused wants an error that has every one of the texts.
func (s *Scenario) Refused(err error, texts ...string) {
	s.T.Helper()
	if err == nil {
		s.T.Fatalf("it succeeded, want an error with %q", texts)
	}
	s.Must(Contains(err.Error(), texts...))
}
