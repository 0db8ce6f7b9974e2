package kcpclient

import (
	"context"
	"fmt"
	"time"

	"github.com/bindery-kcp/bindery/internal/apierror"
)

const (
	firstPollInterval = 20 * time.Millisecond
	maxPollInterval   = 250 * time.Millisecond
)

// Poll calls check until it returns nil. When ctx ends, Poll returns the last error of check, so that
// the caller can say what it was waiting for.
func Poll(ctx context.Context, check func(context.Context) error) error {
	var lastErr error
	interval := firstPollInterval
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		// A check that was cut short by the end of ctx says less than the one before it.
		if lastErr == nil || ctx.Err() == nil {
			lastErr = err
		}

		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (gave up: %w)", apierror.Explain(lastErr), ctx.Err())
		case <-time.After(interval):
		}
		interval = min(interval*3/2, maxPollInterval)
	}
}

// Sleep waits for a duration. It returns the error of ctx if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
