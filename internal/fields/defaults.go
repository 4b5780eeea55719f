package fields

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// varies stands for a default that follows from other fields, or that people often write on purpose.
const varies = ""

// defaults holds what Kubernetes fills in, by the end of its path and as fmt prints it.
// Whoever creates an object without an apply comes to own those fields too.
var defaults = func() map[string]string {
	all := map[string]string{
		"spec.dnsPolicy": "ClusterFirst", "spec.restartPolicy": "Always", "spec.schedulerName": "default-scheduler",
		"spec.terminationGracePeriodSeconds": "30", ".securityContext": "map[]", "].resources": "map[]",
		"].terminationMessagePath": "/dev/termination-log", "].terminationMessagePolicy": "File", "].protocol": "TCP",
		"spec.progressDeadlineSeconds": "600", "spec.revisionHistoryLimit": "10", "spec.volumeMode": "Filesystem",
		"spec.strategy":        "map[rollingUpdate:map[maxSurge:25% maxUnavailable:25%] type:RollingUpdate]",
		"spec.sessionAffinity": "None", "spec.internalTrafficPolicy": "Cluster",
		"spec.ipFamilyPolicy": "SingleStack", "spec.ipFamilies": "[IPv4]",
	}
	for end := range strings.FieldsSeq(`allocationMode apiGroup apiVersion backoffLimit clusterIP clusterIPs completionMode
		completions concurrencyPolicy defaultMode divisor enableServiceLinks exactly.count expirationSeconds
		externalTrafficPolicy failedJobsHistoryLimit failureThreshold healthCheckNodePort httpGet.path imagePullPolicy
		kind manualSelector matchPolicy nodePort parallelism periodSeconds podManagementPolicy podReplacementPolicy
		policyTypes preemptionPolicy replicas rollingUpdate scheme scope serviceAccount serviceAccountName
		spec.finalizers spec.metrics status storageClassName successThreshold successfulJobsHistoryLimit suspend
		targetPort timeoutSeconds type updateStrategy volumeName`) {
		all["."+end] = varies
	}
	return all
}()

// In these maps the keys are people's own.
var freeKeys = regexp.MustCompile(`^(data|binaryData)\.|\.(matchLabels|labels|annotations|nodeSelector|hard)\.`)

func defaultAt(path string) (printed string, has bool) {
	for end, printed := range defaults {
		if strings.HasSuffix("."+path, end) {
			return printed, !freeKeys.MatchString(path)
		}
	}
	return "", false
}

// IsConstantDefault reports whether every object of a built-in kind would get this very value at the path.
func IsConstantDefault(path string, value any) bool {
	printed, has := defaultAt(path)
	return has && printed != varies && printed == fmt.Sprint(value)
}

// mayBeDefault reports whether Kubernetes may have filled a value in.
func mayBeDefault(path string, value any) bool {
	if inner, isMap := value.(map[string]any); isMap && !isPeerSelector(path) && !strings.HasSuffix(path, "]") {
		if !slices.ContainsFunc(slices.Collect(maps.Values(inner)), func(field any) bool { return field != nil }) {
			return true // a struct that is unset
		}
	}
	printed, has := defaultAt(path)
	return has && (printed == varies || printed == fmt.Sprint(value))
}

// isPeerSelector reports whether an empty selector at the path would mean something else than none.
func isPeerSelector(path string) bool {
	return strings.HasSuffix(path, "Selector") && !strings.Contains(path, "spec.match")
}

// withLimitDefaults fills in a LimitRange as Kubernetes does, from its other limits. Any other kind comes back as it is.
func withLimitDefaults(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	if manifest.GetKind() != "LimitRange" {
		return manifest
	}
	manifest = manifest.DeepCopy()
	spec, _ := manifest.Object["spec"].(map[string]any)
	limits, _ := spec["limits"].([]any)
	for _, entry := range limits {
		limit, _ := entry.(map[string]any)
		for _, step := range [][2]string{{"default", "max"}, {"defaultRequest", "default"}, {"defaultRequest", "min"}} {
			given, _ := limit[step[0]].(map[string]any)
			if from, ok := limit[step[1]].(map[string]any); ok && limit["type"] == "Container" {
				filled := maps.Clone(from)
				maps.Copy(filled, given)
				limit[step[0]] = filled
			}
		}
	}
	return manifest
}

// fillDefaults gives a value those of its OpenAPI schema, in place, as the API server does for a custom resource.
func fillDefaults(schema map[string]any, value any) {
	below := func(in map[string]any, name string) map[string]any {
		inner, _ := in[name].(map[string]any)
		return inner
	}
	if schema == nil {
		return
	}
	switch v := value.(type) {
	case []any:
		for _, entry := range v {
			fillDefaults(below(schema, "items"), entry)
		}
	case map[string]any:
		properties := below(schema, "properties")
		for name := range properties {
			if byDefault := below(properties, name)["default"]; byDefault != nil && v[name] == nil {
				v[name] = runtime.DeepCopyJSONValue(byDefault)
			}
		}
		for name, field := range v {
			fillDefaults(below(properties, name), field)
			fillDefaults(below(schema, "additionalProperties"), field)
		}
	}
}

// normalize returns a manifest's fields as the API server would write them, and whether its kind is built in.
// Such a kind goes through its Go type there, which rewrites quantities and leaves out some zeros. Those become nil.
func normalize(manifest *unstructured.Unstructured) (content map[string]any, builtIn bool) {
	content = withLimitDefaults(manifest).DeepCopy().Object
	// One that does not fit its type was refused, and has nothing stored to compare.
	typed, err := scheme.Scheme.New(manifest.GroupVersionKind())
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed) != nil {
		return content, false
	}
	written, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err == nil {
		takeValues("", content, written)
	}
	return content, err == nil
}

// AsStored returns a manifest with its values as the API server writes them, such as 4 for 4000m.
func AsStored(manifest *unstructured.Unstructured) map[string]any {
	content, _ := normalize(manifest)
	return content
}

func takeValues(name string, given, written any) any {
	switch v := given.(type) {
	case map[string]any:
		twin, _ := written.(map[string]any)
		for name, field := range v {
			v[name] = takeValues(name, field, twin[name])
		}
		if len(v) == 0 && twin == nil {
			return twin
		}
		return v
	case []any:
		twin, _ := written.([]any)
		for i := range min(len(v), len(twin)) {
			v[i] = takeValues("", v[i], twin[i])
		}
		return v
	}
	switch zero := isZero(given); {
	case zero && (name == "targetPort" || name == "apiGroup"): // their types keep a zero, which asks for the default
		return nil
	case written == nil && !zero: // a field that is newer than our types
		return given
	default:
		return written
	}
}

func isZero(value any) bool { return value == nil || reflect.ValueOf(value).IsZero() }
