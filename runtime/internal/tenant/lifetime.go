package tenant

import "context"

// A Lifetime is the period in which a tenant is engaged.
type Lifetime struct {
	ctx context.Context
	end context.CancelFunc
}

func newLifetime() Lifetime {
	ctx, cancel := context.WithCancel(context.Background())
	return Lifetime{ctx: ctx, end: cancel}
}

// Context returns a context that is cancelled when the tenant is disengaged.
func (l Lifetime) Context() context.Context { return l.ctx }

// Ended reports whether the tenant has been disengaged.
func (l Lifetime) Ended() bool { return l.ctx.Err() != nil }
