package operate

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestTheCommandsTakeKubectlsFlags(t *testing.T) {
	s := scenario.Shared(t)
	_, names := fleet(s, 2)
	s.SetLabel(scenario.Namespace(names[0]), "env", "prod")
	s.SetLabel(scenario.Namespace(s.Create(s.NewNamespace("other", map[string]string{scenario.Label: "other"}))), "env", "prod")

	exits(t, nsonboard(s, "status", ours(s), "-l", "env=prod"), 0, "1 namespace: 1 Active")
	exits(t, nsonboard(s, "status", "--as", "nobody"), 2, `User "nobody" cannot list`)
	exits(t, nsonboard(s, "status", ours(s), "--as", "nobody", "--as-group", "system:masters"), 0, "2 Active")

	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }))
	t.Cleanup(silent.Close)
	exits(t, nsonboard(s, "status", "--server", silent.URL, "--request-timeout", "200ms"), 2, "timeout=200ms")
}

func TestAnOIDCKubeconfigSendsItsToken(t *testing.T) {
	t.Parallel()
	token := "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Add(time.Hour).Unix())) + ".signature"
	var sent atomic.Value
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		sent.Store(request.Header.Get("Authorization"))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"a": {Server: server.URL, InsecureSkipTLSVerify: true}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"a": {AuthProvider: &clientcmdapi.AuthProviderConfig{
			Name: "oidc", Config: map[string]string{"idp-issuer-url": server.URL, "client-id": "kubernetes", "id-token": token},
		}}},
		Contexts: map[string]*clientcmdapi.Context{"a": {Cluster: "a", AuthInfo: "a"}}, CurrentContext: "a",
	}, path)
	if err != nil {
		t.Fatal(err)
	}

	result := run(t, harness.Command{Args: []string{"status", "--kubeconfig", path}})

	if sent.Load() != "Bearer "+token {
		t.Errorf("the server got %v, and the command said: %s", sent.Load(), result.Stderr)
	}
}
