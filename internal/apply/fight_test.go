package apply

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAFightIsOneWriterUndoingRepairsInARow(t *testing.T) {
	one, two := func(int) string { return "a" }, func(round int) string { return fmt.Sprint(round % 2) }
	for name, c := range map[string]struct {
		rival  func(round int) string
		lasted time.Duration
		fight  bool
	}{
		"at once": {one, time.Millisecond, true}, "after a while": {one, 10 * time.Second, true},
		"now and then": {one, time.Minute, false}, "by several": {two, time.Millisecond, false},
	} {
		var f fight
		now := time.Unix(1e9, 0)
		for round := range fightRepairs {
			now = now.Add(c.lasted)
			if err := f.undone(now); err != nil {
				t.Fatalf("%s: repair %d is refused: %v", name, round+1, err)
			}
			f.repaired(c.rival(round), now)
		}

		if err := f.held(now.Add(c.lasted)); (err != nil) != c.fight {
			t.Errorf("%s: as long after the last repair, got %v", name, err)
		}
		if err := f.held(now.Add(2*c.lasted + time.Second)); err != nil {
			t.Errorf("%s: a repair that has lasted does not end it: %v", name, err)
		}
		if err := f.undone(now.Add(c.lasted)); (err != nil) != c.fight {
			t.Errorf("%s: undone once more, got %v", name, err)
		}
		if err := f.undone(now.Add(max(fightBackoff, c.lasted))); err != nil {
			t.Errorf("%s: no repair after the back-off: %v", name, err)
		}
	}
}

func TestOnlyAFullCountLetsARecreateGoAhead(t *testing.T) {
	for usage, want := range map[string]bool{
		"requested: count/roles.rbac=1, used: count/roles.rbac=3, limited: count/roles.rbac=3": true,
		"requested: secrets=1, used: secrets=1, limited: secrets=1":                            true,
		"requested: secrets=1, used: secrets=2, limited: secrets=1":                            false,
		"requested: cpu=2,pods=1, used: cpu=1,pods=1, limited: cpu=1,pods=1":                   false,
	} {
		if got := oneTooMany(apierrors.NewForbidden(corev1.Resource("secrets"), "a", errors.New("exceeded quota: q, "+usage))); got != want {
			t.Errorf("%s: got %t", usage, got)
		}
		policy := errors.New("ValidatingAdmissionPolicy 'p' with binding 'b' denied request: exceeded quota: q, " + usage)
		if oneTooMany(apierrors.NewForbidden(corev1.Resource("secrets"), "a", policy)) {
			t.Errorf("%s: a policy passes for a quota", usage)
		}
	}
}
