// Package server holds the manager's HTTP handlers: admission webhooks that know their tenant, the health
// and readiness probes, and the authorization of requests for metrics. It also publishes the configurations
// through which kcp finds the webhooks.
//
// It is the top of the runtime. Only package runtime imports it.
package server
