package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Call is a request that the hook got.
type Call struct {
	ID, Type string
	Data     struct {
		Namespace string
		UID       types.UID
		Params    struct{ Size string }
	}

	answered bool
}

// Token is the output that the hook gives for the call.
func (call *Call) Token() string { return token(string(call.Data.UID), call.Data.Params.Size) }

func (call *Call) kind() string { return strings.TrimPrefix(call.Type, "dev.nsonboard.hook.") }

// Called tells the checker of a call's arrival. The call counts as made only after answered.
func (c *Checker) Called(call *Call) (answered func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.HookCalls++
	c.calls[call.Data.UID] = append(c.calls[call.Data.UID], call)
	c.Note("hook %s %s uid=%.8s size=%s id=%.8s", call.kind(), call.Data.Namespace, call.Data.UID, call.Data.Params.Size, call.ID)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		call.answered = true
	}
}

// owedCalls wants the hook's last word on each namespace to be the truth. One that only began to onboard is owed a removal too.
func (c *Checker) owedCalls() (owed []string) {
	for uid, calls := range c.calls {
		last := calls[len(calls)-1]
		ns := c.namespace(last.Data.Namespace)
		member := ns != nil && ns.UID == uid && c.member(Vault, ns)
		answered := slices.ContainsFunc(calls, func(call *Call) bool { return call.ID == last.ID && call.answered })
		if !answered || member == (last.kind() == "offboard") || (member && last.Data.Params.Size != sizeOf(ns)) {
			owed = append(owed, fmt.Sprintf("the hook is owed a call for %s (uid %.8s): its last was %s with size %s, answered: %t",
				last.Data.Namespace, uid, last.kind(), last.Data.Params.Size, answered))
		}
	}
	return owed
}
