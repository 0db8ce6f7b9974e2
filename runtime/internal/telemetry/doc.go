// Package telemetry holds the plumbing for the runtime's logs and metrics: a logr.Logger that writes to
// a slog.Handler, a way to log a lasting failure only once, and gauges that are computed on each scrape.
//
// The metrics themselves are defined in the packages that they describe.
package telemetry
