package check

import (
	"fmt"
	"io"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// Invariant is something that must hold whatever the faults.
type Invariant string

// The invariants.
const (
	ActiveIsTrue   Invariant = "a part never turns Active without its objects"
	OthersAreSafe  Invariant = "no one else's object is touched"
	GateHolds      Invariant = "no pod passes a closed gate"
	BacklogBounded Invariant = "the backlog stays bounded"
	HaltHolds      Invariant = "a bad edit goes no further than the wave that it fails in"
	GuardHolds     Invariant = "no more namespaces than the limit are emptied without an approval"
	Heals          Invariant = "everything heals by itself"
)

// ViolationError says which invariant was broken, and how.
type ViolationError struct {
	Invariant Invariant
	Detail    string
}

func (e *ViolationError) Error() string { return fmt.Sprintf("broken: %q: %s", e.Invariant, e.Detail) }

// Counts says how much the checker had to judge.
type Counts struct {
	Changes, Activations, ForeignObjects, GatedPods, HookCalls, Messages, LongestBacklog int
}

// Add takes in another run's counts.
func (c *Counts) Add(other Counts) {
	c.Changes += other.Changes
	c.Activations += other.Activations
	c.ForeignObjects += other.ForeignObjects
	c.GatedPods += other.GatedPods
	c.HookCalls += other.HookCalls
	c.Messages += other.Messages
	c.LongestBacklog = max(c.LongestBacklog, other.LongestBacklog)
}

// Checker replays etcd's changes in order, so it knows exactly what was stored at each.
type Checker struct {
	failClosed bool
	history    io.Writer
	stop       func(error)

	mu     sync.Mutex
	counts Counts
	stored map[Key]client.Object
	// names holds every name that a namespace has had.
	names map[string]bool
	// stirred holds those, and the namespaces of earlier seeds that Kubernetes is still emptying, which cause work too.
	stirred map[string]bool
	// generations tells which generation of its Component a revision is.
	generations map[string]int64
	named       map[generationKey]bool
	// gated holds the namespaces that were born with a closed gate, and have not opted out since.
	gated map[types.UID]bool
	// doomed holds the objects that the workload deletes, and taken those that it has and are not back.
	doomed map[types.UID]bool
	taken  map[Key]bool
	calls  map[types.UID][]*Call
	served map[types.UID][]Message
	// rotations holds every value that Source has had.
	rotations map[string]bool
	// emptied holds the herd's namespaces that lost their object before any approval.
	emptied  map[string]bool
	approved bool
}

type generationKey struct {
	component  string
	generation int64
}

// New returns a Checker that writes each change to history, and calls stop with each violation.
// FailClosed says that no namespace can be made without the webhook.
func New(failClosed bool, history io.Writer, stop func(error)) *Checker {
	return &Checker{
		failClosed: failClosed, history: history, stop: stop,
		stored: map[Key]client.Object{}, names: map[string]bool{}, stirred: map[string]bool{},
		generations: map[string]int64{}, named: map[generationKey]bool{},
		gated: map[types.UID]bool{}, doomed: map[types.UID]bool{}, taken: map[Key]bool{}, calls: map[types.UID][]*Call{},
		served: map[types.UID][]Message{}, rotations: map[string]bool{}, emptied: map[string]bool{},
	}
}

// Counts returns the counts so far.
func (c *Checker) Counts() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

// Doom tells the checker that the workload is about to delete an object.
func (c *Checker) Doom(uid types.UID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.doomed[uid] = true
}

// Backlog judges the number of messages in a stream.
func (c *Checker) Backlog(stream string, messages int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.LongestBacklog = max(c.counts.LongestBacklog, messages)
	herd := len(c.herd())
	if limit := herd + (len(c.stirred)-herd)*len(Churned); messages > limit {
		c.violate(BacklogBounded, "%s holds %d messages, and there are only %d parts", stream, messages, limit)
	}
}

// Name tells the checker of a namespace that is about to be made: admission publishes before it is stored.
func (c *Checker) Name(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.names[namespace], c.stirred[namespace] = true, true
}

// Observe takes in the next change.
func (c *Checker) Observe(change Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, old := change.Key, c.stored[change.Key]
	c.counts.Changes++
	c.Note("r%d %s %s", change.Revision, key, describe(change.Object))
	if c.stored[key] = change.Object; change.Object == nil {
		delete(c.stored, key)
	}
	if key.Namespace != "" && old == nil && change.Object == nil { // it was there before this seed began
		c.stirred[key.Namespace] = true
	}
	c.taken[key] = change.Object == nil && old != nil && c.doomed[old.GetUID()]

	if isForeign(old) {
		c.foreignChanged(change)
	} else if isForeign(change.Object) {
		c.counts.ForeignObjects++
	}
	if key == Source {
		c.rotations[contentOf(change.Object)] = true
	}
	c.checkHerd(change, old)
	switch object := change.Object.(type) {
	case *corev1.Namespace:
		before, _ := old.(*corev1.Namespace)
		c.checkGate(before, object)
		c.checkActivations(before, object)
	case *corev1.Pod:
		if old == nil {
			c.checkPod(object)
		}
	case *unstructured.Unstructured:
		status, _ := object.Object["status"].(map[string]any)
		revision, _ := status["revision"].(string)
		if generation, ok := status["observedGeneration"].(int64); ok && revision != "" && c.generations[revision] == 0 {
			c.generations[revision], c.named[generationKey{key.Name, generation}] = generation, true
		}
	}
}

func (c *Checker) violate(invariant Invariant, format string, args ...any) {
	violation := &ViolationError{invariant, fmt.Sprintf(format, args...)}
	c.Note("%v", violation)
	c.stop(violation)
}

func (c *Checker) namespace(name string) *corev1.Namespace {
	ns, _ := c.stored[Key{Resource: "namespaces", Name: name}].(*corev1.Namespace)
	return ns
}

// generation is 0 for a Component that is gone or going.
func (c *Checker) generation(component string) int64 {
	switch object := c.stored[Key{Resource: "components", Name: component}]; {
	case object == nil || object.GetDeletionTimestamp() != nil:
		return 0
	case component == Herd && object.GetGeneration() > BadEdit: // reverted
		return GoodEdit
	default:
		return object.GetGeneration()
	}
}

// partGeneration is 0 until the Component's status has named the part's revision.
func (c *Checker) partGeneration(component string, ns *corev1.Namespace) int64 {
	revision, _, _ := strings.Cut(hashOf(ns, component), ".")
	return c.generations[revision]
}

// foreignChanged allows only a deletion, by the workload or along with the namespace.
func (c *Checker) foreignChanged(change Change) {
	ns := c.namespace(change.Key.Namespace)
	switch {
	case change.Object != nil:
		c.violate(OthersAreSafe, "%s was changed", change.Key)
	case !c.taken[change.Key] && ns != nil && ns.DeletionTimestamp == nil:
		c.violate(OthersAreSafe, "%s was deleted", change.Key)
	}
}

func (c *Checker) checkGate(before, ns *corev1.Namespace) {
	if before != nil && gateClosed(before) && !gateClosed(ns) && enabled(ns) {
		if lack := c.lacks(Guard, ns); lack != "" {
			c.violate(GateHolds, "the gate of %s opened, but %s", ns.Name, lack)
		}
	}
	switch admitted := c.failClosed || ns.Annotations[harness.RequestedByAnnotation] != ""; {
	case !selects(Guard, ns):
		delete(c.gated, ns.UID)
	case before == nil && gateClosed(ns):
		c.gated[ns.UID] = true
	case before == nil && admitted:
		c.violate(GateHolds, "%s was admitted with no gate", ns.Name)
	}
}

func (c *Checker) checkPod(pod *corev1.Pod) {
	ns := c.namespace(pod.Namespace)
	switch {
	case ns == nil:
	case gateClosed(ns):
		c.violate(GateHolds, "pod %s/%s was stored while the gate was closed", ns.Name, pod.Name)
	case c.gated[ns.UID]:
		c.counts.GatedPods++
		if pod.Spec.Containers[0].Resources.Limits.Cpu().String() != defaultCPU {
			c.violate(GateHolds, "pod %s/%s lacks the LimitRange's default", ns.Name, pod.Name)
		}
	}
}

// checkActivations judges each part that is newly Active, or Active for new inputs.
func (c *Checker) checkActivations(before, ns *corev1.Namespace) {
	for _, component := range Components {
		if !isActive(ns, component) || (before != nil && isActive(before, component) && hashOf(before, component) == hashOf(ns, component)) {
			continue
		}
		c.counts.Activations++
		if !selects(component, ns) {
			c.violate(ActiveIsTrue, "part %s of %s turned Active, but the namespace is not selected", component, ns.Name)
		} else if lack := c.lacks(component, ns); lack != "" {
			c.violate(ActiveIsTrue, "part %s of %s turned Active, but %s", component, ns.Name, lack)
		}
	}
}

// lacks says what is wrong with a part's objects. The namespace's inputs must match exactly, since a status
// write is conditional on them. The Component may have been edited since, and its objects may be ahead.
func (c *Checker) lacks(component string, ns *corev1.Namespace) string {
	if component == DNS {
		return c.unserved(ns)
	}
	generation := c.partGeneration(component, ns)
	if generation == 0 {
		// The Component's status has not named the revision, so it is at least the first generation that has no name.
		generation = 1
		for c.named[generationKey{component, generation}] {
			generation++
		}
	}
	if owner := c.stored[Key{"configmaps", ns.Name, "owner"}]; component == Herd && owner != nil && generationOf(owner) == c.generation(Herd) {
		generation = generationOf(owner) // only here does an edit change the content, and a revert go back
	}
	for _, w := range c.wants(component, generation, ns) {
		object := c.stored[w.key]
		if object == nil && (c.taken[w.key] || (w.fleeting && c.generation(component) != generation)) {
			continue
		}
		if w.copied && c.rotations[contentOf(object)] {
			w.content = contentOf(object) // the source may have been rotated since
		}
		if lack := w.differs(object, component, generation); lack != "" {
			return lack
		}
	}
	if component == Pull {
		return levelDiffers(ns, true)
	}
	return ""
}

// differs says how an object falls short of a generation.
func (w want) differs(object client.Object, component string, generation int64) string {
	switch {
	case object == nil:
		return fmt.Sprintf("%s is missing", w.key)
	case isForeign(object) || object.GetLabels()[harness.ComponentLabel] != component:
		return fmt.Sprintf("%s is not the Component's", w.key)
	case generationOf(object) < generation:
		return fmt.Sprintf("%s is of generation %d, not %d", w.key, generationOf(object), generation)
	case contentOf(object) != w.content:
		return fmt.Sprintf("%s holds %q, not %q", w.key, contentOf(object), w.content)
	default:
		return ""
	}
}

func isActive(ns *corev1.Namespace, component string) bool {
	return harness.PartOf(ns, component).State == harness.Active
}

// hashOf returns what a part says that its work was for: the revision, a dot, and the inputs.
func hashOf(ns *corev1.Namespace, component string) string {
	for entry := range strings.SplitSeq(ns.Annotations[harness.Prefix+"parts"], ",") {
		if hash, ok := strings.CutPrefix(entry, component+"="); ok {
			return hash
		}
	}
	return ""
}
