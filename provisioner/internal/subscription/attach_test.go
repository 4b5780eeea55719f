package subscription

import (
	"context"
	"errors"
	"strings"
	"testing"
)

// trace is a State that writes + for each Add and - for each Remove.
type trace struct{ text string }

func (t *trace) Add(context.Context, string) error { t.text += "+"; return nil }
func (t *trace) Remove(string)                     { t.text += "-" }

func TestALateReleaseOfAnEarlierNamespaceSparesTheNewOne(t *testing.T) {
	var table Attachments
	state := &trace{}
	stuck, fresh := table.Holder("team", "old"), table.Holder("team", "new")

	if err := errors.Join(stuck.Attach(t.Context(), state), fresh.Attach(t.Context(), state)); err != nil {
		t.Fatal(err)
	}
	if stuck.Release(); state.text != "+-+" {
		t.Errorf("got %s, want the old one removed before the new one is added, and no more", state.text)
	}
	if fresh.Release(); state.text != "+-+-" || len(table.attachments) > 0 {
		t.Errorf("got %s and %d attachments, want it removed and forgotten", state.text, len(table.attachments))
	}
	if err := fresh.Attach(t.Context(), state); err == nil {
		t.Error("a namespace that has left was attached")
	}
}

type byValue struct {
	*trace
	_ []string
}

func TestAStateThatCannotBeComparedIsRefused(t *testing.T) {
	err := new(Attachments).Holder("team", "uid").Attach(t.Context(), byValue{})
	if err == nil || !strings.Contains(err.Error(), "pass a pointer") {
		t.Errorf("got %v", err)
	}
}
