package transport

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bindery-kcp/bindery/internal/apierror"
)

// A write counts as hanging after hangingAfter. That is longer than the 2 s for which an API server delays the
// first create of a new kind.
const (
	hangingAfter  = 3 * time.Second
	hangingPeriod = time.Second
)

// A Trace records what has happened to the requests of one reconcile or webhook. Only requests through a Pool are traced, so it
// tells a failure of kcp or a backend from a similar one of the reconciler's own call to a third party.
type Trace struct {
	// WriteHangs, if set, is called every second for as long as a write to a tenant hangs.
	WriteHangs func()

	serverFailed atomic.Bool
	deleted      atomic.Bool
	wasRefused   atomic.Bool
	mu           sync.Mutex
	refusals     []Refusal
}

// A Refusal is a write that the tenant's own admission control has refused.
type Refusal struct {
	Err    error
	Reason apierror.Refusal
	// Message is for the tenant.
	Message string
}

type traceKey struct{}

// WithTrace returns a context whose requests are recorded in trace.
func WithTrace(ctx context.Context, trace *Trace) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

func traceFrom(ctx context.Context) *Trace {
	trace, _ := ctx.Value(traceKey{}).(*Trace)
	return trace
}

// NoteOutage records that a server is not working, for a caller that knows more than the HTTP status code shows.
func NoteOutage(ctx context.Context) {
	if trace := traceFrom(ctx); trace != nil {
		trace.serverFailed.Store(true)
	}
}

// NoteRefusal records a refusal in the Trace of ctx, if it has one.
func NoteRefusal(ctx context.Context, refusal Refusal) {
	trace := traceFrom(ctx)
	if trace == nil {
		return
	}
	trace.mu.Lock()
	defer trace.mu.Unlock()
	trace.refusals = append(trace.refusals, refusal)
}

// Refusals returns the refusals so far.
func (t *Trace) Refusals() []Refusal {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.refusals
}

// HasDeleted reports whether the reconcile has deleted an object.
func (t *Trace) HasDeleted() bool { return t.deleted.Load() }

// WasRefused reports whether a server has answered some request with a code for which IsRefusalCode is true.
func (t *Trace) WasRefused() bool { return t.wasRefused.Load() }

// IsOutage reports whether the reconcile's error comes from kcp or a backend being down.
func (t *Trace) IsOutage(err error) bool { return t.serverFailed.Load() && apierror.IsOutage(err) }

// traceRoundTrip sends a request, and records it in the Trace of its context.
func (p *Pool) traceRoundTrip(next http.RoundTripper, req *http.Request) (*http.Response, error) {
	trace := traceFrom(req.Context())
	if trace == nil {
		return next.RoundTrip(req)
	}
	writesToTenant := p.ReachesTenants && req.Method != http.MethodGet
	if writesToTenant && trace.WriteHangs != nil {
		defer trace.watchForHang()()
	}

	resp, err := next.RoundTrip(req)
	switch {
	case err != nil && req.Context().Err() != nil:
		// The caller has given up, perhaps because of a tenant's webhook that hangs.
	case err == nil && writesToTenant && resp.StatusCode == http.StatusInternalServerError:
		// kcp answers this if a tenant's webhook returns a patch that does not apply.
	case err != nil || isOutageCode(resp.StatusCode):
		trace.serverFailed.Store(true)
	case IsRefusalCode(resp.StatusCode):
		trace.wasRefused.Store(true)
	case req.Method == http.MethodDelete && resp.StatusCode < http.StatusMultipleChoices:
		trace.deleted.Store(true)
	}
	return resp, err
}

// IsRefusalCode reports whether an HTTP status code says that a request was understood and turned down.
func IsRefusalCode(code int) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusConflict, http.StatusUnprocessableEntity}, code)
}

func isOutageCode(code int) bool {
	return code == http.StatusUnauthorized || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
}

// watchForHang calls WriteHangs until stop is called.
func (t *Trace) watchForHang() (stop func()) {
	answered := make(chan struct{})
	timer := time.AfterFunc(hangingAfter, func() {
		for {
			t.WriteHangs()
			select {
			case <-answered:
				return
			case <-time.After(hangingPeriod):
			}
		}
	})
	return func() {
		timer.Stop()
		close(answered)
	}
}
