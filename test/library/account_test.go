package library

import (
	"context"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/provisionertest"
	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func plainTenant(s *scenario.Scenario) provisioner.Namespace {
	stored := s.GetNamespace(s.PlainNamespace("team"))
	return provisioner.Namespace{Name: stored.Name, UID: stored.UID}
}

func deployer(role string) provisioner.ServiceAccount {
	return provisioner.ServiceAccount{Name: "deployer", Bindings: []provisioner.Binding{{Name: "main", ClusterRole: role}, {Role: "local"}}}
}

func TestEnsureServiceAccountIsIdempotentAndMends(t *testing.T) {
	s := scenario.Shared(t)
	ns, proxy := plainTenant(s), proxyAs(s, s.Admin)
	ensure := func(role string) error {
		return provisioner.EnsureServiceAccount(s.Context(), proxy.User, ns, deployer(role))
	}
	main := scenario.RoleBinding(ns.Name, "main")

	s.Must(ensure("view"))
	s.Must(s.HasField(scenario.RoleBinding(ns.Name, "deployer-local"), ".roleRef.kind", "Role"))
	proxy.Forget()
	s.Must(ensure("view"))
	s.Must(equal("writes", proxy.Requests(harness.Match{Verbs: harness.Writes}), nil))

	s.Patch(main, "subjects: [{kind: User, name: ada}]")
	s.Must(ensure("view"))
	s.Must(s.HasField(main, ".subjects[*].name", "ada deployer"))

	lift := proxy.Inject(harness.Fault{Match: harness.Match{Verbs: []string{"create"}}, Status: 403})
	err := ensure("edit")
	s.Refused(err, "RoleBinding "+ns.Name+"/main", harness.FaultMessage)
	s.Must(errors.Join(equal("IsForbidden", apierrors.IsForbidden(err), true), s.HasField(main, ".roleRef.name", "view")))
	lift()
	s.Must(ensure("edit"))
	s.Must(s.HasField(main, ".roleRef.name", "edit"))
}

func TestEnsureServiceAccountReturnsTheFirstError(t *testing.T) {
	s := scenario.Shared(t)
	ns := plainTenant(s)
	s.Deny(scenario.ServiceAccount(ns.Name, "deployer"), "no new accounts")

	s.Refused(provisioner.EnsureServiceAccount(s.Context(), s.Admin, ns, deployer("view")), "ServiceAccount "+ns.Name+"/deployer", "no new accounts")

	s.Must(s.Absent(scenario.RoleBinding(ns.Name, "main")))
	for _, bindings := range [][]provisioner.Binding{{{}}, {{Role: "a", ClusterRole: "b"}}, {{Role: "a"}, {ClusterRole: "a"}}} {
		err := provisioner.EnsureServiceAccount(s.Context(), s.Admin, ns, provisioner.ServiceAccount{Name: "x", Bindings: bindings})
		s.Refused(err, "Bindings")
		s.Must(equal("permanent", provisioner.IsPermanent(err), true))
	}
}

func TestServiceAccountsOfOthersAreLeftAlone(t *testing.T) {
	s := scenario.Shared(t)
	ns := plainTenant(s)
	s.Kubectl("-n", ns.Name, "create", "serviceaccount", "deployer")
	s.Kubectl("-n", ns.Name, "create", "rolebinding", "main", "--clusterrole=admin", "--user=ada")
	theirs := s.Unchanged(scenario.ServiceAccount(ns.Name, "deployer"), scenario.RoleBinding(ns.Name, "main"))
	other := provisioner.ServiceAccount{Name: "other"}
	s.Must(provisioner.EnsureServiceAccount(s.Context(), s.Admin, ns, other))

	s.Refused(provisioner.EnsureServiceAccount(s.Context(), s.Admin, ns, deployer("view")), "someone else's")
	s.Must(provisioner.DeleteServiceAccount(s.Context(), s.Admin, ns, deployer("view")))
	s.Must(provisioner.DeleteServiceAccount(s.Context(), s.Admin, provisioner.Namespace{Name: ns.Name, UID: "earlier"}, other))

	s.Must(theirs())
	s.Get(scenario.ServiceAccount(ns.Name, "other"))
}

// viewer is an account with a binding of each name to the ClusterRole view.
func viewer(name string, bindings ...string) provisioner.ServiceAccount {
	account := provisioner.ServiceAccount{Name: name}
	for _, binding := range bindings {
		account.Bindings = append(account.Bindings, provisioner.Binding{Name: binding, ClusterRole: "view"})
	}
	return account
}

func TestABindingThatIsNoLongerListedGoes(t *testing.T) {
	for how, drop := range map[string]func(context.Context, client.Client, provisioner.Namespace, provisioner.ServiceAccount) error{
		"Ensure": provisioner.EnsureServiceAccount, "Delete": provisioner.DeleteServiceAccount,
	} {
		t.Run(how, func(t *testing.T) {
			s := scenario.Shared(t)
			ns := plainTenant(s)
			binding := func(name string) scenario.Ref { return scenario.RoleBinding(ns.Name, name) }
			s.Must(provisioner.EnsureServiceAccount(s.Context(), s.Admin, ns, viewer("app", "listed", "dropped", "edited", "held", "shared", "old", "old-shared")))
			s.Must(provisioner.EnsureServiceAccount(s.Context(), s.Admin, ns, viewer("app-two", "joined", "shared", "old-other", "old-shared")))
			for _, name := range []string{"old", "old-other", "old-shared"} { // as an earlier release made them
				s.SetAnnotation(binding(name), "nsonboard.dev/ensured-for", "")
			}
			s.Patch(binding("edited"), "subjects: [{kind: ServiceAccount, name: mine}]")
			s.Patch(binding("held"), "metadata: {finalizers: [example.com/hold]}")
			s.Patch(binding("joined"), "subjects: [{kind: ServiceAccount, name: app-two}, {kind: ServiceAccount, name: app}]")
			s.Kubectl("-n", ns.Name, "create", "rolebinding", "theirs", "--clusterrole=view", "--serviceaccount="+ns.Name+":app")
			copied := s.Get(binding("dropped"))
			copied.SetName("copy")
			copied.SetResourceVersion("")
			s.Create(copied)
			others := s.Unchanged(binding("theirs"), binding("copy"), binding("joined"), binding("old-other"))
			all := s.Unchanged(binding("dropped"), binding("old"), binding("shared"))

			s.Must(drop(s.Context(), s.Admin, provisioner.Namespace{Name: ns.Name, UID: "earlier"}, viewer("app", "listed")))
			s.Must(all())
			proxy := proxyAs(s, s.Admin)
			s.Must(drop(s.Context(), proxy.User, ns, viewer("app", "listed")))

			s.Must(errors.Join(
				s.Absent(binding("dropped"), binding("edited"), binding("old")), others(),
				equal("the listed one is gone", s.Absent(binding("listed")) == nil, how == "Delete"),
				s.HasField(binding("held"), ".subjects[*].name", ""),
				s.HasField(binding("shared"), ".subjects[*].name", "app-two"), s.HasField(binding("old-shared"), ".subjects[*].name", "app-two")))
			proxy.Forget()
			s.Must(drop(s.Context(), proxy.User, ns, viewer("app", "listed")))
			s.Must(equal("writes", proxy.Requests(harness.Match{Verbs: harness.Writes}), nil))
			proxy.Inject(harness.Fault{Match: harness.Match{Verbs: []string{"list"}}, Status: 403})
			s.Refused(drop(s.Context(), proxy.User, ns, viewer("app", "listed")), "list the RoleBindings", harness.FaultMessage)

			s.Patch(binding("held"), "metadata: {finalizers: null}")
			s.Must(drop(s.Context(), s.Admin, ns, viewer("app-two")))
			s.Must(s.Absent(binding("held"), binding("joined"), binding("shared"), binding("old-other"), binding("old-shared")))
		})
	}
}

func TestASubscriberWithAnAccountAndAnInformerPassesTheLifecycleCheck(t *testing.T) {
	s := scenario.Shared(t)
	ns, proxy := plainTenant(s), proxyAs(s, s.Admin)
	cache := configMapInformer(s, proxy.User, configMapOptions{})

	provisionertest.CheckLifecycle(t, provisioner.SubscriberFuncs{
		AddFunc: func(ctx context.Context, ns provisioner.Namespace) error {
			return errors.Join(provisioner.EnsureServiceAccount(ctx, s.Admin, ns, deployer("view")), provisioner.Attach(ctx, cache))
		},
		RemoveFunc: func(ctx context.Context, ns provisioner.Namespace) error {
			return provisioner.DeleteServiceAccount(ctx, s.Admin, ns, deployer("view"))
		},
	}, ns)

	s.Must(s.Absent(scenario.ServiceAccount(ns.Name, "deployer"), scenario.RoleBinding(ns.Name, "main"), scenario.RoleBinding(ns.Name, "deployer-local")))
	s.Eventually("no watch", watching(proxy, "configmaps", "", 0))
}
