package tenant

import "github.com/bindery-kcp/bindery/internal/steering"

// IsPaused reports whether an operator has paused the tenant or its export.
func (t *Tenant) IsPaused() bool { return t.paused.Load() }

// SetPauses replaces the pauses of an export. Call it only when they have changed, since it looks at every tenant.
func (t *Table) SetPauses(export string, pauses steering.Pauses) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pauses == nil {
		t.pauses = map[string]steering.Pauses{}
	}
	t.pauses[export] = pauses
	if pauses.IsEmpty() {
		delete(t.pauses, export)
	}

	for _, tenant := range t.byName {
		isPaused := pauses.Covers(tenant.Cluster)
		if tenant.Export == export && tenant.paused.Swap(isPaused) != isPaused {
			t.broadcast(Event{Type: PauseChanged, Tenant: tenant})
		}
	}
}

// RequestRetry sends a RetryRequested event for each tenant of an export that the request covers.
func (t *Table) RequestRetry(export string, retry steering.Retry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tenant := range t.byName {
		if tenant.Export == export && (retry.Cluster == "" || retry.Cluster == tenant.Cluster) {
			t.broadcast(Event{Type: RetryRequested, Tenant: tenant, Retry: &retry})
		}
	}
}
