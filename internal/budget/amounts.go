package budget

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nsonboard/nsonboard/internal/cause"
)

// Amounts holds a quantity of each resource. Once it is passed on, it is never changed.
type Amounts map[corev1.ResourceName]resource.Quantity

// countable matches the names that a ResourceQuota enforces. It takes others with a slash too, and ignores them.
var countable = regexp.MustCompile(`^((requests\.|limits\.)?(cpu|memory|ephemeral-storage)|requests\.storage|(requests\.)?hugepages-.+|` +
	`pods|services(\.nodeports|\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims|replicationcontrollers|resourcequotas|` +
	`(count|requests\..+|.+\.k8s\.io|openshift\.io)/.+)$`)

// CheckName refuses a resource that no quota would limit.
func CheckName(name string) error {
	if !countable.MatchString(name) {
		return fmt.Errorf("a ResourceQuota does not count %q; its resources are the likes of requests.cpu, pods, count/jobs.batch and requests.nvidia.com/gpu", cause.Brief(name))
	}
	return nil
}

// Synonym returns the other name that a ResourceQuota takes for a resource, if it has one.
func Synonym(name corev1.ResourceName) corev1.ResourceName {
	prefix := "count/"
	if strings.HasSuffix(string(name), "cpu") || strings.HasSuffix(string(name), "memory") || strings.HasSuffix(string(name), "ephemeral-storage") {
		prefix = "requests."
	}
	if short, ok := strings.CutPrefix(string(name), prefix); ok {
		return corev1.ResourceName(short)
	}
	return corev1.ResourceName(prefix) + name
}

// Names returns those of the resources, in order.
func (a Amounts) Names() []corev1.ResourceName { return slices.Sorted(maps.Keys(a)) }

// Only returns the amount of each of some resources, under either of its names, or else zero.
func (a Amounts) Only(names []corev1.ResourceName) Amounts {
	picked := make(Amounts, len(names))
	for _, name := range names {
		amount, present := a[name]
		if !present {
			amount = a[Synonym(name)]
		}
		picked[name] = amount
	}
	return picked
}

// With returns a with the entries of other in the place of its own.
func (a Amounts) With(other Amounts) Amounts {
	return a.merge(other, func(_, theirs resource.Quantity) resource.Quantity { return theirs })
}

// merge combines the amounts of the resources that both have, and takes the others as they are.
func (a Amounts) merge(other Amounts, combine func(own, theirs resource.Quantity) resource.Quantity) Amounts {
	merged := make(Amounts, len(a))
	maps.Copy(merged, a)
	for name, amount := range other {
		if own, both := a[name]; both {
			amount = combine(own.DeepCopy(), amount.DeepCopy()) // a Quantity's arithmetic writes to it
		}
		merged[name] = amount
	}
	return merged
}

func (a Amounts) larger(other Amounts) Amounts {
	return a.merge(other, func(x, y resource.Quantity) resource.Quantity {
		return slices.MaxFunc([]resource.Quantity{x, y}, compare)
	})
}

func (a Amounts) smaller(other Amounts) Amounts {
	return a.merge(other, func(x, y resource.Quantity) resource.Quantity {
		return slices.MinFunc([]resource.Quantity{x, y}, compare)
	})
}

func (a Amounts) plus(other Amounts) Amounts {
	return a.merge(other, func(x, y resource.Quantity) resource.Quantity {
		x.Add(y)
		return x
	})
}

// minus takes off only what a has an entry for.
func (a Amounts) minus(other Amounts) Amounts {
	return a.merge(other.Only(a.Names()), func(x, y resource.Quantity) resource.Quantity {
		x.Sub(y)
		return x
	})
}

// above returns the names of the resources of which a has more than limit. One that limit lacks counts as zero.
func (a Amounts) above(limit Amounts) (names []corev1.ResourceName) {
	for name, amount := range a {
		if compare(amount, limit[name]) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// IsZero reports whether there is none of any resource.
func (a Amounts) IsZero() bool { return len(a.above(nil)) == 0 }

func (a Amounts) equal(other Amounts) bool {
	return maps.EqualFunc(a, other, func(x, y resource.Quantity) bool { return compare(x, y) == 0 })
}

func compare(x, y resource.Quantity) int {
	x = x.DeepCopy()
	return x.Cmp(y.DeepCopy())
}

// Fields returns the amounts as a manifest holds them.
func (a Amounts) Fields() map[string]any {
	fields := make(map[string]any, len(a))
	for name, amount := range a {
		fields[string(name)] = amount.String()
	}
	return fields
}

func (a Amounts) String() string {
	var entries []string
	for _, name := range a.Names() {
		amount := a[name]
		entries = append(entries, string(name)+"="+amount.String())
	}
	return strings.Join(entries, ",")
}
