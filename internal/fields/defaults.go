package fields

import (
	"maps"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
)

var (
	// defaulted names the fields that Kubernetes fills in. Whoever creates an object without an apply comes to own those too.
	defaulted = sets.New(strings.Fields(`apiGroup apiVersion backoffLimit clusterIP clusterIPs completionMode completions concurrencyPolicy defaultMode
		divisor dnsPolicy enableServiceLinks externalTrafficPolicy failedJobsHistoryLimit failureThreshold imagePullPolicy internalTrafficPolicy ipFamilies
		ipFamilyPolicy manualSelector nodePort parallelism periodSeconds podManagementPolicy podReplacementPolicy policyTypes preemptionPolicy
		progressDeadlineSeconds protocol replicas restartPolicy revisionHistoryLimit rollingUpdate schedulerName scheme serviceAccount sessionAffinity
		storageClassName strategy successThreshold successfulJobsHistoryLimit suspend targetPort terminationGracePeriodSeconds terminationMessagePath
		terminationMessagePolicy timeoutSeconds type updateStrategy volumeMode volumeName`)...)
	// These too are filled in where they are empty, but their names alone do not tell.
	defaultedPaths = regexp.MustCompile(`httpGet\.path$|^spec\.(healthCheckNodePort|metrics|finalizers|serviceAccountName)$`)
	// In these maps the keys are people's own.
	freeKeys = regexp.MustCompile(`^(data|binaryData)\.|\.(matchLabels|labels|nodeSelector|hard)\.`)
)

func isDefault(path, name string, value any) bool {
	inner, isMap := value.(map[string]any)
	unsetStruct := isMap && len(inner) == 0 && !strings.HasSuffix(name, "Selector")
	return value == nil || unsetStruct || (defaulted.Has(name) && !freeKeys.MatchString(path))
}

// asksForDefault reports whether a manifest's value is empty in a way that has Kubernetes fill it in. The 0 of replicas is not.
func (c comparison) asksForDefault(path string, value, spelled any) bool {
	name := path[strings.LastIndex(path, ".")+1:]
	list, isList := value.([]any)
	empty := (isList && len(list) == 0) || value == "" || value == int64(0)
	unset := spelled == nil || name == "targetPort" || name == "apiGroup" // their types keep a zero
	return c.typed && empty && unset && (defaulted.Has(name) || defaultedPaths.MatchString(path)) && !freeKeys.MatchString(path)
}

func inSelector(path string) bool {
	return strings.Contains(path, "Selector.") || strings.Contains(path, ".selector.")
}

// withLimitDefaults fills in a LimitRange as Kubernetes does, from its other limits.
func withLimitDefaults(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	manifest = manifest.DeepCopy()
	spec, _ := manifest.Object["spec"].(map[string]any)
	limits, _ := spec["limits"].([]any)
	for _, entry := range limits {
		limit, _ := entry.(map[string]any)
		if manifest.GetKind() != "LimitRange" || limit["type"] != "Container" {
			continue
		}
		for _, step := range [][2]string{{"default", "max"}, {"defaultRequest", "default"}, {"defaultRequest", "min"}} {
			given, _ := limit[step[0]].(map[string]any)
			if from, ok := limit[step[1]].(map[string]any); ok {
				filled := maps.Clone(from)
				maps.Copy(filled, given)
				limit[step[0]] = filled
			}
		}
	}
	return manifest
}
