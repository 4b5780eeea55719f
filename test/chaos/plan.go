package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// longOutageEvery makes the one fault that takes minutes a rare one.
const longOutageEvery = 50

type natsShape string

const (
	embeddedNATS natsShape = "embedded NATS"
	singleNATS   natsShape = "one NATS server"
	clusterNATS  natsShape = "three NATS servers"
)

// shape is how nsonboard is deployed.
type shape struct {
	replicas   int
	nats       natsShape
	failClosed bool
}

func (s shape) failurePolicy() string {
	if s.failClosed {
		return "Fail"
	}
	return "Ignore"
}

// step is one fault of a plan.
type step struct {
	*fault
	at, lasts time.Duration
	// variant picks among the ways of doing the fault.
	variant int
}

// plan is all that a seed decides, the churn aside.
type plan struct {
	seed  uint64
	shape shape
	steps []step
	// staged says that edits of Components go out in waves.
	staged bool
	// The mistake is made at mistakeAt, and stands for at least mistakeLasts or until all has healed.
	mistake                 *mistake
	mistakeAt, mistakeLasts time.Duration
}

func (p plan) edits() string {
	if p.staged {
		return "edited in waves"
	}
	return "edited"
}

// drawPlan takes the first fault in turn, so that any run of consecutive seeds as long
// as the catalogue has each. Up to two more are drawn, and may overlap it.
func drawPlan(seed uint64) plan {
	random := rand.New(rand.NewPCG(seed, 0))
	first := &catalogue[(seed-1)%uint64(len(catalogue))]
	if seed%longOutageEvery == 0 {
		first = &longOutage
	}
	p := plan{seed: seed, shape: drawShape(random)}
	for !first.fits(p.shape) {
		p.shape = drawShape(random)
	}
	p.add(first, random)
	for more := random.IntN(3); more > 0; {
		next := &catalogue[random.IntN(len(catalogue))]
		if next.fits(p.shape) && !slices.ContainsFunc(p.steps, func(s step) bool { return s.fault == next }) {
			p.add(next, random)
			more--
		}
	}
	slices.SortStableFunc(p.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	p.staged = random.IntN(2) == 0
	// It comes just before the first fault, so that the fault meets nsonboard at work on it.
	p.mistake = &mistakes[random.IntN(len(mistakes))]
	p.mistakeAt, p.mistakeLasts = p.steps[0].at-between(random, 0.5, 2), between(random, 1, 8)
	return p
}

func drawShape(random *rand.Rand) shape {
	shapes := []shape{
		{replicas: 1, nats: embeddedNATS}, {replicas: 1, nats: singleNATS}, {replicas: 1, nats: singleNATS},
		{replicas: 2, nats: singleNATS}, {replicas: 2, nats: clusterNATS},
	}
	s := shapes[random.IntN(len(shapes))]
	s.failClosed = random.IntN(3) == 0
	return s
}

// add puts the fault after any other on the same target.
func (p *plan) add(f *fault, random *rand.Rand) {
	next := step{fault: f, at: between(random, 2, 7), lasts: between(random, f.seconds[0], f.seconds[1]), variant: random.IntN(6)}
	for _, other := range p.steps {
		if other.target == f.target {
			next.at = max(next.at, other.at+other.lasts+time.Second)
		}
	}
	p.steps = append(p.steps, next)
}

func between(random *rand.Rand, from, to float64) time.Duration {
	return time.Duration((from + random.Float64()*(to-from)) * float64(time.Second)).Round(100 * time.Millisecond)
}

func (p plan) String() string {
	var steps []string
	for _, s := range p.steps {
		steps = append(steps, fmt.Sprintf("%s at %s for %s", s.name, s.at, s.lasts))
	}
	return fmt.Sprintf("replicas %d, %s, policy %s, Components %s, %s (at %s for %s): %s",
		p.shape.replicas, p.shape.nats, p.shape.failurePolicy(), p.edits(), p.mistake.name, p.mistakeAt, p.mistakeLasts, strings.Join(steps, "; "))
}
