package core

import (
	"reflect"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var rolloutStart = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// membersOf reads a list such as "a:updated b:dev:exempt c".
func membersOf(list string) (members []member) {
	for entry := range strings.FieldsSeq(list) {
		name, traits, _ := strings.Cut(entry, ":")
		has := func(trait string) bool { return strings.Contains(traits, trait) }
		m := member{name: name, joined: rolloutStart, updated: has("updated"), regressed: has("regressed"), exempt: has("exempt")}
		if has("late") {
			m.joined = rolloutStart.Add(time.Microsecond)
		}
		if has("dev") {
			m.labels = map[string]string{"env": "dev"}
		}
		members = append(members, m)
	}
	return members
}

func sized(sizes ...string) (waves []v1alpha1.Wave) {
	for _, size := range sizes {
		waves = append(waves, v1alpha1.Wave{Size: new(intstr.Parse(size))})
	}
	return waves
}

func TestAssignWaves(t *testing.T) {
	dev := &metav1.LabelSelector{MatchLabels: map[string]string{"env": "dev"}}
	for title, c := range map[string]struct {
		waves []v1alpha1.Wave
		// want has the names of each wave, and last the rest.
		members, want string
	}{
		"no waves":                         {nil, "a b", "ab"},
		"no members":                       {sized("50%"), "", "|"},
		"sizes":                            {sized("1", "2"), "a b c d e", "a|bc|de"},
		"a size past the end":              {sized("5", "1"), "a b", "ab||"},
		"a percentage rounds up":           {sized("21%"), "a b c d e", "ab|cde"},
		"a percentage is of all":           {sized("50%", "50%"), "a b c d", "ab|cd|"},
		"a selector takes every match":     {[]v1alpha1.Wave{{Selector: dev}}, "a b:dev c d:dev", "bd|ac"},
		"a selector with a size":           {[]v1alpha1.Wave{{Selector: dev, Size: new(intstr.FromInt32(1))}}, "a b:dev c:dev", "b|ac"},
		"a selector without a match":       {[]v1alpha1.Wave{{Selector: dev}}, "a b", "|ab"},
		"the first wave that matches wins": {append(sized("1"), v1alpha1.Wave{Selector: dev}), "a:dev b c:dev", "a|c|b"},
		"an exempt member takes no place":  {sized("1"), "a:exempt b c:exempt d", "ab|cd"},
		"a late joiner is in no wave":      {sized("1"), "a:late b c", "b|c"},
		"a late joiner adds to no share":   {sized("50%"), "a b c:late", "a|b"},
	} {
		t.Run(title, func(t *testing.T) {
			members := membersOf(c.members)
			waves, err := assignWaves(c.waves, members, rolloutStart)
			if err != nil {
				t.Fatal(err)
			}
			names := make([]string, len(waves))
			for i, wave := range waves {
				for _, m := range wave {
					names[i] += m.name
				}
			}
			if got := strings.Join(names, "|"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if !reflect.DeepEqual(members, membersOf(c.members)) {
				t.Errorf("the caller's members became %+v", members)
			}
		})
	}
}

func TestAFaultyWaveIsNamedAndReachesNobody(t *testing.T) {
	for title, faulty := range map[string]v1alpha1.Wave{
		"size":     sized("half")[0],
		"selector": {Selector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: "Near"}}}},
	} {
		next, err := advance(&v1alpha1.Rollout{Waves: append(sized("1"), faulty)}, snapshot{revision: "new"}, nil, membersOf("a b"), rolloutStart)
		if err == nil || !strings.HasPrefix(err.Error(), "wave 2: ") || len(next.reached) > 0 {
			t.Errorf("%s: reached %v with the error %v, want nobody and an error about wave 2", title, next.reached, err)
		}
	}
}

func TestAdvance(t *testing.T) {
	const pause = 10 * time.Minute
	now := rolloutStart.Add(time.Hour)
	plain := v1alpha1.Rollout{Waves: sized("1", "1")}
	pausing := v1alpha1.Rollout{Waves: plain.Waves, Pause: &metav1.Duration{Duration: pause}}
	tolerant := v1alpha1.Rollout{Waves: plain.Waves, MaxFailures: 1}
	devFirst := v1alpha1.Rollout{Waves: []v1alpha1.Wave{{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"env": "dev"}}}}, Pause: pausing.Pause}
	at := func(wave int32) *v1alpha1.RolloutStatus {
		return &v1alpha1.RolloutStatus{Revision: "new", StartedAt: micro(rolloutStart), Wave: wave, Updated: 7, NewFailures: 7}
	}
	doneFor := func(elapsed time.Duration) *v1alpha1.RolloutStatus {
		status := at(1)
		status.WaveDoneAt = new(micro(now.Add(-elapsed)))
		return status
	}
	type outcome struct {
		wave, updated, failures int32
		reached                 string
		halted, done, paused    bool
		wait                    time.Duration
	}
	for title, c := range map[string]struct {
		spec    v1alpha1.Rollout
		stored  *v1alpha1.RolloutStatus
		members string
		want    outcome
	}{
		"it begins with the first wave":   {plain, nil, "a b c", outcome{wave: 1, reached: "a"}},
		"a finished wave opens the next":  {plain, at(1), "a:updated b c", outcome{wave: 2, updated: 1, reached: "ab"}},
		"it passes several waves at once": {plain, at(1), "a:updated b:updated c", outcome{wave: 3, updated: 2, reached: "abc"}},
		"it ends with the rest":           {plain, at(3), "a:updated b:updated c:updated", outcome{wave: 3, updated: 3, reached: "abc", done: true}},
		"an exempt member is not awaited": {plain, at(1), "a:exempt b:updated c d", outcome{wave: 2, updated: 1, reached: "abc"}},
		"a late joiner is not awaited":    {plain, at(1), "a:late b:updated", outcome{wave: 1, updated: 1, reached: "b", done: true}},

		"a pause begins":                {pausing, at(1), "a:updated b", outcome{wave: 1, updated: 1, reached: "a", paused: true, wait: pause}},
		"a stored pause goes on":        {pausing, doneFor(pause - time.Second), "a:updated b", outcome{wave: 1, updated: 1, reached: "a", paused: true, wait: time.Second}},
		"a pause ends":                  {pausing, doneFor(pause), "a:updated b", outcome{wave: 2, updated: 1, reached: "ab"}},
		"each wave has its own pause":   {pausing, doneFor(3 * pause), "a:updated b:updated c", outcome{wave: 2, updated: 2, reached: "ab", paused: true, wait: pause}},
		"no pause after the last":       {pausing, at(1), "a:updated", outcome{wave: 1, updated: 1, reached: "a", done: true}},
		"no pause after an empty wave":  {devFirst, nil, "a b", outcome{wave: 2, reached: "ab"}},
		"a new failure halts it":        {plain, at(2), "a:updated b:regressed c", outcome{wave: 2, updated: 1, failures: 1, halted: true}},
		"a halt drops the pause":        {pausing, doneFor(time.Minute), "a:regressed b", outcome{wave: 1, failures: 1, halted: true}},
		"it bears maxFailures":          {tolerant, at(1), "a:regressed b c", outcome{wave: 2, failures: 1, reached: "ab"}},
		"one more halts it":             {tolerant, at(2), "a:regressed b:regressed c", outcome{wave: 2, failures: 2, halted: true}},
		"it resumes at the stored wave": {plain, at(2), "a b c", outcome{wave: 2, reached: "ab"}},
		"an earlier wave still counts":  {plain, at(2), "a b:updated c", outcome{wave: 2, updated: 1, reached: "ab"}},
		"a stored wave past the end":    {plain, at(9), "a b c", outcome{wave: 3, reached: "abc"}},
		"a stored wave of zero":         {plain, at(0), "a b c", outcome{wave: 1, reached: "a"}},
	} {
		t.Run(title, func(t *testing.T) {
			before := c.stored.DeepCopy()
			next, err := advance(&c.spec, snapshot{revision: "new"}, c.stored, membersOf(c.members), now)
			if err != nil {
				t.Fatal(err)
			}
			got := outcome{
				wave: next.status.Wave, updated: next.status.Updated, failures: next.status.NewFailures, reached: strings.Join(next.reached, ""),
				halted: next.halted, done: next.done, paused: next.status.WaveDoneAt != nil, wait: next.wait,
			}
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
			if !reflect.DeepEqual(c.stored, before) {
				t.Errorf("the stored status became %+v", c.stored)
			}
		})
	}
}

func TestAnotherTargetStartsTheRolloutAfresh(t *testing.T) {
	stored := &v1alpha1.RolloutStatus{Revision: "one", Selector: "env=dev", StartedAt: micro(rolloutStart), Wave: 2, WaveDoneAt: new(micro(rolloutStart))}
	restart := rolloutStart.Add(time.Hour)
	for _, to := range []snapshot{{revision: "two", selector: "env=dev"}, {revision: "one", selector: "env=prod"}} {
		// The API server keeps no nanoseconds.
		next, err := advance(&v1alpha1.Rollout{Waves: sized("1")}, to, stored, membersOf("a:late b"), restart.Add(time.Nanosecond))
		want := v1alpha1.RolloutStatus{Revision: to.revision, Selector: to.selector, StartedAt: metav1.NewMicroTime(restart), Wave: 1, Waves: 2}
		if err != nil || next.status != want || strings.Join(next.reached, "") != "a" {
			t.Errorf("%+v: got %+v and %v, want %+v with a reached", to, next, err, want)
		}
	}
}
