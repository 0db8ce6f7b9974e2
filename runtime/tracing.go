package runtime

import (
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const tracerName = "github.com/bindery-kcp/bindery/runtime"

// tracer returns nil if tracing is off.
func (m *Manager) tracer() trace.Tracer {
	if m.config.TracerProvider == nil {
		return nil
	}
	return m.config.TracerProvider.Tracer(tracerName)
}

// traceRequests wraps a transport. Requests outside a span, such as watches and renewals of Leases, are not traced.
func (m *Manager) traceRequests(next http.RoundTripper) http.RoundTripper {
	isInSpan := func(req *http.Request) bool { return trace.SpanContextFromContext(req.Context()).IsSampled() }
	return otelhttp.NewTransport(next,
		otelhttp.WithTracerProvider(m.config.TracerProvider),
		otelhttp.WithMeterProvider(metricnoop.NewMeterProvider()),
		otelhttp.WithPropagators(propagation.TraceContext{}),
		otelhttp.WithFilter(isInSpan),
	)
}
