package preview

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// readOnly returns a config that sends only reads and dry runs. So a write that
// the provisioner may one day make outside a dry run fails a plan, and harms no cluster.
func readOnly(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnlyTransport{next} })
	return config
}

type readOnlyTransport struct{ next http.RoundTripper }

func (t readOnlyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !isDryRun(request) {
		return nil, fmt.Errorf("a plan makes no %s request but a dry run", request.Method)
	}
	return t.next.RoundTrip(request)
}

func isDryRun(request *http.Request) bool {
	if request.Method != http.MethodDelete {
		return request.URL.Query().Get("dryRun") == metav1.DryRunAll
	}
	// A delete has its options in the body, and then the API server reads no query.
	if request.GetBody == nil {
		return false
	}
	body, err := request.GetBody()
	if err != nil {
		return false
	}
	defer body.Close()
	var options metav1.DeleteOptions
	return json.NewDecoder(body).Decode(&options) == nil && slices.Contains(options.DryRun, metav1.DryRunAll)
}
