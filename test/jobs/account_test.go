package jobs

import (
	"fmt"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func actingAs(namespace string) string {
	return "serviceAccountRef: {namespace: " + namespace + ", name: writer}" + configMap("settings", "")
}

func TestAComponentHasOnlyItsAccountsRights(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	component := s.Component("limited", actingAs(platform))
	name := s.Namespace("team")
	account := "system:serviceaccount:" + platform + ":writer"
	s.WaitPart(name, component, harness.Failed, "MissingRights", account)
	s.WaitField(scenario.Component(component), ".status.missingRules[*].resources[0]", "configmaps")

	s.Grant(account, s.Field(scenario.Component(component), ".status.missingRules"))

	s.WaitPhase(name, harness.Active)
	s.Get(scenario.ConfigMap(name, "settings"))
	s.WaitField(scenario.Component(component), ".status.missingRules", "")
}

func TestOnlySomeoneWhoMayImpersonateTheAccountWritesTheComponent(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	const mayEdit = "{apiGroups: [nsonboard.dev], resources: [components], verbs: [get, create, patch, update]}"
	editor := s.User("editor", "["+mayEdit+"]")
	trusted := s.User("trusted", fmt.Sprintf(`[%s, {apiGroups: [""], resources: [serviceaccounts], resourceNames: [writer], verbs: [impersonate]}]`, mayEdit))
	write := func(user *harness.User, spec string) error {
		return user.ApplyObject(s.Context(), s.NewComponent("limited", spec))
	}

	s.Refused(write(editor, actingAs(platform)), "spec.serviceAccountRef", "may not impersonate")
	s.Must(write(trusted, actingAs(platform)))
	s.Refused(write(editor, actingAs(platform)+"  adopt: true"), "may not impersonate")
	s.Refused(write(editor, configMap("settings", "")), "may not impersonate")
}
