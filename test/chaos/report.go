package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/nsonboard/nsonboard/test/chaos/check"
)

// outcome is what one seed came to.
type outcome struct {
	Seed uint64
	// Faults were injected and met. Unmet ones were set up, but nothing ran into them.
	Faults, Unmet []string
	Churn         map[string]int
	Checked       check.Counts
	// Exits counts the times that a replica ended by itself, for a reason that is allowed.
	Exits                int
	HealSeconds, Seconds float64
	Failure              string
}

// readOutcomes reads a results file, which may be yet to be made.
func readOutcomes(path string) ([]outcome, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var outcomes []outcome
	for decoder := json.NewDecoder(bytes.NewReader(data)); decoder.More(); {
		var o outcome
		if err := decoder.Decode(&o); err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

func appendOutcome(path string, o outcome) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(o), file.Close())
}

// report sums up a run, and returns the seeds that failed.
func report(out io.Writer, outcomes []outcome) (failed []outcome, err error) {
	injected, unmet, churn := map[string]int{}, map[string]int{}, map[string]int{}
	heals, allHeals := map[string][]float64{}, []float64(nil)
	var checked check.Counts
	exits := 0
	for _, o := range outcomes {
		if o.Failure != "" {
			failed = append(failed, o)
			continue
		}
		for _, name := range o.Faults {
			injected[name]++
			heals[name] = append(heals[name], o.HealSeconds)
		}
		for _, name := range o.Unmet {
			unmet[name]++
		}
		for kind, n := range o.Churn {
			churn[kind] += n
		}
		allHeals, exits = append(allHeals, o.HealSeconds), exits+o.Exits
		checked.Add(o.Checked)
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFAULT\tINJECTED\tUNMET\tHEALED IN: MEDIAN\tP90\tLONGEST")
	total, totalUnmet := 0, 0
	for _, f := range append(slices.Clone(catalogue), longOutage) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\n", f.name, injected[f.name], unmet[f.name], spread(heals[f.name]))
		total, totalUnmet = total+injected[f.name], totalUnmet+unmet[f.name]
	}
	fmt.Fprintf(table, "all\t%d\t%d\t%s\n", total, totalUnmet, spread(allHeals))
	err = table.Flush()

	var done []string
	for _, kind := range slices.Sorted(maps.Keys(churn)) {
		done = append(done, fmt.Sprintf("%s %d", kind, churn[kind]))
	}
	fmt.Fprintf(out, "\nChurn: %s.\n", strings.Join(done, ", "))
	fmt.Fprintf(out, "Checked: %d writes to etcd, %d parts turning Active, %d objects of others, %d pods behind a gate, %d hook calls, %d messages to the subscriber. The longest backlog was %d.\n",
		checked.Changes, checked.Activations, checked.ForeignObjects, checked.GatedPods, checked.HookCalls, checked.Messages, checked.LongestBacklog)
	fmt.Fprintf(out, "Replicas exited %d times, on losing the lease or for want of the API server at start.\n", exits)
	fmt.Fprintf(out, "%d seeds passed, which the figures are of, and %d failed.\n", len(outcomes)-len(failed), len(failed))
	return failed, err
}

func spread(seconds []float64) string {
	if len(seconds) == 0 {
		return "-\t-\t-"
	}
	slices.Sort(seconds)
	at := func(share float64) float64 { return seconds[int(math.Ceil(share*float64(len(seconds))))-1] }
	return fmt.Sprintf("%.1f s\t%.1f s\t%.1f s", at(0.5), at(0.9), at(1))
}
