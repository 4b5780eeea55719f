package cause

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Shown is how many errors of a ListError its message holds.
const Shown = 3

// Shortened returns as many texts as a message holds, and then counts the rest.
func Shortened(texts []string) []string {
	if len(texts) <= Shown {
		return texts
	}
	return append(texts[:Shown:Shown], fmt.Sprintf("and %d more", len(texts)-Shown))
}

// ListError is the errors of several objects. The first gives the reason.
type ListError []error

func (l ListError) Error() string {
	var texts []string
	for _, err := range l[:min(len(l), Shown)] {
		texts = append(texts, err.Error())
	}
	// So that one long error does not push the others out of the message.
	if share := MaxMessage/max(len(texts), 1) - len("; and 100 more"); len(strings.Join(texts, "; ")) > MaxMessage {
		for i, text := range texts {
			texts[i] = shorten(text, share)
		}
	}
	if len(l) > Shown {
		texts = append(texts, fmt.Sprintf("and %d more", len(l)-Shown))
	}
	return strings.Join(texts, "; ")
}

func (l ListError) Unwrap() []error { return l }

// Err is nil for an empty ListError.
func (l ListError) Err() error {
	if len(l) == 0 {
		return nil
	}
	blame := BlameOf(l[0])
	if slices.ContainsFunc(l, func(err error) bool { return BlameOf(err) != blame }) {
		blame = 0
	}
	return &Error{Reason: Reason(l[0]), RetryAfter: RetryAfter(l[0]), Blame: blame, Err: l}
}

// Each returns the errors of the ListError in err or, if it has none, err itself.
func Each(err error) []error {
	if list, ok := errors.AsType[ListError](err); ok || err == nil {
		return list
	}
	return []error{err}
}
