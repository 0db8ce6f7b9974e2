package listwatch

import (
	"context"
	"fmt"
	"io"
	"time"

	"k8s.io/client-go/rest"
)

// A patientBody is an answer that is given up once the server has sent nothing for too long.
type patientBody struct {
	io.ReadCloser
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

type silenceError struct{ after time.Duration }

func (e silenceError) Error() string {
	return fmt.Sprintf("the server has sent nothing for %s; check it, and any proxy on the way", e.after)
}

// open sends a request. The answer must begin within first, and never pause for longer than between.
func open(ctx context.Context, request *rest.Request, first, between time.Duration) (io.ReadCloser, error) {
	b := &patientBody{patience: between}
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	unanswered := time.AfterFunc(first, func() { b.cancel(silenceError{first}) })
	body, err := request.Stream(b.ctx)
	if unanswered.Stop(); err != nil {
		defer b.cancel(nil)
		return nil, b.explain(err)
	}
	b.ReadCloser, b.timer = body, time.AfterFunc(between, func() { b.cancel(silenceError{between}) })
	return b, nil
}

func (b *patientBody) Read(into []byte) (int, error) {
	b.timer.Reset(b.patience)
	n, err := b.ReadCloser.Read(into)
	return n, b.explain(err)
}

func (b *patientBody) Close() error {
	b.timer.Stop()
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (b *patientBody) explain(err error) error {
	if err != nil && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}
