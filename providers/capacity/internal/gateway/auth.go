package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

var calls = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_capacity_gateway_calls_total",
	Help: "Calls of the gateway, by their code. The peer is empty for a caller that is not known.",
}, []string{"peer", "code"})

type peerKey struct{}

// peerOf returns the name of the Peer that is calling.
func peerOf(ctx context.Context) string {
	peer, _ := ctx.Value(peerKey{}).(string)
	return peer
}

// A guard refuses calls before their bodies are read.
type guard struct {
	ledger *ledger.Ledger
	rate   int
	next   http.Handler
	errors *connect.ErrorWriter

	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

func newGuard(l *ledger.Ledger, perSecond int, next http.Handler) *guard {
	// A compressed body is bounded by the handler. This bounds what it would read past a message that is too large.
	return &guard{ledger: l, rate: perSecond, next: http.MaxBytesHandler(next, 2*maxRequest), errors: connect.NewErrorWriter(), limiters: map[string]*rate.Limiter{}}
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	peer, refusal := g.admit(r)
	if refusal != nil {
		calls.WithLabelValues(peer, refusal.Code().String()).Inc()
		_ = g.errors.Write(w, r, refusal) // The caller is gone.
		return
	}
	g.next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), peerKey{}, peer)))
}

func (g *guard) admit(r *http.Request) (peer string, _ *connect.Error) {
	if !g.ledger.Loaded() {
		return "", connect.NewError(connect.CodeUnavailable, errors.New("the ledger is not loaded yet; try again"))
	}
	// Looking up a hash tells a caller nothing about a token by the time that it takes.
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	found := g.ledger.Peers.ListUpTo(ledger.Token.Of(fmt.Sprintf("%x", sha256.Sum256([]byte(token)))), 2)
	if !strings.EqualFold(scheme, "Bearer") || token == "" || len(found) != 1 {
		return "", connect.NewError(connect.CodeUnauthenticated, errors.New("the call needs the bearer token of a Peer"))
	}
	peer = found[0].Name
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.limiters[peer] == nil {
		g.limiters[peer] = rate.NewLimiter(rate.Limit(g.rate), 2*g.rate)
	}
	if !g.limiters[peer].Allow() {
		return peer, connect.NewError(connect.CodeResourceExhausted, fmt.Errorf("more than the limit of %d calls a second; slow down", g.rate))
	}
	return peer, nil
}

func counted(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, req connect.AnyRequest) (connect.AnyResponse, error) {
		resp, err := next(ctx, req)
		code := "ok"
		if err != nil {
			code = connect.CodeOf(err).String()
		}
		calls.WithLabelValues(peerOf(ctx), code).Inc()
		return resp, err
	}
}
