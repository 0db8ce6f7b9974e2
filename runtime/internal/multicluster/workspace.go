package multicluster

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// Operators that were written for kcp's own provider look a workspace up by its path or its bare cluster ID.
// This file resolves those names, and "<export>#<path>".

// clusterID matches the IDs that kcp gives its logical clusters.
var clusterID = regexp.MustCompile(`^(root|[a-z0-9]{15,16})$`)

var errNoTenant = errors.New("no tenant that is served has that path or cluster ID")

func namesWorkspace(name multicluster.ClusterName) bool {
	return strings.Contains(name.String(), ":") || clusterID.MatchString(name.String())
}

func isReconcile(ctx context.Context) bool { return crcontroller.ReconcileIDFromContext(ctx) != "" }

// getByWorkspace returns the one tenant that a name can mean. In a reconcile, its error does not wrap
// ErrClusterNotFound, which multicluster-runtime would take for a success.
func (c *Coordinator) getByWorkspace(ctx context.Context, name multicluster.ClusterName) (cluster.Cluster, error) {
	t, err := c.findTenant(ctx, name)
	if errors.Is(err, errNoTenant) && !isReconcile(ctx) {
		err = multicluster.ErrClusterNotFound
	}
	if err != nil {
		return nil, fmt.Errorf("the workspace %q: %w", name, err)
	}
	return tenantclient.Cluster(t), nil
}

func (c *Coordinator) findTenant(ctx context.Context, name multicluster.ClusterName) (*tenant.Tenant, error) {
	export, workspace := tenant.SplitName(name)
	if workspace == "" {
		export, workspace = "", logicalcluster.Name(name)
	}
	candidates := slices.DeleteFunc(c.Table.GetInAllExports(workspace.Path()), func(t *tenant.Tenant) bool {
		return !t.MatchesFilter(c.Filter) || (export != "" && t.Export != export)
	})
	if len(candidates) == 0 {
		return nil, errNoTenant
	}
	if len(candidates) > 1 {
		return nil, fmt.Errorf("it binds several exports; name one, as in %q", tenant.NameOf(candidates[0].Export, workspace))
	}

	found := candidates[0]
	if workspace == found.Cluster {
		return found, nil
	}
	err := found.CheckPath(ctx)
	if errors.Is(err, multicluster.ErrClusterNotFound) {
		return nil, errNoTenant
	}
	return found, err
}
