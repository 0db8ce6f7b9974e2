package election

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func openFence() *Fence {
	g := NewFence(func(*Fence) {})
	g.Open()
	return g
}

func TestDrainLetsWorkWriteUntilItsGraceIsOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := openFence(), time.Now()
		go g.RunIfOpen(t.Context(), func(ctx context.Context) {
			time.Sleep(time.Second) // The clock is synctest's.
			if g.BeginWork(ctx, func() {}) != nil || g.BeginWrite(func() {}) == nil {
				t.Error("a draining fence must refuse new work, and take writes")
			}
			<-ctx.Done()
		})
		synctest.Wait()
		if g.Drain(time.Minute); time.Since(began) != time.Minute {
			t.Errorf("drained after %s", time.Since(began))
		}
		if g.Open(); g.IsOpen() {
			t.Error("a drained fence has opened again")
		}
	})
}

func TestCancelledWorkDoesNotBegin(t *testing.T) {
	g := openFence()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if g.BeginWork(cancelled, cancel) != nil {
		t.Error("cancelled work has begun")
	}
	g.RunIfOpen(cancelled, func(context.Context) { t.Error("cancelled work has run") })

	late, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if !g.RunIfOpen(late, func(context.Context) {}) {
		t.Error("work that is out of time was dropped, and so would not be retried")
	}
}

func TestCloseEndsWorkWritesAndTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, terms := openFence(), make(chan context.Context, 2)
		go func() {
			for range cap(terms) {
				g.RunTerm(t.Context(), func(ctx context.Context) { terms <- ctx; <-ctx.Done() })
			}
		}()
		first := <-terms
		write, cancel := context.WithCancel(t.Context())
		g.BeginWrite(cancel)
		g.Close()
		synctest.Wait()
		if first.Err() == nil || write.Err() == nil || g.BeginWrite(cancel) != nil || len(terms) > 0 {
			t.Error("something goes on behind a closed fence")
		}
		if g.Open(); (<-terms).Err() != nil {
			t.Error("the second term has ended")
		}
	})
}
