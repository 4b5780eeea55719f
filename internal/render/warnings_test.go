package render

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestWarnings(t *testing.T) {
	const (
		pasted  = "manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: tenant-a}}"
		binding = "manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s}, subjects: [{kind: Group, name: %s}]}"
	)
	kind := func(apiVersion, kind string) string {
		return fmt.Sprintf("manifest: {apiVersion: %s, kind: %s, metadata: {name: a}}", apiVersion, kind)
	}
	for resources, want := range map[string]string{
		pasted:                                  "[0].manifest.metadata.namespace",
		kind("v1", "Namespace") + ", " + pasted: "[1].manifest.metadata.namespace",
		pasted + ", " + kind("v1", "ResourceQuota"): "",
		kind("v1", "PersistentVolume"):              "",
		"manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${ns.name}', namespace: hub}}": "",

		fmt.Sprintf(binding, "'{{ .Team }}'", "a"):                                                                                               "[0].manifest.metadata.name",
		fmt.Sprintf(binding, "a", "'${ns.name}-{{request.team}}'"):                                                                               "[0].manifest.subjects[0].name",
		fmt.Sprintf(binding, "a", `"${{'a': ns.name}['a']}"`):                                                                                    "",
		"manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {name: '{{ a }}'}}, data: {name: '{{ a }}'}}":              "",
		"manifest: {apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: a}, spec: {template: {metadata: {name: '{{a}}'}}}}": "",

		kind("rbac.authorization.k8s.io/v1beta1", "Role"):                       "[0].manifest.apiVersion",
		kind("rbac.authorization.k8s.io/v1alpha1", "Role"):                      "[0].manifest.apiVersion",
		kind("settings.k8s.io/v1alpha1", "PodPreset"):                           "[0].manifest.apiVersion",
		kind("extensions/v1beta1", "Ingress"):                                   "[0].manifest.apiVersion",
		kind("policy/v1beta1", "PodSecurityPolicy"):                             "[0].manifest.apiVersion",
		kind("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition"):        "[0].manifest.apiVersion",
		kind("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy"): "",

		fmt.Sprintf(binding, "a", "'echo ${1}'"):                       "[0].manifest.subjects[0].name",
		fmt.Sprintf(binding, "a", "'${2 * 3}'"):                        "[0].manifest.subjects[0].name",
		fmt.Sprintf(binding, "a", "'$${1} ${ns.name}'"):                "",
		fmt.Sprintf(binding, "a", "'${omit()}'"):                       "",
		"{literal: true, " + fmt.Sprintf(binding, "a", "'${1}'") + "}": "",

		"{recreate: true, " + kind("v1", "PersistentVolumeClaim") + "}":              "[0].recreate",
		"{recreate: true, prune: true, " + kind("v1", "PersistentVolumeClaim") + "}": "",
	} {
		var spec v1alpha1.ComponentSpec
		if err := yaml.UnmarshalStrict([]byte("resources: ["+resources+"]"), &spec); err != nil {
			t.Fatal(err)
		}
		revision, errs := Compile(&spec)
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		var got strings.Builder
		for _, warning := range revision.Warnings() {
			got.WriteString(strings.TrimPrefix(warning.Field.String(), "spec.resources"))
		}
		if got.String() != want {
			t.Errorf("%s: warns of %q, want %q", resources, got.String(), want)
		}
	}
}
