package cause

import (
	"fmt"
	"strings"
	"testing"
)

func TestALongErrorLeavesRoomForTheOthers(t *testing.T) {
	var list ListError
	for _, kind := range []string{"Job", "Service", "Claim", "Pod"} {
		list = append(list, fmt.Errorf("%s: %s: the %[1]s is immutable", kind, strings.Repeat("x", 2000)))
	}
	message := Message(list.Error())
	for _, want := range []string{"Job: x", "Job is immutable; Service: x", "Service is immutable; Claim: x", "Claim is immutable; and 1 more"} {
		if !strings.Contains(message, want) {
			t.Errorf("%q is not in %s", want, message)
		}
	}
}
