package v1alpha1

// Reasons of a part that has not failed.
const (
	ReasonProvisioned          = "Provisioned"
	ReasonAltered              = "Altered"
	ReasonOutstanding          = "Outstanding"
	ReasonSuspended            = "Suspended"
	ReasonPaused               = "Paused"
	ReasonWaitingForDependency = "WaitingForDependency"
	ReasonWaitingForWave       = "WaitingForWave"
	ReasonWaitingForObject     = "WaitingForObject"
	ReasonWaitingForSubscriber = "WaitingForSubscriber"
	ReasonRemoving             = "Removing"
	ReasonRemovalDelayed       = "RemovalDelayed"
	ReasonRemovalHeld          = "RemovalHeld"
	ReasonLeftOver             = "LeftOver"
)

// Reasons of a failed part, and of a Component that is not Ready. They are also the values of the metrics' reason label.
const (
	ReasonInvalidComponent = "InvalidComponent"
	ReasonInvalidParameter = "InvalidParameter"
	ReasonRenderFailed     = "RenderFailed"
	ReasonUnknownKind      = "UnknownKind"
	ReasonMissingRights    = "MissingRights"
	ReasonDenied           = "Denied"
	ReasonInvalidObject    = "InvalidObject"
	ReasonConflict         = "Conflict"
	ReasonOverBudget       = "OverBudget"
	ReasonSourceMissing    = "SourceMissing"
	ReasonHookFailed       = "HookFailed"
	ReasonAPIUnavailable   = "APIUnavailable"
	ReasonTimeout          = "Timeout"
	ReasonSubscriberFailed = "SubscriberFailed"
	ReasonPermanentFailure = "PermanentFailure"
	ReasonPanic            = "Panic"
	ReasonError            = "Error"
)

// Further reasons of a Component's conditions.
const (
	// Of Ready.
	ReasonServing           = "Serving"
	ReasonExternal          = "External"
	ReasonEmbeddedNATS      = "EmbeddedNATS"
	ReasonQueueUnavailable  = "QueueUnavailable"
	ReasonDependencyMissing = "DependencyMissing"
	ReasonDeleting          = "Deleting"

	// Of RolledOut and Reconciling.
	ReasonComplete    = "Complete"
	ReasonProgressing = "Progressing"
	ReasonPausing     = "Pausing"
	ReasonHalted      = "Halted"
	ReasonInvalid     = "Invalid"

	// Of Reconciling alone.
	ReasonInputChanged = "InputChanged"

	// Of RemovalsHeld.
	ReasonWithinLimit         = "WithinLimit"
	ReasonTooManyRemovals     = "TooManyRemovals"
	ReasonWaitingForNamespace = "WaitingForNamespace"

	// Of GateGuaranteed.
	ReasonWebhookFailsClosed = "WebhookFailsClosed"
	ReasonAdmissionPolicy    = "AdmissionPolicy"
	ReasonWebhookFailsOpen   = "WebhookFailsOpen"

	// Of Stalled, beside those that it repeats from the others.
	ReasonFailsEverywhere = "FailsEverywhere"
)
