package install

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/client-go/rest"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestTheLeaseAndTheWebhookGetPriorityLevelsApartFromProvisioning(t *testing.T) {
	s := scenario.Shared(t)
	for _, object := range render(t, "flowSchema: {enabled: true, priorityLevel: global-default}").only("FlowSchema") {
		s.Must(s.Admin.ApplyObject(s.Context(), object))
	}
	account, err := s.ControlPlane.User(serverAccount, "system:serviceaccounts")
	s.Must(err)
	client, err := rest.HTTPClientFor(account.Config)
	s.Must(err)

	// The API server names the level in each answer, even one that refuses.
	for line, level := range map[[2]string]string{
		{http.MethodPut, "/apis/coordination.k8s.io/v1/namespaces/nsonboard/leases/nsonboard"}: "leader-election",
		{http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews"}:                "workload-high",
		{http.MethodGet, "/api/v1/namespaces/team"}:                                            "workload-high",
		{http.MethodPatch, "/api/v1/namespaces/team/status"}:                                   "global-default",
		{http.MethodPost, "/api/v1/namespaces/team/configmaps"}:                                "global-default",
	} {
		want := s.Field(scenario.Ref{APIVersion: flowcontrolv1.SchemeGroupVersion.String(), Kind: "PriorityLevelConfiguration", Name: level}, ".metadata.uid")
		s.Eventually(fmt.Sprint(line, " at ", level), func() error {
			request, err := http.NewRequestWithContext(s.Context(), line[0], account.Config.Host+line[1], nil)
			s.Must(err)
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			if got := response.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID); got != want {
				err = fmt.Errorf("the level's UID is %q, not %q", got, want)
			}
			return errors.Join(err, response.Body.Close())
		})
	}
}
