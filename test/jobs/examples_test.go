package jobs

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func example(s *scenario.Scenario, file string) string {
	text, err := os.ReadFile(harness.Path("docs", "examples", file))
	s.Must(err)
	return string(text)
}

// use applies an example, waits until nsonboard has its Components, and deletes them when the subtest ends.
func use(s *scenario.Scenario, manifests string, test func()) {
	s.Must(s.Admin.ApplyYAML(s.Context(), manifests))
	objects, err := harness.ParseYAML(manifests)
	s.Must(err)
	for _, object := range objects {
		s.WaitField(scenario.Component(object.GetName()), `.status.conditions[?(@.type=="Ready")].status`, "True")
	}
	test()
	for _, object := range objects {
		s.Delete(scenario.Component(object.GetName()))
	}
	for _, object := range objects {
		s.WaitGone(scenario.Component(object.GetName()))
	}
}

func TestTheExamplesWork(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	s.Kubectl("create", "namespace", "platform")
	s.Kubectl("-n", "platform", "create", "secret", "docker-registry", "registry", "--docker-server=registry.invalid", "--docker-username=a", "--docker-password=b")
	s.Run("team", teamExample)
	s.Run("teams", teamsExample)
	s.Run("tiers", tiersExample)
	s.Run("pull secrets", pullSecretsExample)
	s.Run("CI tenant", ciExample)
	s.Run("GitOps", gitOpsExample)
	s.Run("ML workspace", mlExample)
	s.Run("migration", migrationExample)
}

func quota(namespace, name string) scenario.Ref {
	return scenario.Ref{APIVersion: "v1", Kind: "ResourceQuota", Namespace: namespace, Name: name}
}

func teamExample(s *scenario.Scenario) {
	use(s, example(s, "team.yaml"), func() {
		name := s.Create(annotated(s, "team", map[string]string{"example.com/groups": "web,ops"}))
		pod, err := createPod(s, name)
		s.Must(err)
		equal(s, "pull secrets", fmt.Sprint(pod.Spec.ImagePullSecrets), "[{registry}]")
		s.WaitPhase(name, harness.Active)
		s.Must(s.HasField(quota(name, "quota-small"), ".spec.hard.pods", "20"))
		s.Must(s.HasField(scenario.RoleBinding(name, "edit-ops"), ".subjects[*].name", "ops"))
		s.Must(s.HasField(scenario.ConfigMap(name, "settings"), ".data.owner", "web,ops"))
		s.Must(s.HasField(scenario.Secret(name, "registry"), ".type", "kubernetes.io/dockerconfigjson"))

		s.SetLabel(scenario.Namespace(name), "example.com/size", "large")
		s.WaitField(quota(name, "quota-large"), ".spec.hard.pods", "200")
		s.WaitGone(quota(name, "quota-small"))
		offboard(s, name)
	})
}

func teamsExample(s *scenario.Scenario) {
	s.Kubectl("-n", "platform", "create", "configmap", "team-web", "--from-literal=group=web-developers", "--from-literal=tier=small")
	s.SetLabel(scenario.ConfigMap("platform", "team-web"), "example.com/share", "all")
	use(s, example(s, "teams.yaml"), func() {
		name := active(s, "web", labels.Set{"example.com/team": "web"})
		s.Must(s.HasField(quota(name, "memory"), ".spec.hard", `{"limits.memory":"16Gi","requests.memory":"8Gi"}`))
		s.Must(s.HasField(scenario.RoleBinding(name, "members"), ".subjects[*].name", "web-developers"))
		s.Must(s.HasField(scenario.ConfigMap(name, "starter"), `.data.run\.sh`, `echo "Hello, ${1}"`))
		s.Get(scenario.ConfigMap(name, "team-web"))

		s.Patch(scenario.ConfigMap("platform", "team-web"), "data: {tier: large}")
		s.WaitField(quota(name, "memory"), `.spec.hard.limits\.memory`, "64Gi")
		offboard(s, name)
		s.Must(s.Absent(quota(name, "memory")))
	})
}

func tiersExample(s *scenario.Scenario) {
	use(s, example(s, "tiers.yaml"), func() {
		const usual = `{"count/jobs.batch":"50","pods":"200","requests.cpu":"40"}`
		name := active(s, "large", labels.Set{"example.com/size": "large"})
		s.Must(s.HasField(quota(name, "quota"), ".spec.hard", usual))

		until := time.Now().Add(2 * time.Second).Format(time.RFC3339Nano)
		s.Kubectl("-n", "platform", "create", "configmap", "quota-"+name, "--from-literal=hard=pods: 500", "--from-literal=until="+until)
		s.WaitEvent(name, "Changed", "a change of ConfigMap platform/quota-"+name, "ResourceQuota quota (spec.hard.pods)")
		s.WaitEvent(name, "Changed", "a time that has expired")
		s.Must(s.HasField(quota(name, "quota"), ".spec.hard", usual))

		s.Must(s.HasField(scenario.ConfigMap(name, "about"), ".data.contact", "nobody"))
		s.Kubectl("-n", name, "create", "configmap", "wishes", "--from-literal=contact=web@example.com")
		s.WaitField(scenario.ConfigMap(name, "about"), ".data.contact", "web@example.com")
	})
}

func pullSecretsExample(s *scenario.Scenario) {
	use(s, example(s, "pull-secrets.yaml"), func() {
		name := active(s, "pulls")
		s.Get(scenario.Secret(name, "pull-secret"))
		s.Must(s.HasField(scenario.ServiceAccount(name, "default"), pullSecrets, "pull-secret"))
		s.Kubectl("-n", name, "create", "serviceaccount", "later")
		s.WaitField(scenario.ServiceAccount(name, "later"), pullSecrets, "pull-secret")
		offboard(s, name)
		s.Must(s.HasField(scenario.ServiceAccount(name, "later"), pullSecrets, ""))
	})
}

func ciExample(s *scenario.Scenario) {
	use(s, example(s, "ci-tenant.yaml"), func() {
		name := s.Namespace("ci", labels.Set{"example.com/kind": "ci"})
		s.WaitPart(name, "ci-trust", harness.Pending, "trusted-ca")
		s.Must(s.Absent(scenario.RoleBinding(name, "runner")))
		s.Patch(scenario.ConfigMap(name, "trusted-ca"), "data: {ca.crt: bundle}")
		s.WaitPhase(name, harness.Active)
		s.Get(scenario.RoleBinding(name, "runner"))
	})
}

func gitOpsExample(s *scenario.Scenario) {
	s.Kubectl("create", "namespace", "argocd")
	s.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: appprojects.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: AppProject, plural: appprojects}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	r := newReceiver(s, reply(http.StatusOK, `{"outputs": {"role": "tenant-role"}}`))
	local := strings.NewReplacer(
		"https://vault-onboarder.platform.svc/namespaces", fmt.Sprintf("%s\n      caBundle: %q", r.server.URL, r.authority()),
		"vault-hook", s.Name("hook"))
	use(s, local.Replace(example(s, "gitops.yaml")), func() {
		const repo = "https://git.example.com/shop"
		name := s.Create(annotated(s, "shop", map[string]string{"example.com/repo": repo}, labels.Set{"example.com/gitops": "true"}))
		s.WaitPhase(name, harness.Active)
		project := scenario.Ref{APIVersion: "argoproj.io/v1alpha1", Kind: "AppProject", Namespace: "argocd", Name: "tenant-" + name}
		s.Must(s.HasField(scenario.ServiceAccount(name, "app"), `.metadata.annotations.example\.com/vault-role`, "tenant-role"))
		s.Patch(project, "spec: {sourceRepos: null}")
		s.WaitField(project, ".spec.sourceRepos[0]", repo)

		s.Delete(scenario.Namespace(name))
		s.WaitGone(project)
		s.Eventually("Vault hears of it", r.saw(name, "vault:onboard vault:offboard"))
	})
}

func mlExample(s *scenario.Scenario) {
	use(s, example(s, "ml-workspace.yaml"), func() {
		name := active(s, "ml", labels.Set{"example.com/kind": "ml", "example.com/gpus": "2"})
		s.Must(s.HasField(quota(name, "gpus"), `.spec.hard.requests\.nvidia\.com/gpu`, "2"))
		s.Must(s.HasField(scenario.RoleBinding(name, "owner"), ".subjects[*].name", "admin"))
		equal(s, "Pod Security", s.GetNamespace(name).Labels["pod-security.kubernetes.io/enforce"], "baseline")
		offboard(s, name)
		s.Must(s.HasField(scenario.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: name, Name: "workspace"}, ".metadata.deletionTimestamp", ""))
	})
}

// migrationExample follows docs/migration.md, with a ClusterRole in the place of the other tool's owner.
func migrationExample(s *scenario.Scenario) {
	name := s.PlainNamespace("legacy")
	owner := scenario.Ref{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: "old-owner"}
	s.Apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: old-owner}}")
	s.Apply(`
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default-deny
  namespace: %s
  labels: {app.kubernetes.io/managed-by: kyverno}
  ownerReferences: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: old-owner, uid: %s}]
spec: {podSelector: {}, policyTypes: [Ingress]}`, name, s.Field(owner, ".metadata.uid"))
	policy := scenario.Ref{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: name, Name: "default-deny"}
	uid := s.Field(policy, ".metadata.uid")

	s.Kubectl("delete", "clusterrole", "old-owner", "--cascade=orphan")
	use(s, example(s, "adopt.yaml"), func() {
		s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "true")
		s.WaitPhase(name, harness.Active)
		s.Must(s.HasField(policy, `.metadata.labels.nsonboard\.dev/component`, "network"))
	})
	s.Must(s.HasField(policy, ".metadata.uid", uid))
}
