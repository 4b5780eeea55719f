package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// results holds each measure's value in every run, in the order of first appearance.
type results struct {
	names  []string
	values map[string][]float64
	// prefix goes before each name, to tell builds or settings apart.
	prefix string
}

func (r *results) add(name string, value float64) {
	if name = r.prefix + name; r.values == nil {
		r.values = map[string][]float64{}
	}
	if r.values[name] == nil {
		r.names = append(r.names, name)
	}
	r.values[name] = append(r.values[name], value)
	fmt.Fprintf(os.Stderr, "%s  %s: %.4g\n", time.Now().Format(time.TimeOnly), name, value)
}

func (r *results) print(out io.Writer) error {
	if len(r.names) == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("\n%s/%s, %d cores\n\nMEASURE\tMEDIAN\tLEAST\tMOST\tRUNS", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())}
	for _, name := range r.names {
		values := r.values[name]
		lines = append(lines, fmt.Sprintf("%s\t%.3g\t%.3g\t%.3g\t%d", name, median(values), slices.Min(values), slices.Max(values), len(values)))
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	return table.Flush()
}

// quantile is by nearest rank, so it is always a value that was measured.
func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}

func median(values []float64) float64 { return quantile(values, 0.5) }
