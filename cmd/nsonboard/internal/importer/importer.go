// Package importer writes Components for Kyverno policies, plain manifests and live namespaces.
package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The CRD's limits, which render.Check leaves to the schema.
const maxResources, maxLookups = 200, 16

// Result is some Components, and what their reader must know.
type Result struct {
	// Remarks has a line for each difference in behaviour, and for each object that is passed over.
	Remarks []string
	// Refusals has one for each rule or object that could not be translated.
	Refusals []string

	drafts []*draft
	// makers names the first Component that makes each of the policies' objects.
	makers map[string]string
}

// draft is a Component, and the comments above it.
type draft struct {
	name     string
	spec     v1alpha1.ComponentSpec
	comments []string
}

// Options is for plain manifests.
type Options struct {
	// Name is their Component's. Without it they are passed over.
	Name string
	// Namespace is the one that they were written for. Without it they are asked.
	Namespace string
}

// FromFiles imports the Kyverno policies in some files and, given a name, the other objects.
func FromFiles(files *manifests.Set, o Options) (*Result, error) {
	r := &Result{makers: map[string]string{}}
	var others []manifests.Object
	for _, object := range files.Objects {
		object.Origin = object.Origin.Titled(title(object))
		if !isPolicy(object) {
			others = append(others, object)
		} else if err := r.addPolicy(object); err != nil {
			return nil, err
		}
	}
	var passedOver []manifests.Origin
	for _, c := range files.Components {
		passedOver = append(passedOver, c.Origin)
	}
	if o.Name != "" {
		if err := r.addManifests(others, files, o); err != nil {
			return nil, err
		}
	} else {
		for _, ns := range files.Namespaces {
			passedOver = append(passedOver, ns.Origin)
		}
		for _, object := range others {
			passedOver = append(passedOver, object.Origin)
		}
		if len(others) == len(files.Objects) {
			return nil, noPolicy(passedOver)
		}
	}
	for _, origin := range passedOver {
		r.remark(origin, "", "passed over, being no Kyverno policy")
	}
	return r, nil
}

func noPolicy(found []manifests.Origin) error {
	if len(found) == 0 {
		return errors.New("there is no ClusterPolicy to import")
	}
	return found[0].Errorf("kind", "this is no Kyverno ClusterPolicy; plain manifests are imported with --name NAME")
}

func title(object manifests.Object) string {
	return strings.TrimSpace(object.GetKind() + " " + object.GetName())
}

func (r *Result) remark(origin manifests.Origin, path, text string) {
	r.Remarks = append(r.Remarks, origin.Errorf(path, "%s", text).Error())
}

// note tells of a difference, both in a remark and above the Component.
func (r *Result) note(d *draft, origin manifests.Origin, path, subject, text string) {
	d.comments = append(d.comments, "- "+subject+": "+text+".")
	r.remark(origin, path, subject+": "+text)
}

// refuse takes an error that says where it is.
func (r *Result) refuse(err error) {
	r.Refusals = append(r.Refusals, strings.Split(err.Error(), "\n")...)
}

// check makes sure that what is printed would be admitted.
func check(spec v1alpha1.ComponentSpec) error {
	if len(spec.Resources) > maxResources || len(spec.Lookups) > maxLookups {
		return fmt.Errorf("a Component takes at most %d resources and %d lookups", maxResources, maxLookups)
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

func encode(manifest map[string]any) (*runtime.RawExtension, error) {
	encoded, err := json.Marshal(manifest)
	return &runtime.RawExtension{Raw: encoded}, err
}
