package change

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/render"
)

// AuditRequest asks how the objects of some Components stand.
type AuditRequest struct {
	Components []*render.Component
	// Namespaces are those that have a phase, by name.
	Namespaces []*corev1.Namespace
	// ServerNamespace is where the records live.
	ServerNamespace string
}

// The states that an audit finds, beside Missing. A Note is no finding.
const (
	Differs      State = "differs"
	Foreign      State = "foreign"
	Paused       State = "paused"
	NotOnboarded State = "not onboarded"
	Note         State = "note"
)

// Finding is one thing that an audit has found. Ref is empty if it is about a whole part or namespace.
type Finding struct {
	Namespace, Component string
	Ref                  render.Ref
	State                State
	// Fields are the paths that differ. Neither Diff nor Message holds a Secret's data.
	Fields        []string
	Diff, Message string
}
