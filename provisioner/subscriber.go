package provisioner

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/subscription"
)

// Namespace is what a Subscriber is told of a namespace. Its maps are copies.
type Namespace struct {
	Name string
	// UID tells a namespace from an earlier one of the same name.
	UID types.UID
	// Labels and Annotations are empty in Remove if the namespace is gone.
	Labels, Annotations map[string]string
	// Params holds the Component's parameters, checked and with their defaults. It is empty in Remove.
	Params map[string]string
}

// Subscriber does one Component's work. Each method may be called again for the
// same namespace, also by another replica at the same time, so it must be idempotent.
//
// Within a process, calls for one namespace never overlap. Those for different
// namespaces, and those of different Subscribers, run in parallel.
//
// An error or a panic fails the part with its text, which the namespace's
// tenants can read. The call is then retried for ever, unless the error is
// [Permanent]. The context ends at the deadline, and in Add and Resync also
// when the namespace leaves.
type Subscriber interface {
	// Add is called when this process first sees the namespace's UID.
	Add(ctx context.Context, ns Namespace) error
	// Resync is every later call: after a failure, after a change of the namespace
	// or the Component, and on a slow timer. It must finish what a failed Add began.
	Resync(ctx context.Context, ns Namespace) error
	// Remove is called in one replica when the namespace leaves or is deleted,
	// even if that process never added it. What was attached is already removed.
	Remove(ctx context.Context, ns Namespace) error
}

// SubscriberFuncs makes a Subscriber of plain functions. Any may be nil.
type SubscriberFuncs struct {
	AddFunc func(context.Context, Namespace) error
	// ResyncFunc defaults to AddFunc.
	ResyncFunc func(context.Context, Namespace) error
	RemoveFunc func(context.Context, Namespace) error
}

// Add calls AddFunc.
func (f SubscriberFuncs) Add(ctx context.Context, ns Namespace) error {
	if f.AddFunc == nil {
		return nil
	}
	return f.AddFunc(ctx, ns)
}

// Resync calls ResyncFunc, or else AddFunc.
func (f SubscriberFuncs) Resync(ctx context.Context, ns Namespace) error {
	if f.ResyncFunc == nil {
		return f.Add(ctx, ns)
	}
	return f.ResyncFunc(ctx, ns)
}

// Remove calls RemoveFunc.
func (f SubscriberFuncs) Remove(ctx context.Context, ns Namespace) error {
	if f.RemoveFunc == nil {
		return nil
	}
	return f.RemoveFunc(ctx, ns)
}

// Permanent marks an error that no retry can mend. The part fails, and waits for a
// change of the namespace or the Component, or for `nsonboard retry`. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return cause.New(v1alpha1.ReasonPermanentFailure, err)
}

// IsPermanent reports whether err is, or wraps, one from Permanent.
func IsPermanent(err error) bool {
	return err != nil && cause.Reason(err) == v1alpha1.ReasonPermanentFailure
}

// Attachment is state that a process keeps for each namespace, such as an
// informers.Informer. Implement it on a pointer. Both methods must be idempotent.
type Attachment interface {
	Add(ctx context.Context, namespace string) error
	Remove(namespace string)
}

// Attach adds a namespace to each Attachment in turn, and returns the first
// error. The context must be that of Add or Resync, and says which namespace.
//
// In every replica, and under both removal strategies, the namespace is removed
// from them again when it leaves, before a new one of its name is added, and at
// shutdown. Subscribers may share an Attachment: it is removed after the last.
func Attach(ctx context.Context, attachments ...Attachment) error {
	holder := subscription.FromContext(ctx)
	if holder == nil {
		return errors.New("provisioner.Attach needs the context of Add or Resync")
	}
	for _, attachment := range attachments {
		if err := holder.Attach(ctx, attachment); err != nil {
			return err
		}
	}
	return nil
}
