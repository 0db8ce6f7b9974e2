package runtime

import (
	"context"
	"sync"
	"time"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

const exportPollPeriod = 20 * time.Millisecond

// HoldReconciles keeps the controllers of an export from reconciling until release has returned nil. Use it if the
// program publishes its schemas after Start: until then, its reconcilers would see objects without the new fields
// and their defaults. Webhooks, hooks and tasks are not held.
//
// Call release once the export has the schemas. It waits until the manager has seen them. From then on, each tenant
// is reconciled as soon as kcp has given it those schemas.
func (m *Manager) HoldReconciles(export string) (release func(context.Context) error) {
	releaseHold := m.holds.of(export).Acquire()
	return func(ctx context.Context) error {
		live, err := m.exports.GetLive(ctx, export)
		if err != nil {
			return err
		}
		for {
			current := m.exports.Current(export)
			if current != nil && current.UID == live.UID && current.Generation >= live.Generation {
				releaseHold()
				return nil
			}
			if !async.Sleep(ctx, exportPollPeriod) {
				return ctx.Err()
			}
		}
	}
}

// exportHolds has one Hold for each export, which all of its controllers share.
type exportHolds struct {
	mu       sync.Mutex
	byExport map[string]*async.Hold
}

func (h *exportHolds) of(export string) *async.Hold {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byExport == nil {
		h.byExport = map[string]*async.Hold{}
	}
	if h.byExport[export] == nil {
		h.byExport[export] = &async.Hold{}
	}
	return h.byExport[export]
}
