// Package importer writes Components for Kyverno policies, OpenShift templates, plain manifests and live namespaces.
package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The CRD's limits, which render.Check leaves to the schema.
const maxResources, maxLookups, maxVariables = 200, 16, 64

// Result is some Components, and what their reader must know.
type Result struct {
	// Remarks has a line for each difference in behaviour, and for each object that is passed over.
	Remarks []string
	// Refusals has one for each rule or object that could not be translated.
	Refusals []string

	drafts []*draft
	// makers names the first Component that makes each of the policies' objects.
	makers     map[string]maker
	exceptions []*exception
	// unread has the kinds that could not be listed in some namespace.
	unread []string
}

type maker struct{ component, policy string }

// draft is a Component, and the comments above it.
type draft struct {
	name     string
	spec     v1alpha1.ComponentSpec
	comments []string
}

// Options is for plain manifests.
type Options struct {
	// Name is their Component's, or what the names of an estate's start with. Without it they are passed over beside policies.
	Name string
	// Namespace is the one that they were written for. Without it they are asked.
	Namespace string
}

// FromFiles imports the policies and templates in some files, and the other objects if they have a name or are an estate.
func FromFiles(files *manifests.Set, o Options) (*Result, error) {
	r := &Result{makers: map[string]maker{}}
	var policies, others []manifests.Object
	for _, object := range files.Objects {
		switch object.Origin = object.Origin.Titled(title(object)); {
		case isKyvernos(object) && object.GetKind() == "PolicyException":
			if err := r.addException(object); err != nil {
				return nil, err
			}
		case makesOthers(object):
			policies = append(policies, object)
		default:
			others = append(others, object)
		}
	}
	for _, policy := range policies {
		if err := r.addPolicy(policy); err != nil {
			return nil, err
		}
	}
	var passedOver []manifests.Origin
	for _, c := range files.Components {
		passedOver = append(passedOver, c.Origin)
	}
	var err error
	switch estate := estateIn(files.Namespaces, others); {
	case o.Namespace == "" && estate != nil && (o.Name != "" || len(policies) == 0):
		err = r.addEstate(o.Name, estate, others, nil)
	case o.Name != "" && len(files.Objects) == 1 && len(r.drafts) == 1 && isProjectTemplate(policies[0]):
		r.drafts[0].name = o.Name
	case o.Name != "":
		err = r.addManifests(others, files, o)
	default:
		for _, ns := range files.Namespaces {
			passedOver = append(passedOver, ns.Origin)
		}
		for _, object := range others {
			passedOver = append(passedOver, object.Origin)
		}
		if len(policies) == 0 {
			err = noPolicy(passedOver)
		}
	}
	for _, origin := range passedOver {
		r.remark(origin, "", "passed over, being no Kyverno policy")
	}
	for _, e := range r.exceptions {
		if !e.used {
			r.remark(e.Origin, "", "passed over, since it names none of the generate rules in the input")
		}
	}
	return r, err
}

func isKyvernos(object manifests.Object) bool {
	return strings.HasSuffix("."+object.GroupVersionKind().Group, ".kyverno.io")
}

// makesOthers reports whether an object has another tool make objects for namespaces. A Component must not hand it to each.
func makesOthers(object manifests.Object) bool {
	kind := object.GroupVersionKind().GroupKind()
	return isKyvernos(object) && strings.HasSuffix(kind.Kind, "Policy") || isProjectTemplate(object) || slices.Contains([]string{
		"NamespaceConfig.redhatcop.redhat.io", "GroupConfig.redhatcop.redhat.io", "UserConfig.redhatcop.redhat.io",
		"Tenant.capsule.clastix.io", "GlobalTenantResource.capsule.clastix.io", "TenantResource.capsule.clastix.io",
		"Kustomization.kustomize.config.k8s.io", "Component.kustomize.config.k8s.io",
	}, kind.String())
}

func (r *Result) addPolicy(policy manifests.Object) error {
	switch kind := policy.GetKind(); {
	case strings.HasPrefix(policy.GetAPIVersion(), "kustomize."):
		return policy.Origin.Errorf("kind", "this is read by kustomize, which changes the other files; import what `kubectl kustomize` prints")
	case policy.GetName() == "":
		return policy.Origin.Errorf("metadata", "metadata.name: a %s needs a name", kind)
	case kind == "ClusterPolicy":
		return r.addClusterPolicy(policy)
	case kind == "GeneratingPolicy":
		r.addGeneratingPolicy(policy)
	case kind == "Template":
		return r.addProjectTemplate(policy)
	case isKyvernos(policy):
		r.refuse(policy.Origin.Errorf("kind", "not imported: only a ClusterPolicy and a GeneratingPolicy are translated"))
	default:
		r.refuse(policy.Origin.Errorf("kind", "not imported: its templates are not translated; import what it has made, with --from-namespaces"))
	}
	return nil
}

func noPolicy(found []manifests.Origin) error {
	if len(found) == 0 {
		return errors.New("there is no policy or other object to import")
	}
	return found[0].Errorf("kind", "this is no Kyverno policy; plain manifests are imported with --name NAME")
}

func title(object manifests.Object) string {
	return strings.TrimSpace(object.GetKind() + " " + object.GetName())
}

func (r *Result) remark(origin manifests.Origin, path, text string) {
	r.Remarks = append(r.Remarks, origin.Errorf(path, "%s", text).Error())
}

// note tells of a difference, both in a remark and above the Component.
func (r *Result) note(d *draft, origin manifests.Origin, path, subject, text string) {
	if subject != "" {
		text = subject + ": " + text
	}
	d.comments = append(d.comments, "- "+text+".")
	r.remark(origin, path, text)
}

// refuse takes an error that says where it is.
func (r *Result) refuse(err error) {
	r.Refusals = append(r.Refusals, strings.Split(err.Error(), "\n")...)
}

// check makes sure that what is printed would be admitted.
func check(spec v1alpha1.ComponentSpec) error {
	if len(spec.Resources) > maxResources || len(spec.Lookups) > maxLookups || max(len(spec.Variables), len(spec.Parameters)) > maxVariables {
		return fmt.Errorf("a Component takes at most %d resources, %d lookups, and %d variables and parameters", maxResources, maxLookups, maxVariables)
	}
	if slices.ContainsFunc(spec.Resources, func(r v1alpha1.Resource) bool {
		return r.Manifest != nil && len(r.Manifest.Raw) > render.MaxObjectBytes
	}) {
		return fmt.Errorf("the object is larger than the limit of %d bytes", render.MaxObjectBytes)
	}
	c := &v1alpha1.Component{Spec: spec}
	c.Name = "imported"
	if _, faults := render.Check(c); len(faults) > 0 {
		return fmt.Errorf("its Component would be refused: %w", faults[0])
	}
	return nil
}

func (r *Result) isTaken(name string) bool {
	return slices.ContainsFunc(r.drafts, func(d *draft) bool { return d.name == name })
}

func encode(value any) *runtime.RawExtension {
	return &runtime.RawExtension{Raw: []byte(expr.JSON(value))}
}
