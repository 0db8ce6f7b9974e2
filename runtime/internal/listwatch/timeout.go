package listwatch

import (
	"context"
	"fmt"
	"io"
	"time"

	"k8s.io/client-go/rest"
)

// An idleTimeoutError means that the server has sent nothing for too long.
type idleTimeoutError struct{ after time.Duration }

func (e idleTimeoutError) Error() string {
	return fmt.Sprintf("the server has sent nothing for %s; check it, and any proxy on the way", e.after)
}

// openStream sends a request and returns the body of the response. The response must begin within
// responseTimeout, and must never pause for longer than idleTimeout.
func openStream(ctx context.Context, request *rest.Request, responseTimeout, idleTimeout time.Duration) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	responseTimer := time.AfterFunc(responseTimeout, func() { cancel(idleTimeoutError{after: responseTimeout}) })
	body, err := request.Stream(ctx)
	responseTimer.Stop()
	if err != nil {
		err = preferCause(ctx, err)
		cancel(nil)
		return nil, err
	}
	return &idleTimeoutBody{
		body:    body,
		ctx:     ctx,
		cancel:  cancel,
		timer:   time.AfterFunc(idleTimeout, func() { cancel(idleTimeoutError{after: idleTimeout}) }),
		timeout: idleTimeout,
	}, nil
}

// An idleTimeoutBody is a response body whose request is cancelled if a Read waits for too long.
type idleTimeoutBody struct {
	body    io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func (b *idleTimeoutBody) Read(into []byte) (int, error) {
	b.timer.Reset(b.timeout)
	n, err := b.body.Read(into)
	return n, preferCause(b.ctx, err)
}

func (b *idleTimeoutBody) Close() error {
	b.timer.Stop()
	defer b.cancel(nil)
	return b.body.Close()
}

// preferCause replaces the error of a cancelled request with the reason for which it was cancelled.
func preferCause(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
