package render

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// origins holds, for each lookups.name and vars.name, all that it is worked out from: such as params.team, or ns.labels.* for any label.
type origins map[string]sets.Set[string]

// ownObject is the origin of an object in the tenant's namespace.
const ownObject = "an object in the tenant's namespace"

// trace compiles something in a scope, and returns all that it is worked out from.
func (o origins) trace(names scope, compile func(scope)) sets.Set[string] {
	alone := names
	alone.used = map[string]bool{}
	compile(alone)
	maps.Copy(names.used, alone.used)
	maps.DeleteFunc(alone.used, func(_ string, used bool) bool { return !used })
	reads := sets.KeySet(alone.used)
	for name, more := range o {
		if variable, _, _ := strings.Cut(name, "."); alone.used[name] || alone.used[variable+".*"] {
			reads.Insert(name).Insert(more.UnsortedList()...)
		}
	}
	return reads
}

// tenantsChoice names something among the reads that a tenant sets without a right, if there is any.
func (r *Revision) tenantsChoice(reads sets.Set[string]) string {
	for _, p := range r.Parameters {
		if !p.Restricted && reads.HasAny(varParams+"."+p.Name, varParams+".*") {
			return "the parameter " + p.Name + ", which is not restricted"
		}
	}
	for _, read := range sets.List(reads) {
		label, isLabel := strings.CutPrefix(read, varLabels+".")
		annotation, isAnnotation := strings.CutPrefix(read, varAnnotations+".")
		switch {
		case read == ownObject:
			return read
		case read == varName || read == varUID || label == corev1.LabelMetadataName:
			return "the namespace's name or UID, since a tenant can make another"
		case isLabel && !r.restricts(label, ""):
			return "the label " + label
		case isAnnotation && !r.restricts("", annotation) && annotation != v1alpha1.AnnotationRequestedBy:
			return "the annotation " + annotation
		}
	}
	return ""
}

func (r *Revision) restricts(label, annotation string) bool {
	return slices.ContainsFunc(r.Spec.Parameters, func(p v1alpha1.Parameter) bool {
		return p.Restricted && p.Label == label && p.Annotation == annotation
	})
}

// warnOfChoices tells where a tenant could choose their budget, or join another team's list.
func (r *Revision) warnOfChoices() (warnings []Warning) {
	for _, l := range r.Lookups {
		for _, key := range l.Keys {
			if l.Scope.Kind == namespaceKind && key != corev1.LabelMetadataName && !r.restricts(key, "") {
				warnings = append(warnings, Warning{l.path.Child("list", "matchLabels").Key(key),
					"any tenant can put this label on a namespace, and so join the list; make it that of a restricted parameter"})
			}
		}
	}
	if r.budget == nil {
		return warnings
	}
	if choice := r.tenantsChoice(r.budget.groupReads); choice != "" {
		warnings = append(warnings, Warning{budgetPath.Child("group"), "a tenant can choose it, and so spend any group's budget, through " + choice})
	}
	if choice := r.tenantsChoice(r.budget.hardReads); choice != "" {
		warnings = append(warnings, Warning{budgetPath.Child("hard"), "a tenant can choose it, and so set their own budget, through " + choice})
	}
	return append(warnings, r.warnOfZeros()...)
}
