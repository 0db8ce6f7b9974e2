package election

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func openFence() *Fence {
	fence := NewFence(func(*Fence) {})
	fence.Open()
	return fence
}

func TestDrainLetsWorkWriteUntilTheGracePeriodIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fence := openFence()
		began := time.Now()
		go fence.RunIfOpen(t.Context(), func(ctx context.Context) {
			time.Sleep(time.Second) // The clock is synctest's.
			if fence.BeginWork(ctx, func() {}) != nil || fence.BeginWrite(func() {}) == nil {
				t.Error("a draining fence must refuse new work, and allow writes")
			}
			<-ctx.Done()
		})
		synctest.Wait()

		fence.Drain(time.Minute)
		if time.Since(began) != time.Minute {
			t.Errorf("drained after %s", time.Since(began))
		}
		fence.Open()
		if fence.IsOpen() {
			t.Error("a drained fence has opened again")
		}
	})
}

func TestDrainWithoutAGracePeriodCancelsNoLaterWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fence := openFence()
		fence.Drain(-1)
		fence.BeginWrite(func() { t.Error("a write that began after Drain was cancelled") })
		synctest.Wait()
	})
}

func TestCancelledWorkDoesNotBegin(t *testing.T) {
	fence := openFence()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if fence.BeginWork(cancelled, cancel) != nil {
		t.Error("cancelled work has begun")
	}
	fence.RunIfOpen(cancelled, func(context.Context) { t.Error("cancelled work has run") })

	pastDeadline, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if !fence.RunIfOpen(pastDeadline, func(context.Context) {}) {
		t.Error("work that is past its deadline was dropped, and so would not be retried")
	}
}

func TestCloseEndsWorkWritesAndTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fence := openFence()
		terms := make(chan context.Context, 2)
		go fence.RunEachTerm(t.Context(), func(ctx context.Context) {
			terms <- ctx
			<-ctx.Done()
		})
		first := <-terms
		write, cancel := context.WithCancel(t.Context())
		fence.BeginWrite(cancel)

		fence.Close()
		synctest.Wait()
		if first.Err() == nil || write.Err() == nil {
			t.Error("work or a write goes on behind a closed fence")
		}
		if fence.BeginWrite(cancel) != nil || len(terms) > 0 {
			t.Error("a write or a term has begun behind a closed fence")
		}

		fence.Open()
		if second := <-terms; second.Err() != nil {
			t.Error("the second term has ended")
		}
	})
}
