package importer_test

import (
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer"
)

const projectRequest = `
apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: project-request, namespace: openshift-config, creationTimestamp: null}
parameters: [{name: PROJECT_NAME}, {name: PROJECT_ADMIN_USER}, {name: PODS, value: "20"}, {name: KEY, generate: expression, from: '[a-z]{8}'}]
objects:
- apiVersion: project.openshift.io/v1
  kind: Project
  metadata:
    name: ${PROJECT_NAME}
    creationTimestamp: null
    labels: {mesh: "on"}
    annotations: {openshift.io/description: '${PROJECT_DESCRIPTION}', openshift.io/requester: '${PROJECT_REQUESTING_USER}'}
  spec: {}
  status: {}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: admin, namespace: '${PROJECT_NAME}'}, subjects: [{kind: User, name: '${PROJECT_ADMIN_USER}'}]}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: '${PROJECT_NAME}-quota', annotations: {run: 'echo ${HOME}'}}, spec: {hard: {pods: '${{PODS}}'}}}
- {apiVersion: v1, kind: ConfigMap, metadata: {name: key}, data: {key: '${KEY}'}}
`

func TestAProjectTemplateIsUnpacked(t *testing.T) {
	result := importText(t, projectRequest, importer.Options{})
	contains(t, strings.Join(result.Refusals, "\n"), "stdin:18: Template project-request: ConfigMap key is not imported: the generated parameter KEY")
	result.Refusals = nil
	result.renders(`
- {apiVersion: v1, kind: Namespace, metadata: {name: shop-prod, labels: {mesh: "on"}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: shop-prod-quota, namespace: shop-prod, annotations: {run: 'echo ${HOME}'}}, spec: {hard: {pods: 20}}}`)
	given := result.applied("{apiVersion: v1, kind: Namespace, metadata: {name: old, annotations: {openshift.io/requester: ann, nsonboard.dev/requested-by: admin}}}")
	contains(t, given["RoleBinding old/admin"], `"name":"ann"`)
	contains(t, result.output, "annotation: openshift.io/requester\n      default: \"\"\n      restricted: true")
}

func TestATemplatesComponentTakesTheGivenName(t *testing.T) {
	whole, _, _ := strings.Cut(projectRequest, "- {apiVersion: v1, kind: ConfigMap")
	result := importText(t, whole, importer.Options{Name: "tenant"})
	result.gives("/shop-prod shop-prod/shop-prod-quota /ci-dev ci-dev/ci-dev-quota /bare bare/bare-quota")
	contains(t, result.output, "name: tenant\n")
}

func TestAnotherToolsGeneratorIsNeverHandedOut(t *testing.T) {
	for _, kind := range []string{"redhatcop.redhat.io/v1alpha1, kind: NamespaceConfig", "capsule.clastix.io/v1beta2, kind: Tenant", "kyverno.io/v1, kind: Policy"} {
		result := plain(t, "{apiVersion: "+kind+", metadata: {name: other}}", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}")
		contains(t, strings.Join(result.Refusals, "\n"), "other: not imported")
		result.Refusals = nil
		result.gives("shop-prod/a ci-dev/a bare/a")
	}
}
