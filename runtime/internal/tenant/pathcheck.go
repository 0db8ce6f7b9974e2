package tenant

import (
	"context"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// pathTrust returns what is known about the tenant's path.
func (t *Tenant) pathTrust() kcpapi.PathTrust { return kcpapi.PathTrust(t.trust.Load()) }

// IsPathChecked reports whether a filter can decide on the tenant's path.
func (t *Tenant) IsPathChecked() bool {
	return t.resolver == nil || t.pathTrust() != kcpapi.PathUnchecked
}

// RequestPathCheck has the tenant's path checked in the background. A PathChecked event follows. If the path is
// refuted, the tenant is disengaged instead, and engaged again under its cluster ID.
func (t *Tenant) RequestPathCheck() {
	if !t.IsPathChecked() {
		t.resolver.enqueue(t.Cluster)
	}
}

// CheckPath checks the tenant's path now, unless that has been done. It returns nil unless the path is refuted or
// the check has to be repeated.
func (t *Tenant) CheckPath(ctx context.Context) error {
	if !t.IsPathChecked() {
		if err := t.resolver.check(ctx, t.Cluster); err != nil {
			return fmt.Errorf("checking the path %s: %w", t.Path, apierror.Explain(err))
		}
	}
	return t.Err()
}

// check asks kcp where a workspace's path leads, and places the workspace accordingly.
func (r *pathResolver) check(ctx context.Context, cluster logicalcluster.Name) error {
	before, ok := r.watcher.copyOfEntry(cluster)
	if !ok {
		return nil
	}
	path, trust, err := r.bestPath(ctx, cluster, before)
	if err != nil {
		return err
	}

	state := r.watcher.editEntry(cluster, func(e *entry) {
		// The workspace may have unbound meanwhile, and bound again under another path.
		if e.path != before.path {
			return
		}
		e.resolverIsDone = true
		// A tenant that is being served is not held back again because a permission has been withdrawn.
		if e.trust != kcpapi.PathConfirmed || trust == kcpapi.PathConfirmed {
			e.path = path
			e.trust = trust
		}
	})
	if state != before.state {
		r.warnOfLostPath(cluster, path, trust, state)
	}
	return nil
}

// bestPath returns the path that a workspace shows now if that is confirmed, and otherwise the one that it showed first.
func (r *pathResolver) bestPath(
	ctx context.Context, cluster logicalcluster.Name, e entry,
) (logicalcluster.Path, kcpapi.PathTrust, error) {
	server := r.watcher.Server.REST
	if e.showsOtherPath() {
		shown := logicalcluster.NewPath(e.annotatedPath())
		trust, err := kcpclient.CheckPath(ctx, server, shown, cluster)
		if err == nil && trust == kcpapi.PathConfirmed {
			return shown, trust, nil
		}
		if e.state == stateEngaged {
			r.warn("A tenant shows a new path that is not confirmed, so it keeps its first one", cluster,
				"workspace", e.path.String(), "shown", fmt.Sprintf("%.200s", shown))
		}
	}

	isSettled := e.trust == kcpapi.PathConfirmed || (e.trust != kcpapi.PathUnchecked && e.state == stateEngaged)
	if isSettled {
		return e.path, e.trust, nil
	}
	trust, err := kcpclient.CheckPath(ctx, server, e.path, cluster)
	if trust == kcpapi.PathUnconfirmed && e.trust == kcpapi.PathRefuted {
		trust = kcpapi.PathRefuted // Only a confirmation outweighs that.
	}
	return e.path, trust, err
}

func (r *pathResolver) warnOfLostPath(cluster logicalcluster.Name, path logicalcluster.Path, trust kcpapi.PathTrust, state entryState) {
	shown := fmt.Sprintf("%.200s", path)
	switch {
	case state == statePathUnconfirmed && trust == kcpapi.PathRefuted:
		r.warn("A tenant is held back, because it shows a path that does not lead to it", cluster, "shown", shown,
			"remedy", "correct the annotation kcp.io/path on its LogicalCluster and its APIBindings")
	case state == statePathUnconfirmed:
		r.warn("A tenant is held back, because its path is not confirmed", cluster, "shown", shown,
			"remedy", `grant the rules of "bindery rbac --confirm-paths" in its parent workspace`)
	case state == statePathUnknown && trust == kcpapi.PathRefuted:
		r.warn("A tenant shows a path that does not lead to it, so it is known only by its cluster ID, and no pattern of paths selects it", cluster, "shown", shown)
	case state == statePathUnknown:
		r.warn("A tenant shows the path of another tenant, so it is known only by its cluster ID, and no pattern of paths selects it", cluster, "shown", shown)
	}
}
