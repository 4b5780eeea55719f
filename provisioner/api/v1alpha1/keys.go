package v1alpha1

// Marks on a Namespace.
const (
	// LabelEnabled opts a namespace in with "true" and out with "false", in any letter case.
	LabelEnabled = "nsonboard.dev/enabled"
	// LabelPhase holds the namespace's Phase. It is derived from the parts.
	LabelPhase = "nsonboard.dev/phase"
	// LabelGate is GateClosed while pods are held, then GateOpen for a few
	// seconds, and then absent. An administrator lets pods in by setting GateOpen.
	LabelGate  = "nsonboard.dev/gate"
	GateClosed = "closed"
	GateOpen   = "open"
	// GateRestoring stands in for GateClosed during a restore. It lets through the pods of whoever may update Components.
	GateRestoring = "restoring"

	// AnnotationRequestedBy names the user who opted the namespace in, or is "unknown".
	AnnotationRequestedBy = "nsonboard.dev/requested-by"
	// AnnotationRequestedAt is when the namespace opted in, in RFC 3339.
	AnnotationRequestedAt = "nsonboard.dev/requested-at"
	// AnnotationOnboardingID is new each time the namespace opts in.
	AnnotationOnboardingID = "nsonboard.dev/onboarding-id"
	// AnnotationParts records the revision and inputs behind each part's condition.
	AnnotationParts = "nsonboard.dev/parts"
	// AnnotationPaused lists the Components to leave alone here, with commas, or is "*".
	AnnotationPaused = "nsonboard.dev/paused"
	// AnnotationRetry lists the Components to run again now, with commas, or is "*".
	// nsonboard removes it once it has taken the request.
	AnnotationRetry = "nsonboard.dev/retry"
	// AnnotationRestoring is on a namespace that is being restored from a backup, for an hour at most. Meanwhile
	// nsonboard leaves it to the backup to bring whatever may hold data or refuse an object. Removing it ends the wait.
	AnnotationRestoring = "nsonboard.dev/restoring"
	// AnnotationOnboardedAs is the namespace's own name, by which a restore under another name is known to be a clone.
	AnnotationOnboardedAs = "nsonboard.dev/onboarded-as"
	// AnnotationRestoredFrom is the name that a restored namespace had in its backup. It stays until the restore is over and the namespace is Active.
	AnnotationRestoredFrom = "nsonboard.dev/restored-from"

	// ConditionOnboarded is True when the phase is Active.
	ConditionOnboarded = "Onboarded"
	// ConditionPartPrefix and a Component's name make the condition type of its
	// part, which is True when Active, False when Failed and otherwise Unknown.
	ConditionPartPrefix = "nsonboard.dev/"
)

// Marks on a provisioned object.
const (
	// LabelComponent names the Component that keeps the object.
	LabelComponent = "nsonboard.dev/component"
	// LabelProtected is "true" on an object whose resource has protect.
	LabelProtected = "nsonboard.dev/protected"
	// AnnotationOwner is component/namespace/kind/name. An object is a
	// Component's own only if this describes that very object.
	AnnotationOwner = "nsonboard.dev/owner"
	// AnnotationPatched is on a tenant's Namespace or object that a Component has patched. It lets a backup bring what is to be taken back.
	// The Namespace's also names the kinds of the others.
	AnnotationPatched = "nsonboard.dev/patched"
	// AnnotationBudgetGroup is on a ResourceQuota that counts in a budget, and names the group.
	AnnotationBudgetGroup = "nsonboard.dev/budget-group"
	// AnnotationBudgetResources lists, with commas, the resources of that quota which the budget covers.
	AnnotationBudgetResources = "nsonboard.dev/budget-resources"
)

// Marks on a Component.
const (
	// AnnotationApproveRemovals is a time in RFC 3339. It lets through the
	// removals that wait at that time, or else those of the next change within ten minutes. Each value is good once.
	AnnotationApproveRemovals = "nsonboard.dev/approve-removals"
	// LabelRestricted is "true" on a Component that has a restricted parameter.
	LabelRestricted = "nsonboard.dev/restricted"
	// LabelListed has the admission policy skip a Component: its restricted parameters, if any, are in another's status.restrictions.
	LabelListed = "nsonboard.dev/restrictions-listed"
	// AnnotationFormat numbers the format in which nsonboard has stored the Component's marks and records.
	AnnotationFormat = "nsonboard.dev/format"
	// FinalizerCleanup keeps a deleted Component until it has left every namespace.
	FinalizerCleanup = "nsonboard.dev/cleanup"

	// ConditionReady is False when the Component itself cannot work. One tenant's failure leaves it True.
	ConditionReady = "Ready"
	// ConditionRolledOut is True when the latest revision has passed all its waves.
	ConditionRolledOut = "RolledOut"
	// ConditionRemovalsHeld is True while the removal guard waits for approval.
	ConditionRemovalsHeld = "RemovalsHeld"
	// ConditionGateGuaranteed is False on a holdPods Component while a
	// namespace made during an outage would get no gate.
	ConditionGateGuaranteed = "GateGuaranteed"
	// ConditionReconciling is there, and True, while the latest spec, or a change of what it reads, is on its way to the namespaces.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is there, and True, while the Component cannot go on without a person.
	ConditionStalled = "Stalled"
)

// Phase is the state of a namespace, or of one part of it.
type Phase string

// The phases.
const (
	PhasePending  Phase = "Pending"
	PhaseActive   Phase = "Active"
	PhaseFailed   Phase = "Failed"
	PhaseRemoving Phase = "Removing"
)
