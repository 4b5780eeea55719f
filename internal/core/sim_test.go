package core_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nsonboard/nsonboard/internal/queue"
)

// The simulator runs the real core against a model of all that surrounds it, from a seed:
// sim_cluster is the API server, sim_leader the shell, sim_work the queue and subscribers,
// sim_worker a run around the real package decide, sim_inputs lookups and time, sim_budget quotas and pods,
// sim_users what people do, and sim_rules what must hold.

var (
	seeds    = flag.Int("seeds", 1000, "how many seeds to simulate")
	onlySeed = flag.Int("seed", 0, "replay this seed alone")
	traceLen = flag.Int("steps", 40, "how many steps of a failing seed to show")
)

// maxSteps is far more than any seed needs that settles.
const maxSteps = 60_000

func TestSimulator(t *testing.T) {
	first, last := 1, *seeds
	if *onlySeed > 0 {
		first, last = *onlySeed, *onlySeed
	}
	runs, ctx := errgroup.WithContext(t.Context())
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for seed := first; seed <= last && ctx.Err() == nil; seed++ {
		runs.Go(func() error {
			if simulate(seed, false).broken == "" {
				return nil
			}
			w := simulate(seed, true)
			return fmt.Errorf("seed %d breaks a rule: %s\nReplay it with -seed %d. Its last steps:\n%s", seed, w.broken, seed, strings.Join(w.trace[max(len(w.trace)-*traceLen, 0):], "\n"))
		})
	}
	if err := runs.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := 1; seed <= 10; seed++ {
		if first, again := simulate(seed, true).trace, simulate(seed, true).trace; len(first) == 0 || !slices.Equal(first, again) {
			t.Errorf("seed %d took %d steps, and then %d other ones", seed, len(first), len(again))
		}
	}
}

// world is all that outlasts a leader.
type world struct {
	cluster
	history
	budgets
	random *rand.Rand
	now    time.Time
	// tasks are in order of time, the earliest last.
	tasks       []task
	steps       int
	faulty      bool
	faultsEnded time.Time
	// fields are those of a Component that this seed edits.
	fields    []string
	leader    *leader
	stream    map[queue.Key]*message
	published int
	// lost holds the parts whose latest message came to nothing: NATS lost it, or its run was overtaken.
	lost map[queue.Key]bool
	// served is what hooks and subscribers have set up, outside the cluster.
	served map[tenancy]bool

	tracing bool
	trace   []string
	broken  string
}

type task struct {
	at time.Time
	do func()
}

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func simulate(seed int, tracing bool) (w *world) {
	w = &world{
		cluster: newCluster(), history: newHistory(), random: rand.New(rand.NewPCG(uint64(seed), 0)), now: epoch, tracing: tracing,
		stream: map[queue.Key]*message{}, lost: map[queue.Key]bool{}, served: map[tenancy]bool{},
	}
	defer func() {
		if value := recover(); value != nil {
			w.breaks("panic: %v\n%s", value, debug.Stack())
		}
	}()
	w.elect()
	switch seed % 20 {
	case 0:
		w.massOptOut()
	case 1:
		w.badEdit()
	case 2:
		w.handOver()
	case 3:
		w.mistypedLookup()
	case 4:
		w.chase()
	case 5, 6, 7:
		w.teamLife()
	default:
		w.everydayLife()
	}
	w.faulty, w.faultsEnded = false, w.now
	w.pass(75 * time.Second)
	w.checkAtRest()
	w.checkSharesAtRest()
	w.mendBudgets()
	w.mend()
	w.pass(95 * time.Second)
	w.checkSettled()
	w.checkQuietInputs()
	w.checkQuietRestart()
	return w
}

func (w *world) after(delay time.Duration, do func()) {
	at := w.now.Add(delay)
	i, _ := slices.BinarySearchFunc(w.tasks, at, func(t task, at time.Time) int { return at.Compare(t.at) })
	w.tasks = slices.Insert(w.tasks, i, task{at, do})
}

func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for w.broken == "" && len(w.tasks) > 0 && !w.tasks[len(w.tasks)-1].at.After(end) {
		next := w.tasks[len(w.tasks)-1]
		w.tasks, w.now = w.tasks[:len(w.tasks)-1], next.at
		if next.do(); w.steps > maxSteps {
			w.breaks("it never comes to rest")
		}
		w.steps++
		w.checkBudgets()
	}
	w.now = end
}

// fault is true once in so many times, while there are faults.
func (w *world) fault(oneIn int) bool { return w.faulty && w.random.IntN(oneIn) == 0 }

// latency is a few milliseconds, or with a fault up to two seconds.
func (w *world) latency() time.Duration {
	if w.fault(12) {
		return w.upTo(2 * time.Second)
	}
	return w.upTo(20 * time.Millisecond)
}

func (w *world) upTo(d time.Duration) time.Duration {
	return 1 + time.Duration(w.random.Int64N(int64(d)))
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) note(format string, args ...any) {
	if w.tracing && w.broken == "" {
		w.trace = append(w.trace, fmt.Sprintf("%8.3fs ", w.now.Sub(epoch).Seconds())+fmt.Sprintf(format, args...))
	}
}

func (w *world) breaks(format string, args ...any) {
	w.broken = cmp.Or(w.broken, fmt.Sprintf(format, args...))
}

func sortedKeys[T any](set map[queue.Key]T) []queue.Key {
	return slices.SortedFunc(maps.Keys(set), func(a, b queue.Key) int {
		return cmp.Or(cmp.Compare(a.Component, b.Component), cmp.Compare(a.Namespace, b.Namespace))
	})
}
