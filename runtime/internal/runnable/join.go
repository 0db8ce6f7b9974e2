package runnable

import (
	"context"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// join records a tenant and calls Joined, unless that has been done since the tenant was engaged.
func (r *hookRunner) join(ctx context.Context, t *tenant.Tenant) error {
	if r.hasJoined(t) || !t.MatchesFilter(r.Filter) {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(t.Lifetime.Context(), cancel)
	defer stop()

	if r.Left != nil {
		if err := r.ensureRecord(ctx, t); err != nil {
			return fmt.Errorf("recording the tenant in the provider workspace: %w", err)
		}
	}
	// The tenant is marked before the call. If an event clears the mark meanwhile, Joined then runs again.
	r.setJoined(t)
	var err error
	if r.Joined != nil {
		err = async.CatchPanic(func() error { return r.Joined(ctx, t) })
	}
	if err != nil || t.Lifetime.Ended() {
		r.clearJoined(t.Cluster)
	}
	return err
}

// ensureRecord creates or updates the tenant's record.
func (r *hookRunner) ensureRecord(ctx context.Context, t *tenant.Tenant) error {
	if err := r.records.WaitUntilReadable(ctx); err != nil {
		return err
	}
	record := TenantRecord{Hook: r.Name, Address: t.Endpoint.Address, Cluster: t.Cluster, Path: t.Path}
	desired := record.configMap(r.Namespace)
	c := tenantclient.NewLive(r.Provider)

	cached := r.records.Get(r.records.KeyOf(desired))
	if cached == nil {
		err := c.Create(ctx, desired)
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
	} else if current, _ := recordOf(cached); current == record.stored() {
		return nil
	}
	return c.Update(ctx, desired)
}

func (r *hookRunner) hasJoined(t *tenant.Tenant) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.joined[t.Cluster] == t
}

func (r *hookRunner) setJoined(t *tenant.Tenant) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joined[t.Cluster] = t
}

func (r *hookRunner) clearJoined(cluster logicalcluster.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.joined, cluster)
}
