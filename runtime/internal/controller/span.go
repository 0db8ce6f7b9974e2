package controller

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

const outcomeAttribute = attribute.Key("bindery.outcome")

// runInSpan is the end of Reconcile for a controller with a Tracer.
func (r *reconciliation) runInSpan(ctx context.Context) (reconcile.Result, error) {
	c := r.controller
	ctx, span := c.Tracer.Start(ctx, "reconcile "+c.Name, trace.WithAttributes(
		attribute.String("bindery.controller", c.Name),
		attribute.String("bindery.export", c.Export),
		attribute.String("bindery.workspace", r.tenant.Path.String()),
		attribute.String("bindery.cluster", r.tenant.Cluster.String()),
		attribute.String("bindery.namespace", r.req.Namespace),
		attribute.String("bindery.name", r.req.Name),
	))
	log := logr.FromContextOrDiscard(ctx)
	if span.SpanContext().IsSampled() {
		log = log.WithValues("traceID", span.SpanContext().TraceID().String())
		ctx = logr.NewContext(ctx, log)
	}

	// End is not deferred directly, because it would then record the value of a panic, which may hold a secret.
	runErr := errPanicked
	defer func() {
		r.recordOutcome(ctx, span, runErr)
		span.End()
	}()
	result, runErr := r.run(transport.WithTrace(ctx, &r.trace))

	result, err := r.toQueueResult(ctx, result, runErr)
	if err != nil && span.SpanContext().IsSampled() {
		// controller-runtime logs this error, with a logger that does not have the ID.
		err = fmt.Errorf("%w (traceID %s)", err, span.SpanContext().TraceID())
	}
	return result, err
}

// recordOutcome puts no error's text into the span, since that may hold a secret. The reference leads to it in the log.
func (r *reconciliation) recordOutcome(ctx context.Context, span trace.Span, err error) {
	switch {
	case r.isAborted(ctx):
		span.SetAttributes(outcomeAttribute.String("aborted"))
	case err == nil:
		span.SetAttributes(outcomeAttribute.String("success"))
	case r.isExpectedConflict(err):
		span.SetAttributes(outcomeAttribute.String("conflict"))
	default:
		failure := status.Classify(err)
		reason := status.Failed(failure, "").Reason
		span.SetAttributes(outcomeAttribute.String(string(failure.Class)), attribute.String("bindery.reason", reason))
		if failure.Class != status.Waiting {
			span.SetStatus(codes.Error, "the log has the cause under reference "+r.logReference())
		}
	}
}
