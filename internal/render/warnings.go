package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/internal/cause"
)

// Warning is about a field that is valid, but most likely not what its author meant.
type Warning struct {
	Field   *field.Path
	Message string
}

func (w Warning) String() string { return w.Field.String() + ": " + w.Message }

// Warnings returns those of the revision's manifests.
func (r *Revision) Warnings() []Warning {
	warnings := append(r.warnOfOneNamespace(), r.warnOfChoices()...)
	for _, res := range r.resources {
		if removed(res.kind) {
			warnings = append(warnings, Warning{res.path.Child("manifest", "apiVersion"),
				fmt.Sprintf("Kubernetes has removed %s of %s; use the version that `kubectl api-resources` shows", res.kind.GroupVersion(), res.kind.Kind)})
		}
		if res.spec.Recreate && res.spec.Prune == nil && HoldsData(res.kind.GroupKind()) {
			warnings = append(warnings, Warning{res.path.Child("recreate"), "a " + res.kind.Kind + " holds data, so it is never deleted without prune: true"})
		}
		warnings = append(warnings, res.warnOfTemplates(res.body, nil)...)
		warnings = append(warnings, res.warnOfConstants(res.body)...)
	}
	return warnings
}

// warnOfOneNamespace spots a manifest that was pasted from one tenant, and so gives the others nothing of their own.
func (r *Revision) warnOfOneNamespace() []Warning {
	var first *resource
	for _, res := range r.resources {
		switch {
		case ClusterScoped(res.kind.GroupKind()):
		case res.namespace == "" || strings.Contains(res.namespace+res.name, "${"):
			return nil
		case first == nil:
			first = res
		}
	}
	if first == nil {
		return nil
	}
	return []Warning{{first.path.Child("manifest", "metadata", "namespace"), fmt.Sprintf(
		"every object has a constant namespace, here %s, so no tenant gets one of its own; leave metadata.namespace out", first.namespace)}}
}

// warnOfConstants spots a script's ${1}, which is valid CEL.
func (r *resource) warnOfConstants(at node) (warnings []Warning) {
	switch n := at.(type) {
	case mapNode:
		for _, entry := range n {
			warnings = slices.Concat(warnings, r.warnOfConstants(entry.key), r.warnOfConstants(entry.value))
		}
	case listNode:
		for _, entry := range n {
			warnings = append(warnings, r.warnOfConstants(entry)...)
		}
	case *textNode:
		if i := slices.IndexFunc(n.pieces, func(p piece) bool { return p.expression != nil && p.expression.constant }); i >= 0 {
			shown := cause.Brief(n.pieces[i].expression.source)
			if r.kind.GroupKind() == secretKind {
				shown = "…"
			}
			warnings = append(warnings, Warning{n.path, fmt.Sprintf("${%s} is only a constant, and is replaced by its value; %s", shown, HowToEscape)})
		}
	}
	return warnings
}

var otherTemplate = regexp.MustCompile(`\{\{.*?}}`)

// warnOfTemplates looks where a {{ … }} can only be left over from another tool. Data and annotations may hold one on purpose.
func (r *resource) warnOfTemplates(at node, keys []string) (warnings []Warning) {
	switch n := at.(type) {
	case mapNode:
		for _, entry := range n {
			if key := entry.key.literal(); key != "annotations" && (len(keys) > 0 || !strings.HasSuffix(strings.ToLower(key), "data") || key == "metadata") {
				warnings = append(warnings, r.warnOfTemplates(entry.value, append(slices.Clone(keys), key))...)
			}
		}
	case listNode:
		for _, entry := range n {
			warnings = append(warnings, r.warnOfTemplates(entry, keys)...)
		}
	case *textNode:
		last := strings.ToLower(keys[len(keys)-1])
		// A custom resource may be a template itself, as Argo CD's ApplicationSet is.
		isName := scheme.Scheme.IsGroupRegistered(r.kind.Group) && (strings.HasSuffix(last, "name") || strings.HasSuffix(last, "names") || last == "namespace")
		if found := otherTemplate.FindString(n.literal()); found != "" && (isName || keys[0] == "metadata") {
			warnings = append(warnings, Warning{n.path, fmt.Sprintf("%q stays as it is; an expression is written ${…}, as in ${ns.name}", cause.Brief(found))})
		}
	}
	return warnings
}

// literal returns the text without its expressions.
func (n *textNode) literal() string {
	var text strings.Builder
	for _, p := range n.pieces {
		text.WriteString(p.literal)
	}
	return text.String()
}
