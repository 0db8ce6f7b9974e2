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
	"golang.org/x/time/rate"

	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

type peerKey struct{}

// peerFrom returns the name of the Peer that makes a call.
func peerFrom(ctx context.Context) string {
	peer, _ := ctx.Value(peerKey{}).(string)
	return peer
}

// An authenticator is middleware that identifies the calling Peer and limits its rate, before the body is read.
type authenticator struct {
	ledger         *ledger.Ledger
	callsPerSecond int
	next           http.Handler
	errorWriter    *connect.ErrorWriter

	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

func newAuthenticator(l *ledger.Ledger, callsPerSecond int, next http.Handler) *authenticator {
	return &authenticator{
		ledger:         l,
		callsPerSecond: callsPerSecond,
		next:           next,
		errorWriter:    connect.NewErrorWriter(),
		limiters:       map[string]*rate.Limiter{},
	}
}

func (a *authenticator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !a.ledger.Loaded() {
		a.reject(w, r, "", connect.CodeUnavailable, errors.New("the ledger is not loaded yet; try again"))
		return
	}
	peer, ok := a.authenticate(r)
	if !ok {
		a.reject(w, r, "", connect.CodeUnauthenticated, errors.New("the call needs the bearer token of a Peer"))
		return
	}
	if !a.allow(peer) {
		err := fmt.Errorf("more than the limit of %d calls a second; slow down", a.callsPerSecond)
		a.reject(w, r, peer, connect.CodeResourceExhausted, err)
		return
	}

	ctx := context.WithValue(r.Context(), peerKey{}, peer)
	a.next.ServeHTTP(w, r.WithContext(ctx))
}

func (a *authenticator) reject(w http.ResponseWriter, r *http.Request, peer string, code connect.Code, err error) {
	calls.WithLabelValues(peer, code.String()).Inc()
	_ = a.errorWriter.Write(w, r, connect.NewError(code, err)) // This fails only if the caller has gone.
}

// authenticate returns the Peer that the request's bearer token belongs to. A token that two Peers share is refused.
func (a *authenticator) authenticate(r *http.Request) (peer string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return "", false
	}

	// The lookup compares hashes, so its timing tells a caller nothing about a valid token.
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(token)))
	peers := a.ledger.Peers.ListUpTo(ledger.ByTokenHash.Key(hash), 2)
	if len(peers) != 1 {
		return "", false
	}
	return peers[0].Name, true
}

// allow reports whether a peer is within its rate limit, which permits a burst of twice the rate.
func (a *authenticator) allow(peer string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.limiters[peer] == nil {
		a.limiters[peer] = rate.NewLimiter(rate.Limit(a.callsPerSecond), 2*a.callsPerSecond)
	}
	return a.limiters[peer].Allow()
}
