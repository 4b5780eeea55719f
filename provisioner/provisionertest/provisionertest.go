// Package provisionertest runs a provisioner.Subscriber in a test, with no nsonboard and no NATS.
package provisionertest

import (
	"context"
	"testing"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/internal/subscription"
)

// Driver calls a Subscriber as one process would, one call at a time and with
// no retries. A panic becomes an error. It is not safe for concurrent use.
type Driver struct {
	t           testing.TB
	subscriber  provisioner.Subscriber
	attachments subscription.Attachments
	tenants     map[string]tenant
}

type tenant struct {
	uid    types.UID
	holder *subscription.Holder
}

// New returns a Driver that removes what was attached when the test ends.
func New(t testing.TB, subscriber provisioner.Subscriber) *Driver {
	d := &Driver{t: t, subscriber: subscriber, tenants: map[string]tenant{}}
	t.Cleanup(d.Restart)
	return d
}

// Sync calls Add if the namespace's UID is new to the Driver, and otherwise Resync.
func (d *Driver) Sync(ns provisioner.Namespace) error {
	method := d.subscriber.Resync
	if known, ok := d.tenants[ns.Name]; !ok || known.uid != ns.UID {
		d.Forget(ns.Name)
		d.tenants[ns.Name], method = tenant{ns.UID, d.attachments.Holder(ns.Name, string(ns.UID))}, d.subscriber.Add
	}
	return call(subscription.NewContext(d.t.Context(), d.tenants[ns.Name].holder), method, ns)
}

// Forget removes what was attached to a namespace. That is all that happens
// under TrackOnly, and in the replicas that do not get Remove.
func (d *Driver) Forget(name string) {
	if known, ok := d.tenants[name]; ok {
		delete(d.tenants, name)
		known.holder.Release()
	}
}

// Remove forgets the namespace, and calls Remove with only its name and UID, as for one that was deleted.
func (d *Driver) Remove(ns provisioner.Namespace) error {
	if d.tenants[ns.Name].uid == ns.UID {
		d.Forget(ns.Name)
	}
	return call(d.t.Context(), d.subscriber.Remove, provisioner.Namespace{Name: ns.Name, UID: ns.UID})
}

// Restart forgets every namespace, so that the next Sync of each is an Add.
func (d *Driver) Restart() {
	for name := range d.tenants {
		d.Forget(name)
	}
}

func call(ctx context.Context, method func(context.Context, provisioner.Namespace) error, ns provisioner.Namespace) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return dispatch.Recovering(zap.NewNop(), func() error { return method(ctx, ns) })
}

// CheckLifecycle takes a Subscriber through the repeats that it meets in
// production, and fails the test at the first error. It ends with a Remove.
func CheckLifecycle(t testing.TB, subscriber provisioner.Subscriber, ns provisioner.Namespace) {
	t.Helper()
	d := New(t, subscriber)
	afterRestart := func(ns provisioner.Namespace) error {
		d.Restart()
		return d.Sync(ns)
	}
	for _, step := range []struct {
		what string
		do   func(provisioner.Namespace) error
	}{
		{"Remove of a namespace that was never added", d.Remove},
		{"Add", d.Sync},
		{"Resync", d.Sync},
		{"Add after a restart", afterRestart},
		{"Remove", d.Remove},
		{"Add after Remove", d.Sync},
		{"Remove after the second Add", d.Remove},
		{"Remove again", d.Remove},
	} {
		if err := step.do(ns); err != nil {
			t.Errorf("%s: %v", step.what, err)
			return
		}
	}
}
