package apply

import (
	"fmt"
	"time"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// It is a fight when one writer undoes so many repairs in a row, each within fightGap.
	fightRepairs = 8
	fightGap     = 15 * time.Second
	// fightBackoff is the time between repairs in a fight. They go on, so that a tenant's script can't win for good.
	fightBackoff = 20 * time.Second
)

// fight counts the repairs of one object that the same writer has undone.
type fight struct {
	// hash is that of the manifest, and rival says who changes what.
	hash, rival string
	repairs     int
	repairedAt  time.Time
	// lasted is how long the last repair that was undone had held. Waiting is set until the next one.
	lasted  time.Duration
	waiting bool
}

func (f *fight) conflict(retryAfter time.Duration) error {
	if f.repairs < fightRepairs || retryAfter <= 0 {
		return nil
	}
	return &cause.Error{Reason: v1alpha1.ReasonConflict, RetryAfter: retryAfter, Err: fmt.Errorf(
		"%s, and undoes each repair; stop that writer, or take the field out of the manifest", f.rival)}
}

// undone notes that the object has drifted. Its error says not to repair it yet.
func (f *fight) undone(now time.Time) error {
	if !f.waiting {
		f.lasted, f.waiting = now.Sub(f.repairedAt), true
	}
	if f.lasted > fightGap {
		f.repairs = 0
	}
	return f.conflict(fightBackoff - now.Sub(f.repairedAt))
}

func (f *fight) repaired(rival string, now time.Time) {
	if rival != f.rival || rival == "" {
		f.repairs = 0
	}
	f.rival, f.repairs, f.repairedAt, f.waiting = rival, f.repairs+1, now, false
}

// held is for an object that is intact. A fight is over once a repair has lasted clearly longer than the one before.
func (f *fight) held(now time.Time) error {
	return f.conflict(2*f.lasted + time.Second - now.Sub(f.repairedAt))
}
