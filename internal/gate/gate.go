// Package gate tells whether a namespace that is made while the webhook is away gets its gate.
package gate

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const (
	// PolicyName names the MutatingAdmissionPolicy that closes the gate, and its binding.
	PolicyName = "nsonboard-gate"

	// Warning is for a holdPods Component that has neither that policy nor a webhook that fails closed.
	Warning = "The namespace webhook's failure policy is Ignore, so a namespace made while nsonboard is down gets no gate. Set it to Fail for the full guarantee."
)

// PolicyVersions are the versions of MutatingAdmissionPolicy that can serve, the best first.
var PolicyVersions = []string{"v1", "v1beta1"}

// PolicyInstalled reports whether the policy and its binding exist. One that may not be read guarantees nothing.
func PolicyInstalled(ctx context.Context, api rest.Interface) (bool, error) {
	for _, version := range PolicyVersions {
		get := func(resource string) error {
			return api.Get().AbsPath("/apis/admissionregistration.k8s.io", version, resource, PolicyName).Do(ctx).Error()
		}
		err := get("mutatingadmissionpolicies")
		if err == nil {
			err = get("mutatingadmissionpolicybindings")
		}
		if err == nil {
			return true, nil
		}
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return false, fmt.Errorf("read MutatingAdmissionPolicy %s: %w", PolicyName, err)
		}
	}
	return false, nil
}
