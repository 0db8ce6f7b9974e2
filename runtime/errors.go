package runtime

import (
	"time"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
)

const defaultWaitingDelay = 30 * time.Second

// A WaitingError tells the runtime that nothing is wrong, but the object is not ready yet. The Ready
// condition becomes False, a Normal Event is recorded, and no error is logged.
//
// For an error that is not a WaitingError, a StalledError or a RetryError, the tenant sees only a reference to the
// provider's log.
type WaitingError struct {
	// Reason is one CamelCase word, and Message is a sentence. The tenant sees both.
	Reason, Message string
	// After is when to reconcile again if nothing changes. Default: 30 s.
	After time.Duration
}

func (e WaitingError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the form of the error that the runtime acts on.
func (e WaitingError) Unwrap() error {
	after := e.After
	if after <= 0 {
		after = defaultWaitingDelay
	}
	return &status.Error{Class: status.Waiting, Reason: e.Reason, Message: e.Message, After: after}
}

// A StalledError tells the runtime that the object cannot succeed until its spec changes. Ready becomes False
// and Stalled becomes True, a Warning Event is recorded, and the reconcile is not retried.
type StalledError struct {
	// Reason is one CamelCase word, and Message is a sentence. The tenant sees both.
	Reason, Message string
	// Err, if set, is logged. The tenant does not see it.
	Err error
}

func (e StalledError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the form of the error that the runtime acts on, which in turn wraps Err.
func (e StalledError) Unwrap() error {
	return &status.Error{Class: status.Stalled, Reason: e.Reason, Message: e.Message, Cause: e.Err}
}

// A RetryError is a failure with an explanation for the tenant. Ready becomes False, a Warning Event is
// recorded, and the reconcile is retried.
type RetryError struct {
	// Reason is one CamelCase word, and Message is a sentence. The tenant sees both.
	Reason, Message string
	// Err, if set, is logged. The tenant does not see it.
	Err error
	// After is when to retry. If it is 0, exponential backoff is used.
	After time.Duration
}

func (e RetryError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the form of the error that the runtime acts on, which in turn wraps Err.
func (e RetryError) Unwrap() error {
	return &status.Error{Class: status.Retry, Reason: e.Reason, Message: e.Message, Cause: e.Err, After: e.After}
}
