package render

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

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
