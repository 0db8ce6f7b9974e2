// Package status turns the result of a reconcile into the status of its object.
//
// Classify says what an error means for the tenant and for the next retry. A ReadyUpdater sets the Ready
// and Stalled conditions and observedGeneration. An Accessor finds the status in any Go type, and computes
// the one patch that stores it.
//
// The package sends no requests. Package controller calls it after each reconcile, and sends the patch.
package status
