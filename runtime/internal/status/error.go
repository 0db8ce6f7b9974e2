// Package status is what an error means for a tenant's condition, its event and the next reconcile.
package status

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Class says what happens next.
type Class string

// The classes are also the values of a metric's label.
const (
	Retry   Class = "retry"
	Waiting Class = "waiting"
	Stalled Class = "stalled"
)

// An Error has a reason and a message for the tenant, and a cause for the log.
type Error struct {
	Class           Class
	Reason, Message string
	// After is when to try again. For Retry, 0 means backoff; for Waiting, the next change.
	After time.Duration
	Cause error
}

func (e *Error) Error() string {
	switch {
	case e.Cause == nil:
		return e.Message
	case e.Message == "":
		return e.Cause.Error()
	}
	return e.Message + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// Of classifies an error that is not nil. One that nobody has marked has no message.
func Classify(err error) *Error {
	if marked := find(err); marked != nil {
		return marked
	}
	if errors.Is(err, reconcile.TerminalError(nil)) {
		return &Error{Class: Stalled, Cause: err}
	}
	return &Error{Class: Retry, Cause: err}
}

// find is errors.As, but lets no mark hide a plain error that is joined with it.
func find(err error) *Error {
	switch err := err.(type) { //nolint:errorlint // This is the walk over the wrapped errors.
	case *Error:
		return err
	case tenant.ClaimError:
		cure := "Accept that permission claim in the APIBinding"
		if group := err.Resource.Group; group != "" && !strings.HasSuffix(group, ".k8s.io") {
			cure += ", and bind the export that offers the kind if the workspace lacks it"
		}
		return &Error{Class: Waiting, Reason: ClaimNotAccepted, Message: fmt.Sprintf("The provider needs access to %s. %s.", err.Resource, cure)}
	case interface{ Unwrap() error }:
		return find(err.Unwrap())
	case interface{ Unwrap() []error }:
		var first *Error
		for _, branch := range err.Unwrap() {
			marked := find(branch)
			if marked == nil {
				return nil
			}
			if first == nil || urgency[marked.Class] > urgency[first.Class] {
				first = marked
			}
		}
		return first
	}
	return nil
}

var urgency = map[Class]int{Stalled: 0, Waiting: 1, Retry: 2}

// ClaimNotAccepted is the reason of an object that waits for a permission claim.
const ClaimNotAccepted = "ClaimNotAccepted"
