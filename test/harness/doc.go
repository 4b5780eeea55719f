// Package harness runs nsonboard as its users do: the built binary, against a real etcd,
// kube-apiserver, kube-controller-manager and nats-server, each a process on loopback.
//
// [StartStack] starts them all, and each piece can also be started alone. Nothing here needs
// a *testing.T or imports the product; tests add package scenario on top.
package harness

// The names that nsonboard promises its users. They are spelled out, not imported, so that
// a change to one breaks the tests.
const (
	Prefix = "nsonboard.dev/"

	EnabledLabel   = Prefix + "enabled"
	PhaseLabel     = Prefix + "phase"
	GateLabel      = Prefix + "gate"
	ComponentLabel = Prefix + "component"

	RequestedByAnnotation  = Prefix + "requested-by"
	RequestedAtAnnotation  = Prefix + "requested-at"
	OnboardingIDAnnotation = Prefix + "onboarding-id"
	PausedAnnotation       = Prefix + "paused"
	RestoringAnnotation    = Prefix + "restoring"

	OnboardedCondition = "Onboarded"

	WorkStream    = "NSONBOARD"
	FailureStream = "NSONBOARD_FAILURES"
)

// The phases of a namespace. A part is Active, Pending or Failed.
const (
	Active   = "Active"
	Pending  = "Pending"
	Failed   = "Failed"
	Removing = "Removing"
)
