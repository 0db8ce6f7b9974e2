package status

import (
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An Outcome is what the runtime itself says about a reconcile in the Ready condition.
type Outcome struct {
	Status  metav1.ConditionStatus
	Reason  string
	Message string
	// Stalled also sets the Stalled condition, with the same reason and message.
	Stalled bool
}

var (
	// Reconciled is the outcome of a reconcile without an error.
	Reconciled = Outcome{Status: metav1.ConditionTrue, Reason: "Reconciled", Message: "The object is up to date."}
	// BackendUnavailable is the outcome for an object that has children in a backend which is down.
	BackendUnavailable = Outcome{
		Status:  metav1.ConditionUnknown,
		Reason:  "BackendUnavailable",
		Message: "The provider cannot reach the cluster in which this object's workload runs.",
	}
	// Paused is the outcome for an object whose tenant an operator has paused.
	Paused = Outcome{
		Status:  metav1.ConditionUnknown,
		Reason:  "PausedByProvider",
		Message: "The provider has paused its work on this object. Changes and deletions are carried out when it resumes.",
	}
	// Finalizing is the outcome for an object that is being deleted.
	Finalizing = Outcome{Status: metav1.ConditionFalse, Reason: "Finalizing", Message: "The object is being deleted."}
)

// genericFailurePrefix starts the message for an error that has none for the tenant.
const genericFailurePrefix = "The provider could not reconcile this object. Its log has the cause under reference "

// maxMessageLength is below the limits of a condition (32 KiB) and of an Event (1 KiB).
const maxMessageLength = 900

var validReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]{0,126}[A-Za-z0-9_])?$`)

// Failed returns the outcome of a failed reconcile. It never includes the error's Cause. Instead it gives
// the tenant a reference, under which the operator finds the cause in the log.
func Failed(failure *Error, reference string) Outcome {
	return Outcome{
		Status:  metav1.ConditionFalse,
		Reason:  reasonFor(failure),
		Message: messageFor(failure, reference),
		Stalled: failure.Class == Stalled,
	}
}

// reasonFor replaces a missing or malformed reason, for which the server would refuse the whole status.
func reasonFor(failure *Error) string {
	switch {
	case validReason.MatchString(failure.Reason):
		return failure.Reason
	case failure.Class == Waiting:
		return "Waiting"
	default:
		return "ReconcileFailed"
	}
}

func messageFor(failure *Error, reference string) string {
	message := fmt.Sprintf("%.*s", maxMessageLength, failure.Message)
	switch {
	case failure.Class == Waiting:
		return message
	case message == "":
		return genericFailurePrefix + reference + "."
	case failure.Cause != nil:
		return message + " (reference " + reference + ")"
	default:
		return message
	}
}

// hasRuntimeMessage reports whether a Ready condition has one of the runtime's fixed messages. It does
// not look at the reason, because reconcilers choose the same reasons as the runtime.
func hasRuntimeMessage(ready metav1.Condition) bool {
	return ready.Message == Reconciled.Message ||
		ready.Message == Finalizing.Message ||
		strings.HasPrefix(ready.Message, genericFailurePrefix)
}
