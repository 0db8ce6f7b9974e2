package offering

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// A Reloader keeps a replica's controllers in line with the offers in the provider workspace. It is a task with its
// own event handlers, because a controller of the provider workspace runs only on the leader.
type Reloader struct {
	// Kind is that of the offers, such as Blueprint.
	Kind string
	// Watches are the kinds of the provider workspace that Load reads.
	Watches []client.Object
	// Load starts, updates and stops controllers. The replica is not ready while it fails.
	Load func(context.Context) error

	// lastResult points to the error of the last Load. It is nil before the first.
	lastResult atomic.Pointer[error]
}

// AddTo adds the Reloader's task and its readiness check to a manager, under one name.
func (r *Reloader) AddTo(m *runtime.Manager, name string) error {
	run := func(ctx context.Context) error { return r.run(ctx, m) }
	checkErr := m.AddReadyCheck(name, r.ready)
	taskErr := m.AddTask(runtime.Task{Name: name, When: runtime.OnEveryReplica, Run: run})
	return errors.Join(checkErr, taskErr)
}

// run loads at the start and after every change, until ctx ends.
func (r *Reloader) run(ctx context.Context, m *runtime.Manager) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	changed := make(chan struct{}, 1)
	notify := func(_, _ client.Object) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	for _, kind := range r.Watches {
		if err := m.FollowProvider(ctx, kind, notify); err != nil {
			return err
		}
	}

	for {
		r.load(ctx)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-time.After(RetryInterval): // A backend may serve a kind by now that it did not before.
		}
	}
}

// load keeps the result for the readiness check, and logs an error unless it repeats the last one.
func (r *Reloader) load(ctx context.Context) {
	err := r.Load(ctx)
	previous := r.lastResult.Swap(&err)
	if err == nil || ctx.Err() != nil {
		return
	}
	if previous == nil || fmt.Sprint(*previous) != err.Error() {
		logr.FromContextOrDiscard(ctx).Error(err, "A "+r.Kind+" is not served")
	}
}

func (r *Reloader) ready(context.Context) error {
	result := r.lastResult.Load()
	if result == nil {
		return fmt.Errorf("the %ss are not loaded yet", r.Kind)
	}
	return *result
}
