//go:build neighbours

package neighbours

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// repository is a folder that Flux takes for a Git repository. It does what source-controller would: it serves each commit as a tarball.
type repository struct {
	dir, archives, url, revision string
}

// define makes a CRD that takes anything, for a kind whose controller does not run.
func define(s *scenario.Scenario, group, kind, plural string) {
	s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
  names: {kind: %[2]s, plural: %[3]s}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, kind, plural)
}

func startFlux(s *scenario.Scenario) *repository {
	for kind, plural := range map[string]string{"GitRepository": "gitrepositories", "OCIRepository": "ocirepositories", "Bucket": "buckets", "ExternalArtifact": "externalartifacts"} {
		define(s, "source.toolkit.fluxcd.io", kind, plural)
	}
	s.Kubectl("apply", "--server-side", "-f", filepath.Join(tool(s, "kustomize-controller"), "..", "..", "crd.yaml"))
	s.WaitCRDs()
	s.Kubectl("create", "namespace", "flux-system")
	var address string
	s.Must(harness.ReserveAddresses(s.Context(), &address))
	start(s, "flux-system", "kustomize-controller", "http://"+address+"/readyz", nil, "--health-addr="+address, "--metrics-addr=0", "--requeue-dependency=1s")

	r := &repository{dir: s.T.TempDir(), archives: s.T.TempDir()}
	server := httptest.NewServer(http.FileServer(http.Dir(r.archives)))
	s.T.Cleanup(server.Close)
	r.url = server.URL
	s.Must(errors.Join(os.Mkdir(filepath.Join(r.dir, "nsonboard"), 0o700), os.Mkdir(filepath.Join(r.dir, "components"), 0o700)))
	return r
}

// write removes the file if the text is empty.
func (r *repository) write(s *scenario.Scenario, file, text string) {
	if text == "" {
		s.Must(os.Remove(filepath.Join(r.dir, file)))
	} else {
		s.Must(os.WriteFile(filepath.Join(r.dir, file), []byte(text), 0o600))
	}
}

func (r *repository) commit(s *scenario.Scenario) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	s.Must(errors.Join(files.AddFS(os.DirFS(r.dir)), files.Close(), zipped.Close()))
	digest := fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
	s.Must(os.WriteFile(filepath.Join(r.archives, digest), archive.Bytes(), 0o600))
	r.revision = "main@sha1:" + digest[:40]
	s.Apply(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system},
  status: {artifact: {url: %q, revision: %q, digest: "sha256:%s", path: a, lastUpdateTime: "2026-01-01T00:00:00Z"}}}`, r.url+"/"+digest, r.revision, digest)
}

func kustomization(name string) scenario.Ref {
	return scenario.Ref{APIVersion: "kustomize.toolkit.fluxcd.io/v1", Kind: "Kustomization", Namespace: "flux-system", Name: name}
}

// says returns an error unless a Kustomization has tried the latest commit, and its Ready has the texts.
func (r *repository) says(s *scenario.Scenario, name string, texts ...string) error {
	ready := s.Field(kustomization(name), `.status.conditions[?(@.type=="Ready")]['status','reason','message']`)
	if strings.HasPrefix(ready, "True") {
		texts = append(texts, r.revision)
	}
	return errors.Join(s.HasField(kustomization(name), ".status.lastAttemptedRevision", r.revision), scenario.Contains(ready, texts...))
}
