package provisionertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/provisionertest"
)

// journal is an Attachment that notes its calls.
type journal struct{ lines []string }

func (j *journal) Add(_ context.Context, namespace string) error {
	j.lines = append(j.lines, "attach "+namespace)
	return nil
}

func (j *journal) Remove(namespace string) { j.lines = append(j.lines, "detach "+namespace) }

func TestADriverCallsAsAProcessDoes(t *testing.T) {
	j := &journal{}
	note := func(verb string) func(context.Context, provisioner.Namespace) error {
		return func(ctx context.Context, ns provisioner.Namespace) error {
			if j.lines = append(j.lines, verb+" "+string(ns.UID)); verb == "add" {
				return provisioner.Attach(ctx, j)
			}
			return nil
		}
	}
	d := provisionertest.New(t, provisioner.SubscriberFuncs{AddFunc: note("add"), ResyncFunc: note("resync"), RemoveFunc: note("remove")})
	old, fresh := provisioner.Namespace{Name: "team", UID: "1"}, provisioner.Namespace{Name: "team", UID: "2"}

	if err := errors.Join(d.Sync(old), d.Sync(old), d.Sync(fresh), d.Remove(old), d.Remove(fresh)); err != nil {
		t.Fatal(err)
	}

	want := "add 1, attach team, resync 1, detach team, add 2, attach team, remove 1, detach team, remove 2"
	if got := strings.Join(j.lines, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// failures is a test that only notes its errors.
type failures struct {
	testing.TB
	text string
}

func (f *failures) Errorf(format string, args ...any) { f.text += fmt.Sprintf(format, args...) }

func TestCheckLifecycleFindsACallThatIsNotIdempotent(t *testing.T) {
	exists, seen := false, &failures{TB: t}

	provisionertest.CheckLifecycle(seen, provisioner.SubscriberFuncs{
		AddFunc: func(context.Context, provisioner.Namespace) error {
			if exists {
				panic("the zone exists")
			}
			exists = true
			return nil
		},
		ResyncFunc: func(context.Context, provisioner.Namespace) error { return nil },
	}, provisioner.Namespace{Name: "team"})

	if want := "Add after a restart: panic: the zone exists"; seen.text != want {
		t.Errorf("got %q, want %q", seen.text, want)
	}
}
