package worker

import (
	"fmt"
	"strings"

	"github.com/nsonboard/nsonboard/internal/cause"
)

// shownFailures is how many objects' errors one message holds.
const shownFailures = 3

// failures gathers the errors of a part's objects. The first gives the reason.
type failures []error

// add reports whether to stop: when the API server is in trouble, the next object would only add to it.
func (f *failures) add(err error) (stop bool) {
	if err == nil {
		return false
	}
	*f = append(*f, err)
	reason := cause.Reason(err)
	return reason == cause.Timeout || (reason == cause.Unavailable && len(*f) >= shownFailures)
}

func (f *failures) err() error {
	all := *f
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
