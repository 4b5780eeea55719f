package restrictions

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// cluster holds Components. The leader has yet to see the specs of those in unseen.
type cluster struct {
	components map[string]*v1alpha1.Component
	unseen     map[string]bool
	made       int
}

func newCluster() *cluster {
	return &cluster{components: map[string]*v1alpha1.Component{}, unseen: map[string]bool{}}
}

func (c *cluster) apply(name, match string, parameters ...string) {
	if c.components[name] == nil {
		c.made++
		c.components[name] = &v1alpha1.Component{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(fmt.Sprint(c.made))}}
	}
	spec := v1alpha1.ComponentSpec{Match: match}
	for _, p := range parameters {
		spec.Parameters = append(spec.Parameters, v1alpha1.Parameter{Name: p, Label: p, Restricted: true})
	}
	c.components[name].Spec, c.unseen[name] = spec, true
}

// sync does what the leader does to one Component's metadata.
func (c *cluster) sync(name string) {
	component := c.components[name]
	Label(component)
	component.Finalizers, c.unseen[name] = []string{v1alpha1.FinalizerCleanup}, false
	if component.DeletionTimestamp != nil && len(component.Status.Restrictions) == 0 {
		delete(c.components, name)
	}
}

func (c *cluster) step() bool {
	step := Next(slices.Collect(maps.Values(c.components)))
	if step != nil {
		c.components[step.Stored.Name] = step.Changed
	}
	return step != nil
}

func (c *cluster) settle(t *testing.T) {
	for range 3 {
		for name := range c.components {
			c.sync(name)
		}
		for steps := 0; c.step(); steps++ {
			if steps > 3*len(c.components) {
				t.Fatal("the writes do not end")
			}
		}
	}
}

// evaluated returns the Components that the policy's binding selects, and what it finds in them.
func (c *cluster) evaluated() (names []string, inForce map[string]bool) {
	inForce = map[string]bool{}
	for name, component := range c.components {
		if component.Labels[v1alpha1.LabelListed] != "" {
			continue
		}
		names = append(names, name)
		for _, r := range slices.Concat(of(component), component.Status.Restrictions) {
			for _, holder := range r.Components {
				inForce[fmt.Sprint(holder.Name, " ", r.Name, " ", len(holder.Match))] = true
			}
		}
	}
	slices.Sort(names)
	return names, inForce
}

func (c *cluster) wanted() map[string]bool {
	wanted := map[string]bool{}
	for name, component := range c.components {
		for _, p := range component.Spec.Parameters {
			if !c.unseen[name] {
				wanted[fmt.Sprint(name, " ", p.Name, " ", len(component.Spec.Match))] = true
			}
		}
	}
	return wanted
}

func TestOneComponentStandsForHundreds(t *testing.T) {
	for count, want := range map[int][]string{1: nil, 257: {"c000"}, 600: {"c000", "c257", "c514"}} {
		c := newCluster()
		c.apply("a-plain-one", "")
		for i := range count {
			c.apply(fmt.Sprintf("c%03d", i), "", "team", fmt.Sprint("own", i))
			c.sync(fmt.Sprintf("c%03d", i))
		}
		lists, _ := plan(slices.SortedFunc(maps.Values(c.components), func(a, b *v1alpha1.Component) int { return strings.Compare(a.Name, b.Name) }))
		if carriers := slices.Sorted(maps.Keys(lists)); !slices.Equal(carriers, want) {
			t.Errorf("%d Components are listed in %v, want %v", count, carriers, want)
		}
	}
}

func TestEveryRestrictionIsInForceAfterEveryWrite(t *testing.T) {
	for _, seed := range []uint64{0, 1, 2, 3, 4, 378} { // in the last, an edit is undone before the leader sees it
		random, c := rand.New(rand.NewPCG(seed, 0)), newCluster()
		for turn := range 300 {
			name := fmt.Sprint("c", random.IntN(10))
			switch choice, exists := random.IntN(40), c.components[name] != nil; {
			case choice < 4: // a long match fills a list
				c.apply(name, strings.Repeat("a", random.IntN(2)*12_000), []string{"team", "tier"}[:min(random.IntN(6), 2)]...)
			case choice < 5 && exists:
				c.components[name].DeletionTimestamp = &metav1.Time{}
			case choice < 6 && turn%5 == 0: // a restore brings back the labels, and no status
				for name, component := range c.components {
					component.UID, component.Status, c.unseen[name] = component.UID+"r", v1alpha1.ComponentStatus{}, true
				}
			case choice < 8 && exists: // kubectl replace keeps the status, and no label
				c.components[name].Labels = nil
			case choice < 24 && exists:
				c.sync(name)
			default:
				c.step()
			}
			_, inForce := c.evaluated()
			for restriction := range c.wanted() {
				if !inForce[restriction] {
					t.Fatalf("seed %d, turn %d: %s is not in force", seed, turn, restriction)
				}
			}
		}
		c.settle(t)
		if names, inForce := c.evaluated(); !maps.Equal(inForce, c.wanted()) || len(names) > 5 {
			t.Errorf("seed %d: at rest %v hold %v, want at most 5 to hold %v", seed, names, inForce, c.wanted())
		}
	}
}
