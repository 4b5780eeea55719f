package importer

import (
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const helmHook = "helm.sh/hook"

var (
	// historyKinds tell what has happened, and declare nothing.
	historyKinds = []string{"Event", "Event.events.k8s.io", "Lease.coordination.k8s.io", "ControllerRevision.apps"}
	// injectedConfigMaps are the ConfigMaps that a controller puts in every namespace.
	injectedConfigMaps = []string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}
	// controllerMarks are the labels and annotations of controllers that set no owner.
	controllerMarks = []string{
		v1alpha1.LabelComponent, "generate.kyverno.io/policy-name", "cert-manager.io/certificate-name",
		"endpoints.kubernetes.io/managed-by", "endpoints.kubernetes.io/last-change-trigger-time", "reflector.v1.k8s.emberstack.com/reflects",
	}
	controlPlane = []string{"kube-controller-manager", "kube-apiserver", "kube-scheduler", "kubelet"}

	// bookkeeping is the labels and annotations in which Kubernetes and deployment tools keep their own state.
	bookkeeping = regexp.MustCompile(`^metadata\.(labels|annotations)\.(app\.kubernetes\.io/managed-by|kubernetes\.io/(metadata\.name|change-cause)|` +
		`argocd\.argoproj\.io/(instance|tracking-id)|helm\.sh/hook.*|(kustomize|helm)\.toolkit\.fluxcd\.io/(name|namespace)|deprecated\.daemonset\.template\.generation|` +
		`(nsonboard\.dev|meta\.helm\.sh|kapp\.k14s\.io|(kubectl|deployment|pv|volume)\.kubernetes\.io)/.*|volume\.beta\.kubernetes\.io/storage-provisioner)$|` +
		`\.annotations\.kubectl\.kubernetes\.io/restartedAt$`)
	ownMetadata = regexp.MustCompile(`^metadata\.(name|namespace|labels|annotations)(\.|$)`)

	// allocated is what the cluster gives to one object alone, by kind.
	allocated = map[string]*regexp.Regexp{
		"Service":               regexp.MustCompile(`^spec\.(clusterIPs?|healthCheckNodePort|ports\[\d+]\.nodePort)$`),
		"PersistentVolumeClaim": regexp.MustCompile(`^spec\.volumeName$`),
	}
)

// whyLeftOut returns nothing for an object that a person has declared.
func whyLeftOut(object *unstructured.Unstructured) string {
	kind, hook := object.GroupVersionKind().GroupKind().String(), object.GetAnnotations()[helmHook]
	marked := slices.ContainsFunc(controllerMarks, func(key string) bool {
		return object.GetLabels()[key]+object.GetAnnotations()[key] != ""
	})
	managers := object.GetManagedFields()
	ownWork := len(managers) > 0 && !slices.ContainsFunc(managers, func(e metav1.ManagedFieldsEntry) bool { return !slices.Contains(controlPlane, e.Manager) })
	switch {
	case kind == "Namespace":
		return ""
	case marked, ownWork, len(object.GetOwnerReferences()) > 0, slices.Contains(historyKinds, kind),
		kind == "ConfigMap" && slices.Contains(injectedConfigMaps, object.GetName()),
		kind == "Secret" && object.Object["type"] == "helm.sh/release.v1",
		isToken(object) && isStored(object):
		return "as Kubernetes or a controller made them"
	case object.GetDeletionTimestamp() != nil, isStored(object) && (kind == "Pod" || kind == "Job.batch"):
		return "as they are not there to stay"
	case hook != "" && !strings.Contains(hook, "install"):
		return "as Helm runs these hooks at no install"
	default:
		return ""
	}
}

func isStored(object *unstructured.Unstructured) bool {
	return object.GetUID() != "" || object.GetResourceVersion() != ""
}

func isToken(object *unstructured.Unstructured) bool {
	return object.GetKind() == "Secret" && render.IsToken(object.Object)
}

func isDefaultAccount(object *unstructured.Unstructured) bool {
	return object.GetAPIVersion() == "v1" && object.GetKind() == "ServiceAccount" && object.GetName() == "default"
}

// isBare reports whether a tidy object has only apiVersion, kind and a name.
func isBare(object *unstructured.Unstructured) bool {
	return len(object.Object) == 3 && len(object.GetLabels())+len(object.GetAnnotations()) == 0
}

// tidy takes out what nobody wrote, and what two namespaces cannot both have.
func tidy(object *unstructured.Unstructured, scaled bool) (notes []string) {
	stored, builtIn := isStored(object), scheme.Scheme.Recognizes(object.GroupVersionKind())
	dropFields(object.Object, "", func(path string, value any) bool {
		switch {
		case value == nil, path == "status", bookkeeping.MatchString(path):
			return true
		case strings.HasPrefix(path, "metadata."):
			return !ownMetadata.MatchString(path) && (stored || path != "metadata.finalizers")
		case !builtIn:
			return false
		case scaled && path == "spec.replicas":
			notes = append(notes, "spec.replicas is left to its autoscaler")
			return true
		case allocated[object.GetKind()] != nil && allocated[object.GetKind()].MatchString(path) && value != "None":
			if !stored {
				notes = append(notes, path+" is left out, since no two namespaces can have the same")
			}
			return true
		default:
			return stored && (fields.IsConstantDefault(path, value) || object.GetKind() == "ServiceAccount" && path == "secrets")
		}
	})
	dropFields(object.Object, "", func(path string, value any) bool {
		return (path == "metadata.labels" || path == "metadata.annotations") && isBlank(value)
	})
	return notes
}
