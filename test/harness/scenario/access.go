package scenario

import (
	"cmp"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
)

// User returns the user Name(base), once it has the cluster-wide rights in the YAML list of rules.
func (s *Scenario) User(base, rules string) *harness.User {
	s.T.Helper()
	user, err := s.ControlPlane.User(s.Name(base))
	s.Must(err)
	s.Grant(s.Name(base), rules)
	return user
}

// Grant adds the YAML list of rules to a user's cluster-wide rights, and waits until they hold.
func (s *Scenario) Grant(user, rules string) {
	s.T.Helper()
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: s.Name("grant") + "-"}}
	s.Must(yaml.UnmarshalStrict([]byte(rules), &role.Rules))
	s.Create(role)
	s.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
	})
	rule := role.Rules[0]
	s.Eventually("the rights of "+user, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0], Name: cmp.Or(rule.ResourceNames...),
			},
		}}
		if s.Create(review); !review.Status.Allowed {
			return fmt.Errorf("%v is not allowed", rule)
		}
		return nil
	})
}

// Deny has admission refuse an object with the message, until allow is called. See [harness.User.Deny].
func (s *Scenario) Deny(ref Ref, message string) (allow func()) {
	s.T.Helper()
	remove, err := s.Admin.Deny(s.Context(), ref.Object(), message)
	s.Must(err)
	return func() { s.Must(remove(s.Context())) }
}
