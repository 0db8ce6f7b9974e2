package runnable

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// This file tells Left whether a tenant was seen unbinding, or is merely missing. Each replica remembers what it
// has seen. The one that served the tenant also writes that into the record, because the replica that calls Left
// may not watch the tenant's shard.

// storedUnbindingLifetime is how long UnboundAt in a stored record is believed. An older one may have come back
// with a restore, from before the tenant bound again.
const storedUnbindingLifetime = 10 * time.Minute

type unbinding struct {
	at time.Time
	// fence is that of the tenant.
	fence *election.Fence
}

// noteUnbinding remembers a tenant if it has been disengaged because its last binding was deleted.
func (r *hookRunner) noteUnbinding(t *tenant.Tenant) {
	if !r.TracksUnbinding || !t.SeenUnbinding() {
		return
	}
	// A tenant without a record is not remembered, because only the record's deletion makes the runner forget it.
	// Until the records have been listed, any tenant may have one.
	mayHaveRecord := !r.records.HasListed() || IsRecorded(r.records, r.Name, r.Export, t.Cluster)
	if !mayHaveRecord {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unbound[t.Cluster] = unbinding{at: time.Now(), fence: t.Fence}
}

func (r *hookRunner) forgetUnbinding(cluster logicalcluster.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.unbound, cluster)
}

func (r *hookRunner) seenUnbinding(cluster logicalcluster.Name) (unbinding, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, ok := r.unbound[cluster]
	return seen, ok
}

// storeUnbinding writes into a tenant's record that it has unbound, if this replica served it and saw that.
// A failure is only logged. At worst, what the tenant leaves behind is then held instead of deleted.
func (r *hookRunner) storeUnbinding(ctx context.Context, cluster logicalcluster.Name) {
	seen, ok := r.seenUnbinding(cluster)
	if !ok {
		return
	}
	key := TenantRecord{Hook: r.Name, Cluster: cluster}
	key.Export = r.Export
	cached := r.records.Get(r.records.KeyOf(key.configMap(r.Namespace)))
	record, ok := recordOf(cached)
	if !ok || !record.UnboundAt.IsZero() {
		return
	}

	record.UnboundAt = seen.at
	updated := record.configMap(r.Namespace)
	updated.ResourceVersion = cached.GetResourceVersion()
	seen.fence.RunIfOpen(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, r.Timeout)
		defer cancel()
		if err := tenantclient.NewLive(r.Provider).Update(ctx, updated); err != nil {
			logr.FromContextOrDiscard(ctx).V(1).Info("Cannot record that the tenant has unbound", "err", err.Error())
		}
	})
}

// unboundAt returns when the tenant of a record was seen unbinding, or the zero time.
func (r *hookRunner) unboundAt(record TenantRecord) time.Time {
	if seen, ok := r.seenUnbinding(record.Cluster); ok {
		return seen.at
	}
	if time.Since(record.UnboundAt) < storedUnbindingLifetime {
		return record.UnboundAt
	}
	return time.Time{}
}
