package nsmeta

import (
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// UnknownRequester is stamped where the webhook did not see the opt-in.
const UnknownRequester = "unknown"

// StampKeys are the annotations that are set once, when a namespace opts in.
var StampKeys = []string{v1alpha1.AnnotationRequestedBy, v1alpha1.AnnotationRequestedAt, v1alpha1.AnnotationOnboardingID}

// NewStamp returns the annotations of a namespace that opts in now.
func NewStamp(requester string, now time.Time) map[string]string {
	return map[string]string{
		v1alpha1.AnnotationRequestedBy:  requester,
		v1alpha1.AnnotationRequestedAt:  now.UTC().Format(time.RFC3339),
		v1alpha1.AnnotationOnboardingID: string(uuid.NewUUID()),
	}
}

// Stamped reports whether the annotations hold a whole stamp.
func Stamped(annotations map[string]string) bool {
	for _, key := range StampKeys {
		if annotations[key] == "" {
			return false
		}
	}
	return true
}
