package worker

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// shownFailures is how many objects' errors one message holds.
const shownFailures = 3

// failures gathers the errors of a part's objects. The first gives the reason.
type failures struct {
	all []error
	// troubled holds the kinds whose next object would only wait or fail as well.
	troubled []schema.GroupKind
}

func (f *failures) add(kind schema.GroupKind, err error) {
	if err == nil {
		return
	}
	f.all = append(f.all, err)
	if reason := cause.Reason(err); reason == v1alpha1.ReasonTimeout || (reason == v1alpha1.ReasonAPIUnavailable && len(f.all) >= shownFailures) {
		f.troubled = append(f.troubled, kind)
	}
}

func (f *failures) gaveUp(kind schema.GroupKind) bool { return slices.Contains(f.troubled, kind) }

func (f *failures) err() error {
	all := f.all
	if len(all) == 0 {
		return nil
	}
	var rest strings.Builder
	for _, err := range all[1:min(len(all), shownFailures)] {
		rest.WriteString("; " + err.Error())
	}
	if len(all) > shownFailures {
		fmt.Fprintf(&rest, "; and %d more", len(all)-shownFailures)
	}
	return &cause.Error{Reason: cause.Reason(all[0]), RetryAfter: cause.RetryAfter(all[0]), Err: fmt.Errorf("%w%s", all[0], rest.String())}
}
