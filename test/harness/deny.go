package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const denyPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]q}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[2]q}}
    resourceRules:
      - {apiGroups: [%[3]q], apiVersions: ['*'], resources: [%[4]q], resourceNames: [%[5]q], operations: [CREATE, UPDATE]}
  validations: [{expression: 'false', message: %[6]q}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]q}
spec: {policyName: %[1]q, validationActions: [Deny]}
`

// Deny installs an admission policy that refuses to write one object, and returns once it is
// in force. The object is a Namespace or lies in one that exists, and is valid but not there yet.
func (u *User) Deny(ctx context.Context, object *unstructured.Unstructured, message string) (allow func(context.Context) error, err error) {
	kind := object.GroupVersionKind()
	mapping, err := u.RESTMapper().RESTMapping(kind.GroupKind())
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(object.GetNamespace(), object.GetName())
	policy := fmt.Sprintf(denyPolicy, "no-"+object.GetName()+"-in-"+namespace,
		namespace, kind.Group, mapping.Resource.Resource, object.GetName(), message)
	if err := u.ApplyYAML(ctx, policy); err != nil {
		return nil, err
	}
	installed, err := ParseYAML(policy)
	if err != nil {
		return nil, err
	}
	allow = func(ctx context.Context) error {
		return errors.Join(u.Delete(ctx, installed[1]), u.Delete(ctx, installed[0]))
	}
	return allow, Poll(ctx, startTimeout, func(ctx context.Context) error {
		if err := u.Create(ctx, object.DeepCopy(), client.DryRunAll); err == nil || !strings.Contains(err.Error(), message) {
			return errors.Join(errors.New("the policy is not in force"), err)
		}
		return nil
	})
}
