package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// annotationEnsured holds the object's own name, so that a tenant's renamed copy is not ours.
const annotationEnsured = "nsonboard.dev/ensured"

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
// missing, mends the bindings that it made, and returns the first error. Where all
// is well it only reads. It never changes someone else's object: an existing
// account is used as it is, and a binding that grants something else is an error.
//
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
	return nil
}

// DeleteServiceAccount deletes what EnsureServiceAccount made, and returns the
// first error. It leaves someone else's objects, and those of a newer namespace of the name.
func DeleteServiceAccount(ctx context.Context, c client.Client, ns Namespace, account ServiceAccount) error {
	bindings, err := account.bindings(ns)
	if err != nil {
		return err
	}
	for _, binding := range bindings {
		if err := deleteOwn(ctx, c, ns, binding.Name, &rbacv1.RoleBinding{}); err != nil {
			return fmt.Errorf("RoleBinding %s/%s: %w", ns.Name, binding.Name, err)
		}
	}
	if err := deleteOwn(ctx, c, ns, account.Name, &corev1.ServiceAccount{}); err != nil {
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
		if slices.ContainsFunc(bindings, func(other *rbacv1.RoleBinding) bool { return other.Name == name }) {
			return nil, Permanent(fmt.Errorf("ServiceAccount %s: two Bindings have the name %s", a.Name, name))
		}
		bindings = append(bindings, &rbacv1.RoleBinding{
			ObjectMeta: ownMeta(ns, name), RoleRef: role,
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: ns.Name, Name: a.Name}},
		})
	}
	return bindings, nil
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
	// In a RoleBinding, an account's namespace may be left out.
	subject := wanted.Subjects[0]
	bound := slices.Contains(stored.Subjects, subject) || slices.Contains(stored.Subjects, rbacv1.Subject{Kind: subject.Kind, Name: subject.Name})
	switch {
	case apierrors.IsNotFound(err):
		return c.Create(ctx, wanted)
	case err != nil:
		return err
	case stored.DeletionTimestamp != nil:
		return errTerminating
	case bound && stored.RoleRef == wanted.RoleRef:
		return nil
	case !isOwn(stored):
		return fmt.Errorf("it is someone else's, and does not give %s the %s %s", subject.Name, wanted.RoleRef.Kind, wanted.RoleRef.Name)
	case stored.RoleRef == wanted.RoleRef:
		stored.Subjects = append(stored.Subjects, subject)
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

func deleteOwn(ctx context.Context, c client.Client, ns Namespace, name string, stored client.Object) error {
	return retryRaces(func() error {
		if err := c.Get(ctx, client.ObjectKey{Namespace: ns.Name, Name: name}, stored); err != nil {
			return client.IgnoreNotFound(err)
		}
		ofAnother := slices.ContainsFunc(stored.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return owner.Kind == "Namespace" && ns.UID != "" && owner.UID != ns.UID
		})
		if !isOwn(stored) || ofAnother {
			return nil
		}
		return deleteExactly(ctx, c, stored)
	})
}

func deleteExactly(ctx context.Context, c client.Client, stored client.Object) error {
	return client.IgnoreNotFound(c.Delete(ctx, stored, client.Preconditions{UID: new(stored.GetUID())}))
}
