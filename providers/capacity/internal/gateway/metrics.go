package gateway

import (
	"context"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var calls = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_capacity_gateway_calls_total",
	Help: "Calls of the gateway, by their code. The peer is empty for a caller that is not known.",
}, []string{"peer", "code"})

// countCalls is an interceptor that counts the calls that reach the service. The authenticator counts the others.
func countCalls(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		resp, err := next(ctx, req)
		code := "ok"
		if err != nil {
			code = connect.CodeOf(err).String()
		}
		calls.WithLabelValues(peerFrom(ctx), code).Inc()
		return resp, err
	}
}
