package controller

import (
	"errors"
	"slices"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// attributeToTenant turns a refusal by the tenant's own quota, webhook or terminating namespace into a Waiting
// error that tells the tenant. It returns any other error, and one that the reconciler has explained, as it is.
func (r *reconciliation) attributeToTenant(err error) error {
	if err == nil || status.Classify(err).Message != "" {
		return err
	}
	refusal := findRefusal(err, r.trace.Refusals())
	if refusal == nil {
		return err
	}
	// No watch reports that a quota or a webhook has changed.
	return &status.Error{Class: status.Waiting, Reason: string(refusal.Reason), Message: refusal.Message, Backoff: true}
}

// findRefusal returns the refusal that err wraps. If err joins several errors, all must be refusals, so that the
// tenant's fault cannot hide one of the provider's.
func findRefusal(err error, refusals []transport.Refusal) *transport.Refusal {
	switch wrapper := err.(type) { //nolint:errorlint // This function is the walk over the wrapped errors.
	case interface{ Unwrap() error }:
		return findRefusal(wrapper.Unwrap(), refusals)
	case interface{ Unwrap() []error }:
		var found *transport.Refusal
		for _, joined := range wrapper.Unwrap() {
			found = findRefusal(joined, refusals)
			if found == nil {
				return nil
			}
		}
		return found
	}
	index := slices.IndexFunc(refusals, func(refusal transport.Refusal) bool { return errors.Is(refusal.Err, err) })
	if index < 0 {
		return nil
	}
	return &refusals[index]
}
