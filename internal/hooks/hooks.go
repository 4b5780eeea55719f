// Package hooks tells outside systems of a namespace's coming, changing and going.
package hooks

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/lru"

	"github.com/nsonboard/nsonboard/internal/fence"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The CloudEvent types of a call.
const (
	typeOnboard  = "dev.nsonboard.hook.onboard"
	typeUpdate   = "dev.nsonboard.hook.update"
	typeOffboard = "dev.nsonboard.hook.offboard"
)

// Caller calls hooks. It records each call before it makes it, so that a
// crash neither loses the removal that is then owed nor changes the call's id.
type Caller struct {
	records *records.Store
	secrets corev1client.SecretInterface
	dialer  fence.Dialer
	// clients holds an *http.Client for each CA bundle.
	clients *lru.Cache
}

// NewCaller returns a Caller that reads signing keys from secrets, and sends nothing while checkLease returns an error.
func NewCaller(store *records.Store, secrets corev1client.SecretInterface, checkLease func() error) *Caller {
	return &Caller{records: store, secrets: secrets, dialer: fence.Dialer{Check: checkLease}, clients: lru.New(64)}
}

// Onboard makes, in order, the calls that have not yet succeeded with these parameters.
func (c *Caller) Onboard(ctx context.Context, record *records.Record, hooks []v1alpha1.Hook, params map[string]string, requester string) error {
	for _, hook := range hooks {
		followRename(record, hook, hooks)
		if err := c.onboard(ctx, record, records.Call{Hook: hook, Params: params, Requester: requester}); err != nil {
			return fmt.Errorf("hook %s: %w", hook.Name, err)
		}
	}
	return nil
}

// followRename gives a new hook the call of a dropped one with its URL, so that the
// outside system gets an update, and no offboarding of a namespace that stays.
func followRename(record *records.Record, hook v1alpha1.Hook, all []v1alpha1.Hook) {
	if callOf(record, hook.Name) >= 0 {
		return
	}
	for i, call := range record.Calls {
		dropped := !slices.ContainsFunc(all, func(other v1alpha1.Hook) bool { return other.Name == call.Hook.Name })
		if dropped && !call.Leaving && call.Hook.URL == hook.URL {
			record.Calls[i].Hook.Name, record.Calls[i].ID = hook.Name, ""
			return
		}
	}
}

func callOf(record *records.Record, hook string) int {
	return slices.IndexFunc(record.Calls, func(call records.Call) bool { return call.Hook.Name == hook })
}

func (c *Caller) onboard(ctx context.Context, record *records.Record, want records.Call) error {
	i := callOf(record, want.Hook.Name)
	if i < 0 {
		i, record.Calls = len(record.Calls), append(record.Calls, records.Call{})
	}
	call := &record.Calls[i]
	if call.ID == "" || call.Leaving || !maps.Equal(call.Params, want.Params) || call.Hook.URL != want.Hook.URL {
		want.ID, want.Time = string(uuid.NewUUID()), time.Now().UTC().Truncate(time.Millisecond)
		want.Update = call.HasAnswered() && !call.Leaving && call.Hook.URL == want.Hook.URL
		if want.Update {
			want.Outputs = call.Outputs
		}
		*call = want
		if err := c.records.Save(ctx, record); err != nil {
			return err
		}
	}
	if call.Done && sameHook(call.Hook, want.Hook) {
		return nil
	}

	call.Hook = want.Hook // a new key, CA or timeout is kept for the removal, and is no reason to call
	if !call.Done {
		outputs, err := c.post(ctx, record, *call, typeOf(*call))
		if err != nil {
			return err
		}
		call.Outputs, call.Done = outputs, true
	}
	return c.records.Save(ctx, record)
}

func typeOf(call records.Call) string {
	if call.Update {
		return typeUpdate
	}
	return typeOnboard
}

// Repeat makes the named hooks' last calls again, with the same ids, and records any new outputs.
func (c *Caller) Repeat(ctx context.Context, record *records.Record, hooks []string) error {
	for i, call := range record.Calls {
		if !slices.Contains(hooks, call.Hook.Name) {
			continue
		}
		outputs, err := c.post(ctx, record, call, typeOf(call))
		if err == nil && !maps.Equal(outputs, call.Outputs) {
			record.Calls[i].Outputs = outputs
			err = c.records.Save(ctx, record)
		}
		if err != nil {
			return fmt.Errorf("hook %s: %w", call.Hook.Name, err)
		}
	}
	return nil
}

func sameHook(a, b v1alpha1.Hook) bool {
	return a.SecretRef == b.SecretRef && a.CABundle == b.CABundle && timeoutOf(a) == timeoutOf(b)
}

// Offboard tells a recorded hook that the namespace has left. It calls one that is among
// those known as it is defined there, so that a removal follows a mended address or key.
func (c *Caller) Offboard(ctx context.Context, record *records.Record, name string, known []v1alpha1.Hook) error {
	i := callOf(record, name)
	call := record.Calls[i]
	if at := slices.IndexFunc(known, func(hook v1alpha1.Hook) bool { return hook.Name == name }); at >= 0 {
		call.Hook = known[at]
	}
	if err := c.offboard(ctx, record, i, call); err != nil {
		return fmt.Errorf("offboard from hook %s: %w", name, err)
	}
	return nil
}

func (c *Caller) offboard(ctx context.Context, record *records.Record, i int, call records.Call) error {
	if !call.Leaving {
		// The call may land although we never hear so. A namespace that comes back must then be onboarded anew.
		call.Leaving, call.ID, call.Time = true, string(uuid.NewUUID()), time.Now().UTC().Truncate(time.Millisecond)
		record.Calls[i] = call
		if err := c.records.Save(ctx, record); err != nil {
			return err
		}
	}
	if _, err := c.post(ctx, record, call, typeOffboard); err != nil {
		return err
	}
	record.Calls = slices.Delete(record.Calls, i, i+1)
	return c.records.Save(ctx, record)
}

// Outputs returns what each hook gave, and whether every one has answered for these parameters.
func Outputs(record *records.Record, hooks []v1alpha1.Hook, params map[string]string) (map[string]map[string]string, bool) {
	outputs := map[string]map[string]string{}
	for _, call := range record.Calls {
		if call.Done && !call.Leaving && maps.Equal(call.Params, params) {
			outputs[call.Hook.Name] = call.Outputs
		}
	}
	return outputs, !slices.ContainsFunc(hooks, func(hook v1alpha1.Hook) bool {
		_, answered := outputs[hook.Name]
		return !answered
	})
}

// LastOutputs returns what each hook last gave, for whichever parameters, and whether every one has ever answered.
func LastOutputs(record *records.Record, hooks []v1alpha1.Hook) (map[string]map[string]string, bool) {
	outputs := map[string]map[string]string{}
	for _, hook := range hooks {
		i := callOf(record, hook.Name)
		if i < 0 || record.Calls[i].Leaving || !record.Calls[i].HasAnswered() {
			return nil, false
		}
		outputs[hook.Name] = record.Calls[i].Outputs
	}
	return outputs, true
}
