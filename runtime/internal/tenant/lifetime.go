package tenant

import (
	"context"
	"sync/atomic"
)

// A Lifetime is the period in which a tenant is engaged. The zero value has not ended.
type Lifetime struct {
	ended atomic.Bool
	// context is nil until Context is called. Most tenants never need one, and it would be a tenth of their memory.
	context atomic.Pointer[cancellable]
}

type cancellable struct {
	context.Context
	cancel context.CancelFunc
}

// Context returns a context that is cancelled when the tenant is disengaged.
func (l *Lifetime) Context() context.Context {
	if l.context.Load() == nil {
		ctx, cancel := context.WithCancel(context.Background())
		l.context.CompareAndSwap(nil, &cancellable{Context: ctx, cancel: cancel})
	}
	// If end has not seen the context, this check sees the end.
	current := l.context.Load()
	if l.ended.Load() {
		current.cancel()
	}
	return current.Context
}

// Ended reports whether the tenant has been disengaged.
func (l *Lifetime) Ended() bool {
	current := l.context.Load()
	return l.ended.Load() || (current != nil && current.Err() != nil)
}

func (l *Lifetime) end() {
	l.ended.Store(true)
	if current := l.context.Load(); current != nil {
		current.cancel()
	}
}

// follow makes a new Lifetime end with ctx.
func (l *Lifetime) follow(ctx context.Context) {
	l.context.Store(&cancellable{Context: ctx, cancel: func() {}})
}
