package webhook

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/charts"
)

var strictDecoder = serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()

// Registration returns the chart's validating policies and then its webhook configurations,
// with a URL and a CA in place of the chart's Service and cert-manager.
func Registration(o Options, url string, caBundle []byte) ([]client.Object, error) {
	objects, err := readManifests("*.yaml", o, "")
	atURL := func(config *admissionv1.WebhookClientConfig) {
		*config = admissionv1.WebhookClientConfig{URL: new(url + *config.Service.Path), CABundle: caBundle}
	}
	for _, object := range objects {
		delete(object.GetAnnotations(), "cert-manager.io/inject-ca-from")
		switch configuration := object.(type) {
		case *admissionv1.MutatingWebhookConfiguration:
			for i := range configuration.Webhooks {
				atURL(&configuration.Webhooks[i].ClientConfig)
			}
		case *admissionv1.ValidatingWebhookConfiguration:
			for i := range configuration.Webhooks {
				atURL(&configuration.Webhooks[i].ClientConfig)
			}
		}
	}
	return objects, err
}

// StandalonePolicies returns the validating policies that need no webhook. Those for pods serve the gate, which does.
func StandalonePolicies(o Options) ([]client.Object, error) {
	var all []client.Object
	for _, file := range []string{"marks.yaml", "protect.yaml", "restricted.yaml"} {
		objects, err := readManifests(file, o, "")
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

// MutatingPolicies returns the objects that stamp and gate a new namespace with no webhook,
// for a cluster that serves MutatingAdmissionPolicy in that version.
func MutatingPolicies(o Options, version string) ([]client.Object, error) {
	return readManifests("mutating/*.yaml", o, version)
}

// readManifests decodes the chart's admission files that match a glob, in the order of their names.
func readManifests(glob string, o Options, mutatingVersion string) ([]client.Object, error) {
	settings, err := placeholders(o, mutatingVersion)
	if err != nil {
		return nil, err
	}
	paths, err := fs.Glob(charts.Files, "nsonboard/files/admission/"+glob)
	if err != nil {
		return nil, fmt.Errorf("list the manifests %s: %w", glob, err)
	}
	var objects []client.Object
	for _, path := range paths {
		text, err := charts.Files.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for document := range strings.SplitSeq(settings.Replace(string(text)), "\n---") {
			object, _, err := strictDecoder.Decode([]byte(document), nil, nil)
			if err != nil {
				return nil, fmt.Errorf("read %s: %w", path, err)
			}
			objects = append(objects, object.(client.Object))
		}
	}
	return objects, nil
}

// placeholders fills in from the flags what the chart's templates/admission.yaml does from its values.
// The files are no Go templates, as text/template keeps the linker from dropping 30 MB of unused methods.
func placeholders(o Options, mutatingVersion string) (*strings.Replacer, error) {
	selector := o.Selector.ObjectSelector()
	selectorJSON, err := json.Marshal(selector)
	if err != nil {
		return nil, fmt.Errorf("encode the selector: %w", err)
	}
	var terms []string
	for _, term := range selector.MatchExpressions {
		terms = append(terms, fmt.Sprintf("{'key': dyn(%q), 'operator': dyn(%q), 'values': dyn(['%s'])}",
			term.Key, term.Operator, strings.Join(term.Values, "', '")))
	}
	failurePolicy, ifFail := "Ignore", "#"
	if o.FailClosed {
		failurePolicy, ifFail = "Fail", ""
	}
	return strings.NewReplacer(
		"$(objectSelector)", string(selectorJSON),
		"$(selectorTerms)", "["+strings.Join(terms, ", ")+"]",
		"$(hasCustomSelector)", strconv.FormatBool(o.Selector.IsCustom()),
		"$(excluded)", strings.Join(o.Selector.Excluded(), ","),
		"$(excludedPattern)", o.Selector.ExcludedPattern(),
		"$(failurePolicy)", failurePolicy,
		"$(ifFail)", ifFail,
		"$(mutatingVersion)", mutatingVersion,
	), nil
}
