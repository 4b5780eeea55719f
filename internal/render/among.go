package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// CheckAmong refuses a Component that would close a cycle of dependencies, or
// make a holdPods Component wait for pods. All holds the others by name.
func CheckAmong(c *Component, all map[string]*Component) field.ErrorList {
	lookup := func(name string) *Component {
		if name == c.Name {
			return c
		}
		return all[name]
	}
	if cycle := pathTo(c, c.Name, lookup, map[string]bool{}); cycle != nil {
		return field.ErrorList{field.Forbidden(specPath.Child("dependsOn"), "a cycle: "+strings.Join(cycle, " → "))}
	}
	return checkPodDeadlock(c, all, lookup)
}

// Suspects returns the Components that CheckAmong could refuse, in one pass over the dependencies.
func Suspects(all map[string]*Component) sets.Set[string] {
	type reach struct{ cycle, pod bool }
	known, suspects := map[string]reach{}, sets.New[string]()
	var visit func(c *Component) reach
	visit = func(c *Component) reach {
		found, seen := known[c.Name]
		if seen {
			return found
		}
		known[c.Name], found.pod = reach{cycle: true}, c.Revision.waitsForPod() != nil // to meet it again on the way is a cycle
		for _, name := range c.Spec.DependsOn {
			if all[name] != nil {
				below := visit(all[name])
				found = reach{found.cycle || below.cycle, found.pod || below.pod}
			}
		}
		known[c.Name] = found
		return found
	}
	var suspect func(c *Component)
	suspect = func(c *Component) {
		if c != nil && !suspects.Has(c.Name) && known[c.Name] != (reach{}) {
			suspects.Insert(c.Name)
			for _, name := range c.Spec.DependsOn {
				suspect(all[name])
			}
		}
	}
	for _, c := range all {
		if found := visit(c); found.cycle || (found.pod && c.Spec.HoldPods) {
			suspect(c)
		}
	}
	return suspects
}

// pathTo returns the chain of dependencies that leads from a Component to a name, or nil.
func pathTo(from *Component, name string, lookup func(string) *Component, visited map[string]bool) []string {
	for _, next := range from.Spec.DependsOn {
		if next == name {
			return []string{from.Name, name}
		}
		if dependency := lookup(next); dependency != nil && !visited[next] {
			visited[next] = true
			if rest := pathTo(dependency, name, lookup, visited); rest != nil {
				return append([]string{from.Name}, rest...)
			}
		}
	}
	return nil
}

// needPods lists the built-in kinds that may become ready only once a pod runs.
var needPods = []string{
	"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController",
	"Job.batch", "CronJob.batch", "PersistentVolumeClaim",
}

// checkPodDeadlock refuses c if, with it, a part that holds pods would wait for one.
func checkPodDeadlock(c *Component, all map[string]*Component, lookup func(string) *Component) field.ErrorList {
	reaches := func(from *Component, name string) bool {
		return from.Name == name || pathTo(from, name, lookup, map[string]bool{}) != nil
	}
	names := append(slices.Sorted(maps.Keys(all)), c.Name)
	for _, holderName := range names {
		holder := lookup(holderName)
		if !holder.Spec.HoldPods || !reaches(holder, c.Name) {
			continue
		}
		for _, name := range names {
			res := lookup(name).Revision.waitsForPod()
			if res == nil || !reaches(c, name) {
				continue
			}
			path := res.path
			if name != c.Name {
				path = specPath.Child("dependsOn")
			}
			return field.ErrorList{field.Forbidden(path, fmt.Sprintf(
				"a deadlock: %s %s of Component %s needs a pod, and holdPods on Component %s admits none before it is ready",
				res.kind.Kind, res.name, name, holder.Name))}
		}
	}
	return nil
}

func (r *Revision) waitsForPod() *resource {
	for _, res := range r.resources {
		kind := res.kind.GroupKind().String()
		waits := res.readyWhen != nil
		switch {
		case res.namespace != "" && res.namespace != "${ns.name}":
		case kind == "Pod" && (res.spec.Mode != v1alpha1.ModePatch || res.selector == nil), waits && slices.Contains(needPods, kind):
			return res
		}
	}
	return nil
}
