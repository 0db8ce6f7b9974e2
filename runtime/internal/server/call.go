package server

import (
	"context"
	"regexp"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// deniedByRBAC matches the message with which a server's authorizer refuses a request.
var deniedByRBAC = regexp.MustCompile(`User ".*" cannot `)

// A Call is one call of a webhook.
type Call struct {
	Caller     authenticationv1.UserInfo
	IsDeletion bool

	// trace records the requests that the webhook makes.
	trace transport.Trace

	mu       sync.Mutex
	warnings []string
}

type callContextKey struct{}

func withCall(ctx context.Context, req admission.Request) (context.Context, *Call) {
	call := &Call{Caller: req.UserInfo, IsDeletion: req.Operation == admissionv1.Delete}
	ctx = transport.WithTrace(ctx, &call.trace)
	return context.WithValue(ctx, callContextKey{}, call), call
}

// CallFrom returns the Call in the context of a DefaultFunc or a ValidateFunc.
func CallFrom(ctx context.Context) *Call {
	call, _ := ctx.Value(callContextKey{}).(*Call)
	return call
}

// Warn adds a warning to the answer. kcp drops one that has control characters, so those are escaped.
func (c *Call) Warn(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warnings = append(c.warnings, terminal.Line(message))
}

func (c *Call) allWarnings() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.warnings)
}

// refusalForTenant returns err if the webhook has made it with package apierrors, and otherwise nil. A server's answer to
// one of the webhook's own requests has the same type, and may name things that the tenant must not learn of.
func (c *Call) refusalForTenant(err error) *apierrors.StatusError {
	refusal, ok := err.(*apierrors.StatusError) //nolint:errorlint // An error that the webhook has wrapped is a failure.
	if !ok || c.trace.WasRefused() || deniedByRBAC.MatchString(refusal.Error()) {
		return nil
	}
	if !transport.IsRefusalCode(int(refusal.ErrStatus.Code)) {
		return nil
	}
	return refusal
}
