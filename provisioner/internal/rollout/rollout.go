// Package rollout decides how far a staged revision has come, and stores revisions.
package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Member is one of a Component's namespaces for which the rollout changes something.
type Member struct {
	Name   string
	Labels map[string]string
	// Joined is when it came to the Component. One that came during a rollout is in no wave.
	Joined time.Time
	// Updated means Active on the new revision.
	Updated bool
	// Regressed means that it fails on the new revision, and did not before the rollout.
	Regressed bool
	// Exempt means that no wave waits for it: it was failing already, or is paused or held back.
	Exempt bool
}

// Assign returns the members of each wave, and last the rest.
func Assign(waves []v1alpha1.Wave, members []Member, startedAt time.Time) ([][]Member, error) {
	rest := slices.DeleteFunc(slices.Clone(members), func(m Member) bool { return m.Joined.After(startedAt) })
	slices.SortFunc(rest, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	total := len(rest)
	assigned := make([][]Member, len(waves), len(waves)+1)
	for i, wave := range waves {
		selector, err := render.Selector(wave.Selector)
		size := total
		if err == nil && wave.Size != nil {
			size, err = intstr.GetScaledValueFromIntOrPercent(wave.Size, total, true)
		}
		if err != nil {
			return nil, fmt.Errorf("wave %d: %w", i+1, err)
		}
		// A namespace that cannot show a fault is no canary: it goes along, and takes no place.
		rest = slices.DeleteFunc(rest, func(m Member) bool {
			if size == 0 || !selector.Matches(labels.Set(m.Labels)) {
				return false
			}
			assigned[i] = append(assigned[i], m)
			if !m.Exempt {
				size--
			}
			return true
		})
	}
	return append(assigned, rest), nil
}

// Step is the state of a rollout after Advance.
type Step struct {
	Status v1alpha1.RolloutStatus
	// Reached lists the namespaces that may take the new revision. It is empty while Halted.
	Reached      []string
	Halted, Done bool
	// Wait is what is left of a pause.
	Wait time.Duration
}

// Advance moves a rollout on as far as it may go. The stored status may be nil, or that of another Target.
func Advance(spec *v1alpha1.Rollout, to Target, stored *v1alpha1.RolloutStatus, members []Member, now time.Time) (Step, error) {
	step := Step{Status: v1alpha1.RolloutStatus{Revision: to.Revision, Selector: to.Selector, StartedAt: micro(now), Wave: 1}}
	if stored != nil && to.Same(Target{Revision: stored.Revision, Selector: stored.Selector}) {
		step.Status = *stored
	}
	status := &step.Status
	waves, err := Assign(spec.Waves, members, status.StartedAt.Time)
	if err != nil {
		return step, err
	}
	status.Waves = int32(len(waves)) //nolint:gosec // the schema allows 32
	status.Wave = min(max(status.Wave, 1), status.Waves)
	status.Updated, status.NewFailures = 0, 0
	for _, m := range members {
		if m.Updated {
			status.Updated++
		}
		if m.Regressed {
			status.NewFailures++
		}
	}
	if step.Halted = status.NewFailures > spec.MaxFailures; step.Halted {
		status.WaveDoneAt = nil
		return step, nil
	}

	step.passWaves(waves, spec.Pause, now)
	for _, m := range slices.Concat(waves[:status.Wave]...) {
		step.Reached = append(step.Reached, m.Name)
	}
	return step, nil
}

func (s *Step) passWaves(waves [][]Member, pause *metav1.Duration, now time.Time) {
	status := &s.Status
	unfinished := func(m Member) bool { return !m.Updated && !m.Exempt && !m.Regressed }
	for !slices.ContainsFunc(slices.Concat(waves[:status.Wave]...), unfinished) {
		if s.Done = len(slices.Concat(waves[status.Wave:]...)) == 0; s.Done {
			return
		}
		if pause != nil && len(waves[status.Wave-1]) > 0 {
			if status.WaveDoneAt == nil {
				status.WaveDoneAt = new(micro(now))
			}
			if s.Wait = max(pause.Duration-now.Sub(status.WaveDoneAt.Time), 0); s.Wait > 0 {
				return
			}
		}
		status.Wave, status.WaveDoneAt = status.Wave+1, nil
	}
}

// micro cuts a time to what is stored of it, so that it compares equal when read back.
func micro(t time.Time) metav1.MicroTime { return metav1.NewMicroTime(t.Truncate(time.Microsecond)) }
