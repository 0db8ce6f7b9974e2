package status

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Class says what should happen after a failed reconcile. Its values are also labels of a metric.
type Class string

const (
	// Retry means that the reconcile failed, and is retried.
	Retry Class = "retry"
	// Waiting means that nothing is wrong, but the object is not ready yet.
	Waiting Class = "waiting"
	// Stalled means that the object cannot succeed until it changes, so it is not retried.
	Stalled Class = "stalled"
)

// These are condition reasons.
const (
	// ClaimNotAccepted means that the object waits for a permission claim.
	ClaimNotAccepted = "ClaimNotAccepted"
	// Contested means that another client keeps undoing the controller's writes.
	Contested = "Contested"
)

// An Error is a classified error. The public WaitingError, StalledError and RetryError unwrap to one.
type Error struct {
	Class Class
	// Reason and Message are shown to the tenant.
	Reason  string
	Message string
	// After is when to reconcile again. If it is 0, Retry uses backoff, and Waiting waits for a change.
	After time.Duration
	// Backoff makes a Waiting error use backoff too, for something that no watch reports.
	Backoff bool
	// Cause goes only to the log.
	Cause error
}

func (e *Error) Error() string {
	switch {
	case e.Cause == nil:
		return e.Message
	case e.Message == "":
		return e.Cause.Error()
	default:
		return e.Message + ": " + e.Cause.Error()
	}
}

func (e *Error) Unwrap() error { return e.Cause }

// Classify returns the classification of a non-nil error. If the error has none, the result has no
// Message, because an arbitrary error may contain things that the tenant must not see.
func Classify(err error) *Error {
	if classified := findClassified(err); classified != nil {
		return classified
	}
	if errors.Is(err, reconcile.TerminalError(nil)) {
		return &Error{Class: Stalled, Cause: err}
	}
	return &Error{Class: Retry, Cause: err}
}

// findClassified is like errors.As, except for how it treats joined errors.
func findClassified(err error) *Error {
	switch err := err.(type) { //nolint:errorlint // This function is the walk over the wrapped errors.
	case *Error:
		return err
	case tenant.ClaimError:
		return waitingForClaim(err)
	case interface{ Unwrap() error }:
		return findClassified(err.Unwrap())
	case interface{ Unwrap() []error }:
		return mostUrgent(err.Unwrap())
	default:
		return nil
	}
}

// urgency orders the classes by how soon the object needs another reconcile.
var urgency = map[Class]int{Stalled: 0, Waiting: 1, Retry: 2}

// mostUrgent returns the classification of joined errors. It returns nil if any of them is unclassified,
// so that a Waiting or Stalled error cannot hide a real failure.
func mostUrgent(errs []error) *Error {
	var result *Error
	for _, err := range errs {
		classified := findClassified(err)
		if classified == nil {
			return nil
		}
		if result == nil || urgency[classified.Class] > urgency[result.Class] {
			result = classified
		}
	}
	return result
}

func waitingForClaim(missing tenant.ClaimError) *Error {
	resource := missing.Resource
	if missing.Verb != "" {
		message := fmt.Sprintf("The provider needs to %s %s. Add that verb to the permission claim in the APIBinding.", missing.Verb, resource)
		return &Error{Class: Waiting, Reason: ClaimNotAccepted, Message: message}
	}
	remedy := "Accept that permission claim in the APIBinding"
	isBuiltIn := resource.Group == "" || strings.HasSuffix(resource.Group, ".k8s.io")
	if !isBuiltIn {
		remedy += ", and bind the export that offers the kind if the workspace lacks it"
	}
	return &Error{
		Class:   Waiting,
		Reason:  ClaimNotAccepted,
		Message: fmt.Sprintf("The provider needs access to %s. %s.", resource, remedy),
	}
}
