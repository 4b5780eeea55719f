package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// annotationEnsured holds the object's own name, so that a tenant's renamed copy is not ours.
	annotationEnsured = "nsonboard.dev/ensured"
	// annotationEnsuredFor lists, with commas, the accounts that have a RoleBinding among their Bindings.
	annotationEnsuredFor = "nsonboard.dev/ensured-for"
)

// ServiceAccount is an account, and the roles that it has in its namespace.
type ServiceAccount struct {
	Name     string
	Bindings []Binding
}

// Binding is a RoleBinding of a ServiceAccount. Give ClusterRole or Role.
type Binding struct {
	// Name defaults to the account's name, a hyphen and the role's.
	Name        string
	ClusterRole string
	Role        string
}

// EnsureServiceAccount makes the account and its RoleBindings where they are
// missing, mends the bindings that it made, deletes those that it made for the account
// and that are no longer listed, and returns the first error. Where all is well it
// only reads. It never changes someone else's object: an existing account is used
// as it is, and a binding that grants something else is an error.
//
// Every caller must give an account the same Bindings, or they delete each other's.
// The client should read from the API server, not from a cache.
func EnsureServiceAccount(ctx context.Context, c client.Client, ns Namespace, account ServiceAccount) error {
	bindings, err := account.bindings(ns)
	if err != nil {
		return err
	}
	if err := retryRaces(func() error { return ensureAccount(ctx, c, ns, account.Name) }); err != nil {
		return fmt.Errorf("ServiceAccount %s/%s: %w", ns.Name, account.Name, err)
	}
	for _, binding := range bindings {
		if err := retryRaces(func() error { return ensureBinding(ctx, c, binding.DeepCopy()) }); err != nil {
			return fmt.Errorf("RoleBinding %s/%s: %w", ns.Name, binding.Name, err)
		}
	}
	// Last, so that a binding stays while the one in its place is refused.
	return unbindAll(ctx, c, ns, account.Name, func(stored *rbacv1.RoleBinding) bool {
		return !hasName(bindings, stored.Name) && slices.Contains(accountsOf(stored), account.Name)
	})
}

// DeleteServiceAccount deletes what EnsureServiceAccount made for the account, listed or not, and returns the
// first error. It leaves someone else's objects, and those of a newer namespace of the name.
func DeleteServiceAccount(ctx context.Context, c client.Client, ns Namespace, account ServiceAccount) error {
	bindings, err := account.bindings(ns)
	if err != nil {
		return err
	}
	if err := unbindAll(ctx, c, ns, account.Name, func(stored *rbacv1.RoleBinding) bool {
		accounts := accountsOf(stored)
		return slices.Contains(accounts, account.Name) || (len(accounts) == 0 && hasName(bindings, stored.Name))
	}); err != nil {
		return err
	}
	if err := retryRaces(func() error { return deleteAccount(ctx, c, ns, account.Name) }); err != nil {
		return fmt.Errorf("ServiceAccount %s/%s: %w", ns.Name, account.Name, err)
	}
	return nil
}

func (a ServiceAccount) bindings(ns Namespace) ([]*rbacv1.RoleBinding, error) {
	if a.Name == "" || ns.Name == "" {
		return nil, Permanent(errors.New("a ServiceAccount needs a name and a namespace"))
	}
	var bindings []*rbacv1.RoleBinding
	for i, b := range a.Bindings {
		role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: b.ClusterRole}
		if b.Role != "" {
			role.Kind, role.Name = "Role", b.Role
		}
		name := cmp.Or(b.Name, a.Name+"-"+role.Name)
		if (b.Role == "") == (b.ClusterRole == "") {
			return nil, Permanent(fmt.Errorf("ServiceAccount %s: Bindings[%d] needs exactly one of ClusterRole and Role", a.Name, i))
		}
		if hasName(bindings, name) {
			return nil, Permanent(fmt.Errorf("ServiceAccount %s: two Bindings have the name %s", a.Name, name))
		}
		meta := ownMeta(ns, name)
		meta.Annotations[annotationEnsuredFor] = a.Name
		bindings = append(bindings, &rbacv1.RoleBinding{
			ObjectMeta: meta, RoleRef: role,
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: ns.Name, Name: a.Name}},
		})
	}
	return bindings, nil
}

func hasName(bindings []*rbacv1.RoleBinding, name string) bool {
	return slices.ContainsFunc(bindings, func(b *rbacv1.RoleBinding) bool { return b.Name == name })
}

// ownMeta has the namespace for an owner, so that a late write is collected from a newer one of the name.
func ownMeta(ns Namespace, name string) metav1.ObjectMeta {
	object := metav1.ObjectMeta{Namespace: ns.Name, Name: name, Annotations: map[string]string{annotationEnsured: name}}
	if ns.UID != "" {
		object.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Namespace", Name: ns.Name, UID: ns.UID}}
	}
	return object
}

func isOwn(object client.Object) bool {
	return object.GetAnnotations()[annotationEnsured] == object.GetName()
}

// isOwnIn is false for an object in another namespace of the name.
func isOwnIn(ns Namespace, object client.Object) bool {
	return isOwn(object) && !slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == "Namespace" && ns.UID != "" && owner.UID != ns.UID
	})
}

// boundAccounts returns the subjects that are accounts of the binding's own namespace.
func boundAccounts(binding *rbacv1.RoleBinding) (names []string) {
	for _, subject := range binding.Subjects {
		if isAccountIn(binding.Namespace, subject) {
			names = append(names, subject.Name)
		}
	}
	return names
}

// isAccountIn allows for a RoleBinding that leaves out its own namespace.
func isAccountIn(namespace string, subject rbacv1.Subject) bool {
	return subject.Kind == rbacv1.ServiceAccountKind && cmp.Or(subject.Namespace, namespace) == namespace
}

// accountsOf returns whom a binding of ours is for. Of one from a release without the annotation, only its subjects tell.
func accountsOf(binding *rbacv1.RoleBinding) []string {
	if list := binding.Annotations[annotationEnsuredFor]; list != "" {
		return strings.Split(list, ",")
	}
	return boundAccounts(binding)
}

// retryRaces starts again where another replica wrote first.
func retryRaces(attempt func() error) error {
	return retry.OnError(retry.DefaultRetry, func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }, attempt)
}

var errTerminating = errors.New("it is being deleted")

func ensureAccount(ctx context.Context, c client.Client, ns Namespace, name string) error {
	var stored corev1.ServiceAccount
	switch err := c.Get(ctx, client.ObjectKey{Namespace: ns.Name, Name: name}, &stored); {
	case apierrors.IsNotFound(err):
		return c.Create(ctx, &corev1.ServiceAccount{ObjectMeta: ownMeta(ns, name)})
	case err == nil && stored.DeletionTimestamp != nil:
		return errTerminating
	default:
		return err
	}
}

func ensureBinding(ctx context.Context, c client.Client, wanted *rbacv1.RoleBinding) error {
	stored := &rbacv1.RoleBinding{}
	err := c.Get(ctx, client.ObjectKeyFromObject(wanted), stored)
	subject := wanted.Subjects[0]
	bound, recorded := slices.Contains(boundAccounts(stored), subject.Name), slices.Contains(accountsOf(stored), subject.Name)
	switch {
	case apierrors.IsNotFound(err):
		return c.Create(ctx, wanted)
	case err != nil:
		return err
	case stored.DeletionTimestamp != nil:
		return errTerminating
	case bound && stored.RoleRef == wanted.RoleRef && (recorded || !isOwn(stored)):
		return nil
	case !isOwn(stored):
		return fmt.Errorf("it is someone else's, and does not give %s the %s %s", subject.Name, wanted.RoleRef.Kind, wanted.RoleRef.Name)
	case stored.RoleRef == wanted.RoleRef:
		if !recorded {
			stored.Annotations[annotationEnsuredFor] = strings.Join(append(accountsOf(stored), subject.Name), ",")
		}
		if !bound {
			stored.Subjects = append(stored.Subjects, subject)
		}
		return c.Update(ctx, stored)
	}
	// The role cannot be edited. The dry run keeps a working binding from being deleted for one that is refused.
	if err := c.Create(ctx, wanted.DeepCopy(), client.DryRunAll); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if err := deleteExactly(ctx, c, stored); err != nil {
		return err
	}
	return c.Create(ctx, wanted)
}

// unbindAll takes the account out of each binding of ours that goes.
func unbindAll(ctx context.Context, c client.Client, ns Namespace, account string, goes func(*rbacv1.RoleBinding) bool) error {
	return retryRaces(func() error {
		var all rbacv1.RoleBindingList
		if err := c.List(ctx, &all, client.InNamespace(ns.Name)); err != nil {
			return fmt.Errorf("list the RoleBindings in %s: %w", ns.Name, err)
		}
		for _, stored := range all.Items {
			if !isOwnIn(ns, &stored) || !goes(&stored) {
				continue
			}
			if err := unbind(ctx, c, &stored, account); err != nil {
				return fmt.Errorf("RoleBinding %s/%s: %w", ns.Name, stored.Name, err)
			}
		}
		return nil
	})
}

// unbind deletes a binding, unless it is another account's too.
func unbind(ctx context.Context, c client.Client, stored *rbacv1.RoleBinding, account string) error {
	if others := slices.DeleteFunc(accountsOf(stored), func(name string) bool { return name == account }); len(others) > 0 {
		stored.Annotations[annotationEnsuredFor] = strings.Join(others, ",")
		stored.Subjects = slices.DeleteFunc(stored.Subjects, func(s rbacv1.Subject) bool { return isAccountIn(stored.Namespace, s) && s.Name == account })
		return c.Update(ctx, stored)
	}
	// It would go on granting for as long as a finalizer holds it.
	if len(stored.Finalizers) > 0 && len(stored.Subjects) > 0 {
		stored.Subjects = nil
		if err := c.Update(ctx, stored); err != nil {
			return err
		}
	}
	if stored.DeletionTimestamp != nil {
		return nil
	}
	return deleteExactly(ctx, c, stored)
}

func deleteAccount(ctx context.Context, c client.Client, ns Namespace, name string) error {
	stored := &corev1.ServiceAccount{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: ns.Name, Name: name}, stored); err != nil || !isOwnIn(ns, stored) {
		return client.IgnoreNotFound(err)
	}
	return deleteExactly(ctx, c, stored)
}

func deleteExactly(ctx context.Context, c client.Client, stored client.Object) error {
	return client.IgnoreNotFound(c.Delete(ctx, stored, client.Preconditions{UID: new(stored.GetUID()), ResourceVersion: new(stored.GetResourceVersion())}))
}
