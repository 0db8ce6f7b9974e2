package tenant

import (
	"strings"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
)

// nameSeparator is the one that multicluster-runtime puts between a provider's name and a cluster's.
const nameSeparator = "#"

// An Identity says who a tenant is. A workspace that binds two exports is two tenants.
type Identity struct {
	// Name is "<export>#<cluster>", which is the tenant's name in multicluster-runtime.
	Name    multicluster.ClusterName
	Export  string
	Cluster logicalcluster.Name
	// Path is the workspace path, such as root:acme. If PathKnown is false, it holds the cluster ID.
	Path      logicalcluster.Path
	PathKnown bool
}

// NameOf returns the Name of the tenant that a cluster is of an export.
func NameOf(export string, cluster logicalcluster.Name) multicluster.ClusterName {
	return multicluster.ClusterName(export + nameSeparator + cluster.String())
}

// SplitName is the inverse of NameOf.
func SplitName(name multicluster.ClusterName) (export string, cluster logicalcluster.Name) {
	export, clusterID, _ := strings.Cut(name.String(), nameSeparator)
	return export, logicalcluster.Name(clusterID)
}

// A Filter selects tenants. The zero value selects all.
type Filter struct {
	// Paths, if set, selects tenants by their workspace path.
	Paths func(path string) bool
	// Clusters decides for the clusters in it, whatever their paths.
	Clusters map[logicalcluster.Name]bool
}

// MatchesFilter reports whether filter selects the tenant. Paths never selects a tenant whose path is
// unknown, because it might be one that the filter is meant to exclude.
func (id *Identity) MatchesFilter(filter Filter) bool {
	if selected, isListed := filter.Clusters[id.Cluster]; isListed {
		return selected
	}
	if filter.Paths == nil {
		return true
	}
	return id.PathKnown && filter.Paths(id.Path.String())
}

// Logger returns a logger that names the tenant on every line.
func (id *Identity) Logger(log logr.Logger) logr.Logger {
	return log.WithValues("export", id.Export, "workspace", id.Path.String(), "cluster", id.Cluster.String())
}

// RequestLogger returns a logger that names a request's tenant and object on every line. t is nil if the
// tenant has been disengaged.
func RequestLogger(log logr.Logger, t *Tenant, req mcreconcile.Request) logr.Logger {
	export, cluster := SplitName(req.ClusterName)
	path := cluster.Path()
	if t != nil {
		path = t.Path
	}
	return log.WithValues(
		"export", export,
		"workspace", path.String(),
		"cluster", cluster.String(),
		"namespace", req.Namespace,
		"name", req.Name)
}
