// Package removals guards against many namespaces losing a Component's objects at once.
package removals

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// Window is the time over which removals are added up, and for which an approval holds.
	Window = 10 * time.Minute
	// alwaysAllowed is how many removals need no approval, whatever their share.
	alwaysAllowed = 10
)

var defaultLimit = intstr.FromString("25%")

// overLimit reports whether it takes an approval for some of the namespaces that a Component serves to lose its objects.
func overLimit(spec *v1alpha1.ComponentSpec, losing, served int) bool {
	limit := &defaultLimit
	if spec.Rollout != nil && spec.Rollout.MaxRemovals != nil {
		limit = spec.Rollout.MaxRemovals
	}
	allowed, err := intstr.GetScaledValueFromIntOrPercent(limit, served, false)
	return losing > alwaysAllowed && (err != nil || losing > allowed)
}

// HowToApprove is the advice that goes with every warning, refusal and status of the guard.
func HowToApprove(component string) string {
	return fmt.Sprintf("run `nsonboard approve %s`, or set its annotation %s to the time now (RFC 3339)", component, v1alpha1.AnnotationApproveRemovals)
}

// HowToKeep is the way out of a deletion, which Kubernetes can't undo.
const HowToKeep = "apply it under another name, which takes them over, or set spec.removalPolicy to Orphan, which abandons them"
