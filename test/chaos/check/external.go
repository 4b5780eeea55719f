package check

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The types of a Message.
const (
	Provision = "dev.nsonboard.provision"
	Remove    = "dev.nsonboard.remove"
)

// Message is what the subscriber of DNS gets, as docs/protocol.md has it.
type Message struct {
	Type string
	Data struct {
		Namespace, Hash string
		UID             types.UID
		Params          struct{ Size string }
	}
}

// provisions reports whether the message asks for the very work that the namespace's part stands for.
func (m Message) provisions(ns *corev1.Namespace) bool {
	return m.Type == Provision && m.Data.Hash == hashOf(ns, DNS) && m.Data.Params.Size == sizeOf(ns)
}

// Served tells the checker that the subscriber has done a message's work, and is about to report it.
func (c *Checker) Served(m Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.Messages++
	c.served[m.Data.UID] = append(c.served[m.Data.UID], m)
	c.Note("subscriber %s %s uid=%.8s size=%s hash=%s", m.Type, m.Data.Namespace, m.Data.UID, m.Data.Params.Size, m.Data.Hash)
}

// unserved accepts any earlier message, since the subscriber may be ahead of etcd's changes.
func (c *Checker) unserved(ns *corev1.Namespace) string {
	if slices.ContainsFunc(c.served[ns.UID], func(m Message) bool { return m.provisions(ns) }) {
		return ""
	}
	return fmt.Sprintf("the subscriber has not served hash %s with size %s", hashOf(ns, DNS), sizeOf(ns))
}

// owedMessages wants the subscriber's last work on each namespace to be the truth, even on one that is gone.
func (c *Checker) owedMessages() (owed []string) {
	for uid, messages := range c.served {
		last := messages[len(messages)-1]
		settled := last.Type == Remove
		if ns := c.namespace(last.Data.Namespace); ns != nil && ns.UID == uid && c.member(DNS, ns) {
			settled = last.provisions(ns)
		}
		if !settled {
			owed = append(owed, fmt.Sprintf("the subscriber is owed a message for %s (uid %.8s): its last was %s with hash %s",
				last.Data.Namespace, uid, last.Type, last.Data.Hash))
		}
	}
	return owed
}
