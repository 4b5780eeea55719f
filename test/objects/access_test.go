package objects

import (
	"errors"
	"fmt"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func bindingOf(name, subjects string) string {
	return object("RoleBinding", name, "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}, subjects: "+subjects)
}

// perGroup gives each group in the annotation a binding of its own.
var perGroup = "parameters: [{name: groups, annotation: groups}]" +
	resources(`forEach: "params.groups.split(',')", manifest: `+bindingOf("${item}", "[{kind: Group, name: '${item}'}]"))

func staffAndTemps(s *scenario.Scenario) string {
	namespace := s.NewNamespace("team")
	namespace.Annotations = map[string]string{"groups": "staff,temps"}
	return s.WaitPhase(s.Create(namespace), harness.Active).Name
}

// waitAccess waits until the authorizer lets just some of the groups read a namespace's Secrets.
func waitAccess(s *scenario.Scenario, namespace string, groups map[string]bool) {
	s.T.Helper()
	s.Eventually("the access", func() (err error) {
		for group, want := range groups {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "someone", Groups: []string{group}, ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "get", Resource: "secrets"},
			}}
			if s.Must(s.Admin.Create(s.Context(), review)); review.Status.Allowed != want {
				err = errors.Join(err, fmt.Errorf("group %s has access: %t", group, review.Status.Allowed))
			}
		}
		return err
	})
}

func TestAnAdoptedGuardrailGoesWhenTheNamespaceChangesTeam(t *testing.T) {
	s := scenario.Shared(t)
	name := s.PlainNamespace("shop")
	kubectl(s, "create", name, bindingOf("admin-web", "[{kind: Group, name: web}]"))
	kubectl(s, "create", name, object("ResourceQuota", "web", "spec: {hard: {pods: 1}}"))
	kubectl(s, "create", name, object("LimitRange", "web", "spec: {limits: []}"))
	kubectl(s, "create", name, object("ConfigMap", "web", "data: {theirs: data}"))
	kubectl(s, "create", name, object("ResourceQuota", "fixed", "spec: {hard: {secrets: 9}}"))
	s.Component("config", "parameters: [{name: team, label: team}]"+resources(
		"adopt: true, manifest: "+bindingOf("admin-${params.team}", "[{kind: Group, name: '${params.team}'}]"),
		"adopt: true, "+manifest("ResourceQuota", "${params.team}", "spec: {hard: {pods: 1}}"),
		"adopt: true, prune: false, "+manifest("LimitRange", "${params.team}", "spec: {limits: []}"),
		"adopt: true, "+manifest("ConfigMap", "${params.team}", ""),
		"adopt: true, "+manifest("ResourceQuota", "fixed", "spec: {hard: {secrets: 9}}")))
	s.SetLabel(scenario.Namespace(name), "team", "web")
	optIn(s, name)

	s.SetLabel(scenario.Namespace(name), "team", "ops")

	waitAccess(s, name, map[string]bool{"web": false, "ops": true})
	s.WaitGone(ref("ResourceQuota", name, "web"))
	s.WaitEvent(name, "Released", "left it in place")
	optOut(s, name)
	s.Must(s.Absent(ref("ResourceQuota", name, "ops")))
	for _, stays := range []scenario.Ref{ref("LimitRange", name, "web"), ref("ConfigMap", name, "web"), ref("ResourceQuota", name, "fixed")} {
		s.Must(s.HasField(stays, `.metadata.labels.nsonboard\.dev/component`, ""))
	}
}

func TestOneBadEntryKeepsNobodysAccess(t *testing.T) {
	for way, spec := range map[string]string{
		"a binding each": perGroup,
		"a refused binding": "parameters: [{name: groups, annotation: groups}]" +
			resources(`forEach: "params.groups.split(',')", manifest: `+bindingOf("group-${item}x", "[{kind: Group, name: '${item}'}]")),
		"one binding": "parameters: [{name: groups, annotation: groups}]" +
			resources("manifest: "+bindingOf("groups", `"${params.groups.split(',').map(name, {'kind': 'Group', 'name': name})}"`)),
	} {
		t.Run(way, func(t *testing.T) {
			s := scenario.Shared(t)
			config, name := s.Component("config", spec), staffAndTemps(s)
			waitAccess(s, name, map[string]bool{"staff": true, "temps": true})

			s.SetAnnotation(scenario.Namespace(name), "groups", "staff,")

			s.WaitPart(name, config, harness.Failed)
			waitAccess(s, name, map[string]bool{"staff": true, "temps": false})
		})
	}
}

func TestAPartThatHasNeverWorkedOnItsRevisionStillLosesMembers(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	ofKind := func(kind string) string {
		return "parameters: [{name: groups, annotation: groups}]" +
			resources("manifest: "+bindingOf("groups", `"${params.groups.split(',').map(name, {'kind': '`+kind+`', 'name': name})}"`))
	}
	config, namespace := s.Component("config", ofKind("Group")), s.NewNamespace("team")
	namespace.Annotations = map[string]string{"groups": "staff,temps,interns"}
	name := s.WaitPhase(s.Create(namespace), harness.Active).Name
	s.Component("config", ofKind("Gruop"))
	s.WaitPart(name, config, harness.Failed, "Gruop")

	s.SetAnnotation(scenario.Namespace(name), "groups", "staff,temps")

	waitAccess(s, name, map[string]bool{"staff": true, "temps": true, "interns": false})

	s.Must(s.Server.Stop())
	s.SetAnnotation(scenario.Namespace(name), "groups", "staff")
	s.Must(s.Server.Start(s.Context()))

	waitAccess(s, name, map[string]bool{"staff": true, "temps": false})
}

func TestALookupTakesMembersOutWhileAnEditIsRefused(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	setGroups := func(groups string) {
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: team, namespace: %s}, data: {groups: '%s'}}", platform, groups)
	}
	ofKind := func(kind string) string {
		return "lookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: " + platform + ", name: team}}]" +
			resources("manifest: "+bindingOf("groups", `"${lookups.team.data.groups.split(',').map(name, {'kind': '`+kind+`', 'name': name})}"`))
	}
	setGroups("staff,temps")
	config, name := s.Component("config", ofKind("Group")), active(s, "team")
	s.Component("config", ofKind("Gruop"))
	s.WaitPart(name, config, harness.Failed, "Gruop")
	waitAccess(s, name, map[string]bool{"staff": true, "temps": true})

	setGroups("staff")

	waitAccess(s, name, map[string]bool{"staff": true, "temps": false})
}

func TestAnEditWhoseNewGrantIsRefusedKeepsTheOldOne(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", resources("manifest: "+bindingOf("old", "[{kind: Group, name: web}]")))
	name := active(s, "team")

	s.Component("config", resources("manifest: "+bindingOf("new", "[{kind: Gruop, name: web}]")))

	s.WaitPart(name, config, harness.Failed, "Gruop", "RoleBinding "+name+"/old stays until the rest has worked")
	waitAccess(s, name, map[string]bool{"web": true})
	edit(s, resources("manifest: "+bindingOf("new", "[{kind: Group, name: web}]")), name)
	s.Must(s.Absent(scenario.RoleBinding(name, "old")))
}

func TestAnEditKeepsNoGrantForAFailureThatCannotReplaceIt(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", resources("manifest: "+bindingOf("old", "[{kind: Group, name: web}]")))
	name := active(s, "team")

	s.Component("config", resources("copy: {kind: Secret, namespace: default, name: nowhere}"))

	s.WaitPart(name, config, harness.Failed, "SourceMissing")
	s.WaitGone(scenario.RoleBinding(name, "old"))
}

func TestOneBadEntryKeepsNobodyInAPatchedBinding(t *testing.T) {
	s := scenario.Shared(t)
	name := s.PlainNamespace("team")
	kubectl(s, "create", name, bindingOf("theirs", "[{kind: Group, name: base}]"))
	config := s.Component("config", "parameters: [{name: groups, annotation: groups}]"+resources("mode: Patch, "+manifest("RoleBinding", "theirs",
		`subjects: "${params.groups.split(',').map(name, {'apiGroup': 'rbac.authorization.k8s.io', 'kind': 'Group', 'name': name})}"`)))
	s.SetAnnotation(scenario.Namespace(name), "groups", "staff,temps")
	optIn(s, name)
	waitAccess(s, name, map[string]bool{"temps": true})

	s.SetAnnotation(scenario.Namespace(name), "groups", "staff,")

	s.WaitPart(name, config, harness.Failed, "subjects")
	waitAccess(s, name, map[string]bool{"base": true, "staff": true, "temps": false})
	optOut(s, name)
	waitAccess(s, name, map[string]bool{"base": true, "staff": false})
}

func TestAFailedDependencyKeepsNobodysAccess(t *testing.T) {
	s := scenario.Shared(t)
	base := s.Component("base", "parameters: [{name: size, label: size, default: small, enum: [small]}]"+resources(manifest("ConfigMap", "base", "")))
	config := s.Component("config", "dependsOn: ["+base+"]\n"+perGroup)
	name := staffAndTemps(s)
	s.SetLabel(scenario.Namespace(name), "size", "huge")
	s.WaitPart(name, base, harness.Failed)

	s.SetAnnotation(scenario.Namespace(name), "groups", "staff,ops")

	waitAccess(s, name, map[string]bool{"staff": true, "temps": false, "ops": true})
	// A new revision may rely on what the dependency has yet to give.
	s.Component("config", "dependsOn: ["+base+"]"+resources(manifest("ConfigMap", "new", "")))
	s.WaitPart(name, config, harness.Pending, "WaitingForDependency")
}

func TestAnObjectDoesNotStayByLosingItsMarks(t *testing.T) {
	for way, patch := range map[string]string{
		"its label":      "metadata: {labels: null}",
		"its annotation": "metadata: {annotations: {nsonboard.dev/owner: null}}",
		"all of them":    "metadata: {labels: null, annotations: null, ownerReferences: null, managedFields: [{}]}",
	} {
		t.Run(way, func(t *testing.T) {
			s := scenario.Shared(t)
			config, name := s.Component("config", perGroup), staffAndTemps(s)
			temps, staff := scenario.RoleBinding(name, "temps"), scenario.RoleBinding(name, "staff")
			s.SetAnnotation(scenario.Namespace(name), "groups", "")
			s.WaitPart(name, config, harness.Failed, "InvalidParameter")
			s.Patch(temps, "%s", patch)
			s.SetAnnotation(scenario.Namespace(name), "groups", "staff")
			s.WaitGone(temps)

			s.Component("config", resources(manifest("ConfigMap", "other", "")))
			s.WaitPart(name, config, harness.Pending, "RemovalDelayed")
			s.Patch(staff, "%s", patch)
			s.WaitPart(name, config, harness.Active)
			s.Must(s.Absent(staff))
		})
	}
}

func TestATenantsFinalizerKeepsNoAccess(t *testing.T) {
	s := scenario.Shared(t)
	config, name := s.Component("config", perGroup), staffAndTemps(s)
	waitAccess(s, name, map[string]bool{"temps": true})
	tenant, err := s.ControlPlane.User(s.Name("tenant"), "temps")
	s.Must(err)
	_, err = tenant.Kubectl(s.Context(), "patch", "-n", name, "rolebinding/temps", "rolebinding/staff", "--type=merge", "-p", `{"metadata":{"finalizers":["example.com/mine"]}}`)
	s.Must(err)

	s.SetAnnotation(scenario.Namespace(name), "groups", "staff")
	s.WaitPart(name, config, harness.Pending, "LeftOver", "RoleBinding "+name+"/temps", "example.com/mine")
	waitAccess(s, name, map[string]bool{"staff": true, "temps": false})
	s.WaitEvent(name, "Pruned", "waits for a finalizer")

	// Whoever is still admin can't give it back.
	s.Patch(scenario.RoleBinding(name, "temps"), "subjects: [{kind: Group, name: temps}]")
	s.WaitField(scenario.RoleBinding(name, "temps"), ".subjects", "")

	s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "")
	waitAccess(s, name, map[string]bool{"staff": false, "temps": false})
	s.WaitPart(name, config, harness.Pending, "LeftOver", "/staff", "/temps")
	for _, group := range []string{"staff", "temps"} {
		s.Patch(scenario.RoleBinding(name, group), "metadata: {finalizers: null}")
	}
	s.WaitPhase(name, "")
}

func TestARestoreKeepsAllButGrants(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", "parameters: [{name: team, label: team}]"+resources(
		"manifest: "+bindingOf("${params.team}", "[{kind: Group, name: '${params.team}'}]"), manifest("ConfigMap", "${params.team}", "")))
	name := s.WaitPhase(s.Namespace("team", labels.Set{"team": "web"}), harness.Active).Name

	s.Patch(scenario.Namespace(name), "metadata: {labels: {team: ops}, annotations: {nsonboard.dev/restoring: 'yes'}}")

	s.WaitPart(name, config, harness.Pending, "ConfigMap "+name+"/web stays as it is until the restore is over")
	waitAccess(s, name, map[string]bool{"web": false, "ops": true})
	s.SetAnnotation(scenario.Namespace(name), "nsonboard.dev/restoring", "")
	s.WaitGone(scenario.ConfigMap(name, "web"))
	s.WaitPhase(name, harness.Active)
}
