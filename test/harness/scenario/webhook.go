package scenario

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Webhook registers someone else's mutating webhook for a resource in the scenario's namespaces. The API server calls
// configurations in the order of their names. Fields are further ones of the webhook, in YAML, such as "timeoutSeconds: 30".
// Mutate returns a JSON patch, in YAML, or nothing. The webhook takes effect a moment after this returns.
func (s *Scenario) Webhook(base, resource, fields string, mutate func(*http.Request, *unstructured.Unstructured) string) {
	s.T.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if err := answer(w, request, mutate); err != nil && request.Context().Err() == nil {
			s.T.Error(err)
		}
	}))
	s.T.Cleanup(server.Close)
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	s.Must(err)
	s.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
- name: %s.example.com
  clientConfig: {url: %q, caBundle: %s}
  rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: [%s], operations: [CREATE, UPDATE]}]
  matchConditions: [{name: ours, expression: "request.namespace.endsWith('-%s')"}]
  sideEffects: None
  admissionReviewVersions: [v1]
  %s`, s.Name(base), base, server.URL, authority, resource, s.ID, fields)
}

func answer(w http.ResponseWriter, request *http.Request, mutate func(*http.Request, *unstructured.Unstructured) string) error {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		return err
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(review.Request.Object.Raw); err != nil {
		return err
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if text := mutate(request, object); text != "" {
		patch, err := yaml.ToJSON([]byte("---\n" + text))
		if err != nil {
			return err
		}
		review.Response.Patch, review.Response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	return json.NewEncoder(w).Encode(review)
}
