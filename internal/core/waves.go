package core

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// member is one of a Component's namespaces for which the rollout changes something.
type member struct {
	name   string
	labels map[string]string
	// joined is when it came to the Component. One that came during a rollout is in no wave.
	joined time.Time
	// updated means Active on the new revision, but for what others hold up.
	updated bool
	// regressed means that it fails on the new revision, and did not before the rollout.
	regressed bool
	// exempt means that no wave waits for it: it was failing already, or is paused or held back.
	exempt bool
}

// assignWaves returns the members of each wave, and last the rest. They come in order of name.
func assignWaves(waves []v1alpha1.Wave, members []member, startedAt time.Time) ([][]member, error) {
	rest := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return m.joined.After(startedAt) })
	total := len(rest)
	assigned := make([][]member, len(waves), len(waves)+1)
	for i, wave := range waves {
		selector, err := nsmeta.ParseSelector(wave.Selector)
		size := total
		if err == nil && wave.Size != nil {
			size, err = intstr.GetScaledValueFromIntOrPercent(wave.Size, total, true)
		}
		if err != nil {
			return nil, fmt.Errorf("wave %d: %w", i+1, err)
		}
		// A namespace that cannot show a fault is no canary: it goes along, and takes no place.
		rest = slices.DeleteFunc(rest, func(m member) bool {
			if size == 0 || !selector.Matches(labels.Set(m.labels)) {
				return false
			}
			assigned[i] = append(assigned[i], m)
			if !m.exempt {
				size--
			}
			return true
		})
	}
	return append(assigned, rest), nil
}

// step is the state of a rollout after advance.
type step struct {
	status v1alpha1.RolloutStatus
	// reached lists the namespaces that may take the new revision. It is empty while halted.
	reached      []string
	halted, done bool
	// wait is what is left of a pause.
	wait time.Duration
}

// advance moves a rollout on as far as it may go. The stored status may be nil, or that of another snapshot.
func advance(spec *v1alpha1.Rollout, to snapshot, stored *v1alpha1.RolloutStatus, members []member, now time.Time) (step, error) {
	next := step{status: v1alpha1.RolloutStatus{Revision: to.revision, Selector: to.selector, Match: to.audience.Match, StartedAt: micro(now), Wave: 1}}
	if to.isOf(stored) {
		next.status = *stored
	}
	status := &next.status
	waves, err := assignWaves(spec.Waves, members, status.StartedAt.Time)
	if err != nil {
		return next, err
	}
	status.Waves = int32(len(waves)) //nolint:gosec // the schema allows 32
	status.Wave = min(max(status.Wave, 1), status.Waves)
	status.Updated, status.NewFailures = 0, 0
	for _, m := range members {
		if m.updated {
			status.Updated++
		}
		if m.regressed {
			status.NewFailures++
		}
	}
	if next.halted = status.NewFailures > spec.MaxFailures; next.halted {
		status.WaveDoneAt = nil
		return next, nil
	}

	next.passWaves(waves, spec.Pause, now)
	next.reached = namesUpTo(waves, status.Wave)
	return next, nil
}

func namesUpTo(waves [][]member, wave int32) (names []string) {
	for _, m := range slices.Concat(waves[:min(max(int(wave), 0), len(waves))]...) {
		names = append(names, m.name)
	}
	return names
}

func (s *step) passWaves(waves [][]member, pause *metav1.Duration, now time.Time) {
	status := &s.status
	unfinished := func(m member) bool { return !m.updated && !m.exempt && !m.regressed }
	for !slices.ContainsFunc(slices.Concat(waves[:status.Wave]...), unfinished) {
		if s.done = len(slices.Concat(waves[status.Wave:]...)) == 0; s.done {
			return
		}
		if pause != nil && len(waves[status.Wave-1]) > 0 {
			if status.WaveDoneAt == nil {
				status.WaveDoneAt = new(micro(now))
			}
			if s.wait = max(pause.Duration-now.Sub(status.WaveDoneAt.Time), 0); s.wait > 0 {
				return
			}
		}
		status.Wave, status.WaveDoneAt = status.Wave+1, nil
	}
}

// micro cuts a time to what is stored of it, so that it compares equal when read back.
func micro(t time.Time) metav1.MicroTime { return metav1.NewMicroTime(t.Truncate(time.Microsecond)) }
