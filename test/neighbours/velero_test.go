//go:build neighbours

package neighbours

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const components = `
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: guardrails}
spec:
  holdPods: true
  resources:
  - manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {requests.storage: %s}}}
  - {mode: CreateOnce, manifest: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}}
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: base}
spec:
  hooks: [{name: vault, url: '%s', caBundle: %q, secretRef: {name: vault}}]
  resources:
  - {adopt: true, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {of: '${ns.name}'}}}
  - {mode: CreateOnce, manifest: {apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {value: '${random(16)}'}}}
  - manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: '${ns.name}'}, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: Group, name: '${ns.name}'}]}
  - {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {mesh: ours}}}}
  - {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: registry}]}}`

const tenantsObjects = `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bare, namespace: shop}, spec: {containers: [{name: a, image: a.invalid/a}]}}`

func in(namespace, kind, name string) scenario.Ref {
	return scenario.Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name}
}

// startVelero returns once it knows the backups in the folder.
func startVelero(s *scenario.Scenario, folder string, backups ...string) {
	files := httptest.NewServer(http.FileServer(http.Dir(folder)))
	s.T.Cleanup(files.Close)
	_, err := s.Shell(s.Context(), tool(s, "velero")+" install --crds-only --dry-run -o json | kubectl create -f -")
	s.Must(err)
	s.WaitCRDs()
	s.Kubectl("create", "namespace", "velero")
	s.Kubectl("create", "deployment", "-n", "velero", "velero", "--image=a.invalid/velero") // which a restore reads
	s.Apply(`{apiVersion: velero.io/v1, kind: BackupStorageLocation, metadata: {name: default, namespace: velero},
  spec: {provider: nsonboard.dev/folder, default: true, backupSyncPeriod: 1s, objectStorage: {bucket: all}, config: {root: %q, url: %q}}, status: {phase: Available}}`, folder, files.URL)
	var address string
	s.Must(harness.ReserveAddresses(s.Context(), &address))
	start(s, "velero", "velero", "http://"+address+"/metrics", nil,
		"server", "--metrics-address="+address, "--profiler-address=", "--plugin-dir="+filepath.Dir(tool(s, "velero-plugin-folder")))
	for _, name := range backups {
		s.WaitField(scenario.Ref{APIVersion: "velero.io/v1", Kind: "Backup", Namespace: "velero", Name: name}, ".status.phase", "Completed")
	}
}

// restore follows a section of the page. Velero exits with 0 even if it was refused an object.
func restore(s *scenario.Scenario, heading string, wanted func(command string) bool) {
	s.T.Helper()
	follow(s, "backup.md", heading, "", wanted)
	for name := range strings.FieldsSeq(s.Kubectl("get", "restores", "-n", "velero", "-o", `jsonpath={.items[?(@.status.phase!="Completed")].metadata.name}`).Stdout) {
		result, err := s.Shell(s.Context(), tool(s, "velero")+" restore describe "+name)
		s.T.Fatalf("%v\n%s", err, result.Stdout)
	}
}

// hook remembers the calls for each namespace.
type hook struct {
	mu    sync.Mutex
	calls map[string][]string
}

func (h *hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var event struct{ Type, Subject string }
	if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls[event.Subject] = append(h.calls[event.Subject], strings.TrimPrefix(event.Type, "dev.nsonboard.hook."))
}

// saw also forgets them.
func (h *hook) saw(namespace, want string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	got := strings.Join(h.calls[namespace], " ")
	if delete(h.calls, namespace); got != want {
		return fmt.Errorf("the hook saw %q for %s, want %q", got, namespace, want)
	}
	return nil
}

func TestTheBackupPage(t *testing.T) {
	byPolicy, flags, err := harness.MutatingPolicies(t.Context())
	if err != nil || !byPolicy {
		t.Fatalf("this takes MutatingAdmissionPolicy, and so Kubernetes 1.34 or later: %v", err)
	}
	options := harness.StackOptions{ControlPlane: harness.ControlPlaneOptions{APIServerArgs: flags}, NoProxy: true}
	s, folder, vault := scenario.Private(t, options), t.TempDir(), &hook{calls: map[string][]string{}}
	endpoint := httptest.NewTLSServer(vault)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw})
	t.Cleanup(endpoint.Close)
	startVelero(s, folder)

	s.Kubectl("create", "secret", "generic", "-n", "nsonboard", "vault", "--from-literal=key=whsec_"+strings.Repeat("k", 32))
	s.Apply(components, "20Gi", endpoint.URL, authority)
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {mesh: theirs}}}")
	s.Kubectl("create", "configmap", "-n", "shop", "settings", "--from-literal=tenant=mine")
	shop := scenario.Namespace("shop")
	s.SetLabel(shop, harness.EnabledLabel, "true")
	id := s.WaitPhase("shop", harness.Active).Annotations[harness.OnboardingIDAnnotation]
	s.Apply(tenantsObjects)
	s.Apply(components, "5Gi", endpoint.URL, authority)
	s.WaitField(in("shop", "ResourceQuota", "quota"), `.status.hard.requests\.storage`, "5Gi")
	password := s.Field(scenario.Secret("shop", "password"), ".data.value")
	follow(s, "backup.md", "Backup and restore", "", nil)
	backedUp := time.Now()
	s.Must(vault.saw("shop", "onboard"))

	isWhole := func(s *scenario.Scenario, name string) {
		s.T.Helper()
		s.Must(errors.Join(
			s.HasField(scenario.ConfigMap(name, "settings"), ".data['of','tenant']", name+" mine"), s.HasField(scenario.Secret(name, "password"), ".data.value", password),
			s.HasField(in(name, "PersistentVolumeClaim", "data"), ".spec.resources.requests.storage", "10Gi"), s.HasField(in(name, "Pod", "bare"), ".metadata.name", "bare"),
			s.HasField(in(name, "ResourceQuota", "quota"), `.spec.hard.requests\.storage`, "5Gi"), s.HasField(scenario.Namespace(name), ".metadata.labels.mesh", "ours")))
		if same := s.WaitPhase(name, harness.Active).Annotations[harness.OnboardingIDAnnotation] == id; same != (name == "shop") {
			s.T.Errorf("%s has the onboarding ID of shop: %t", name, same)
		}
		_, err := s.Admin.Nsonboard(s.Context(), "audit", name)
		s.Must(err)
	}
	leavesClean := func(s *scenario.Scenario, name string) {
		s.T.Helper()
		s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "")
		s.WaitPhase(name, "")
		s.Must(errors.Join(
			s.HasField(scenario.ConfigMap(name, "settings"), ".data.tenant", "mine"), s.HasField(scenario.Namespace(name), ".metadata.labels.mesh", "theirs"),
			s.HasField(scenario.ServiceAccount(name, "default"), ".imagePullSecrets", ""), s.Absent(scenario.RoleBinding(name, name), in(name, "ResourceQuota", "quota"))))
	}
	lose := func(s *scenario.Scenario) {
		s.Delete(shop)
		s.WaitGone(shop)
	}

	s.Run("a clone", func(s *scenario.Scenario) {
		restore(s, "A clone", nil)
		isWhole(s, "shop2")
		isWhole(s, "shop")
		s.Must(s.Absent(scenario.RoleBinding("shop2", "shop")))
		leavesClean(s, "shop2")
		s.Must(errors.Join(vault.saw("shop2", "onboard offboard"), vault.saw("shop", "")))
	})
	s.Run("a namespace that still exists", func(s *scenario.Scenario) {
		s.Patch(scenario.ConfigMap("shop", "settings"), "data: {tenant: spoilt}")
		s.Delete(in("shop", "Pod", "bare"))
		restore(s, "A namespace that still exists", nil)
		isWhole(s, "shop")
		s.Must(vault.saw("shop", ""))
	})
	s.Run("a lost namespace", func(s *scenario.Scenario) {
		lose(s)
		restore(s, "A lost namespace", nil)
		isWhole(s, "shop")
		leavesClean(s, "shop")
		s.Must(vault.saw("shop", "offboard onboard offboard"))
	})
	s.Run("while nsonboard is stopped", func(s *scenario.Scenario) {
		lose(s)
		s.Must(s.Server.Stop())
		restore(s, "A lost namespace", func(command string) bool {
			if strings.HasPrefix(command, "kubectl annotate") {
				s.Must(s.HasField(shop, `.metadata.labels.nsonboard\.dev/gate`, "restoring"))
				s.Must(s.Server.Start(s.Context()))
				s.WaitPhase("shop", harness.Active)
			}
			return true
		})
		isWhole(s, "shop")
		leavesClean(s, "shop")
		s.Must(vault.saw("shop", "onboard offboard"))
	})
	s.Run("a new cluster", func(s *scenario.Scenario) {
		stack, err := harness.StartStack(s.Context(), options)
		s.Must(err)
		s.T.Cleanup(func() { s.Must(stack.Close()) })
		s.Stack = stack
		startVelero(s, folder, "all")
		s.Eventually("the backup to age", func() error {
			if time.Since(backedUp) < kube.RequestTimeout {
				return errors.New("so young a record would pass for one of this cluster's")
			}
			return nil
		})
		restore(s, "A new cluster", nil)
		isWhole(s, "shop")
		leavesClean(s, "shop")
		s.Must(vault.saw("shop", "update offboard"))
	})
}
