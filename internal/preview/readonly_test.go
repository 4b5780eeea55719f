package preview

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestOnlyReadsAndDryRunsAreSent(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	client, err := rest.HTTPClientFor(readOnly(&rest.Config{Host: server.URL}))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		method, query, body string
		sent                bool
	}{
		{http.MethodGet, "", "", true},
		{http.MethodPatch, "?dryRun=All", "{}", true},
		{http.MethodDelete, "", `{"dryRun": ["All"]}`, true},
		{http.MethodPatch, "", "{}", false},
		{http.MethodPost, "", "{}", false},
		{http.MethodDelete, "?dryRun=All", "{}", false},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, server.URL+c.query, strings.NewReader(c.body))
		if err != nil {
			t.Fatal(err)
		}
		response, err := client.Do(request)
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != c.sent {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
