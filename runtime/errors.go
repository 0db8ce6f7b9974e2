package runtime

import (
	"cmp"
	"time"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
)

// A WaitingError says that nothing is wrong, and the object is not ready yet. Ready
// turns false, a Normal event is recorded, and no error is logged.
//
// In all three errors, Reason is one CamelCase word and Message a sentence, both
// for the tenant to read. Of any other error the tenant sees only a reference to the log.
type WaitingError struct {
	Reason, Message string
	// After is when to reconcile again if nothing changes. Default: 30 s.
	After time.Duration
}

func (e WaitingError) Error() string { return e.Unwrap().Error() }

func (e WaitingError) Unwrap() error {
	return &status.Error{Class: status.Waiting, Reason: e.Reason, Message: e.Message, After: cmp.Or(max(e.After, 0), 30*time.Second)}
}

// A StalledError says that the object cannot succeed until its spec changes. Ready
// turns false and Stalled true, a Warning event is recorded, and it is not retried.
type StalledError struct {
	Reason, Message string
	// Err, if set, goes to the log only.
	Err error
}

func (e StalledError) Error() string { return e.Unwrap().Error() }

func (e StalledError) Unwrap() error {
	return &status.Error{Class: status.Stalled, Reason: e.Reason, Message: e.Message, Cause: e.Err}
}

// A RetryError is a failure with words for the tenant. Ready turns false, a
// Warning event is recorded, and it is retried.
type RetryError struct {
	Reason, Message string
	// Err, if set, goes to the log only.
	Err error
	// After is when to retry. Default: with backoff.
	After time.Duration
}

func (e RetryError) Error() string { return e.Unwrap().Error() }

func (e RetryError) Unwrap() error {
	return &status.Error{Class: status.Retry, Reason: e.Reason, Message: e.Message, Cause: e.Err, After: e.After}
}
