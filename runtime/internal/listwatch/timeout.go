package listwatch

import (
	"context"
	"fmt"
	"io"
	"time"

	"k8s.io/client-go/rest"
)

// A patientBody is an answer that is given up once the server has sent nothing for too long.
type idleTimeoutBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

type idleTimeoutError struct{ after time.Duration }

func (e idleTimeoutError) Error() string {
	return fmt.Sprintf("the server has sent nothing for %s; check it, and any proxy on the way", e.after)
}

// open sends a request. The answer must begin within first, and never pause for longer than between.
func openStream(ctx context.Context, request *rest.Request, first, between time.Duration) (io.ReadCloser, error) {
	b := &idleTimeoutBody{patience: between}
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	unanswered := time.AfterFunc(first, func() { b.cancel(idleTimeoutError{first}) })
	body, err := request.Stream(b.ctx)
	if unanswered.Stop(); err != nil {
		defer b.cancel(nil)
		return nil, b.explain(err)
	}
	b.ReadCloser, b.timer = body, time.AfterFunc(between, func() { b.cancel(idleTimeoutError{between}) })
	return b, nil
}

func (b *idleTimeoutBody) Read(into []byte) (int, error) {
	b.timer.Reset(b.patience)
	n, err := b.ReadCloser.Read(into)
	return n, b.explain(err)
}

func (b *idleTimeoutBody) Close() error {
	b.timer.Stop()
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (b *idleTimeoutBody) explain(err error) error {
	if err != nil && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}
