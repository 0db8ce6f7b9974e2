package survey

import (
	"context"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// concurrentPathLookups is the number of LogicalClusters that ResolvePaths reads at once.
const concurrentPathLookups = 16

var logicalClusters = corev1alpha1.SchemeGroupVersion.WithResource("logicalclusters")

// ResolvePaths looks up the path of each tenant whose binding carries none, which happens before kcp v0.32.
// It tries the same sources as a manager: a claim on LogicalClusters, and then a direct read of each
// tenant's LogicalCluster. A path that neither source gives stays empty.
func (e *Export) ResolvePaths(ctx context.Context) {
	if len(e.TenantsWhere(hasNoPath)) == 0 {
		return
	}
	e.resolvePathsThroughClaim(ctx)
	e.resolvePathsDirectly(ctx)
}

func hasNoPath(t *Tenant) bool { return t.Path.Empty() }

func (e *Export) resolvePathsThroughClaim(ctx context.Context) {
	// The list fails if the export does not claim LogicalClusters.
	_ = e.EachObject(ctx, logicalClusters, func(obj Object) {
		if hasNoPath(obj.Tenant) {
			obj.Tenant.Path = kcpapi.PathOf(&obj)
		}
	})
}

func (e *Export) resolvePathsDirectly(ctx context.Context) {
	server, err := e.workspace.ServerClient()
	if err != nil {
		return
	}

	var group errgroup.Group
	group.SetLimit(concurrentPathLookups)
	for _, tenant := range e.TenantsWhere(hasNoPath) {
		group.Go(func() error {
			path, err := readPath(ctx, server, tenant.Cluster)
			tenant.Path = path
			return err
		})
	}
	_ = group.Wait() // A provider usually has no access to its tenants' workspaces.
}

// CheckPaths asks kcp where each known path leads, and returns the tenants grouped by the answer.
func (e *Export) CheckPaths(ctx context.Context) (map[kcpapi.PathTrust][]*Tenant, error) {
	server, err := e.workspace.ServerClient()
	if err != nil {
		return nil, err
	}

	tenants := slices.DeleteFunc(e.Tenants(), hasNoPath)
	trusts := make([]kcpapi.PathTrust, len(tenants))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentPathLookups)
	for i, tenant := range tenants {
		group.Go(func() (err error) {
			trusts[i], err = kcpclient.CheckPath(ctx, server, tenant.Path, tenant.Cluster)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	byTrust := map[kcpapi.PathTrust][]*Tenant{}
	for i, tenant := range tenants {
		byTrust[trusts[i]] = append(byTrust[trusts[i]], tenant)
	}
	return byTrust, nil
}

// PathOf reads the path of one workspace from its LogicalCluster. A provider's credentials usually may not.
func (w *Workspace) PathOf(ctx context.Context, cluster logicalcluster.Name) (logicalcluster.Path, error) {
	server, err := w.ServerClient()
	if err != nil {
		return logicalcluster.None, err
	}
	return readPath(ctx, server, cluster)
}

func readPath(ctx context.Context, server rest.Interface, cluster logicalcluster.Name) (logicalcluster.Path, error) {
	request := server.Get().AbsPath(kcpapi.ResourcePath(cluster.Path(), logicalClusters, ""), corev1alpha1.LogicalClusterName)
	var found metav1.PartialObjectMetadata
	if err := ReadJSON(ctx, request, &found); err != nil {
		return logicalcluster.None, err
	}
	return kcpapi.PathOf(&found), nil
}

// ServerClient returns a client for paths in any workspace.
func (w *Workspace) ServerClient() (rest.Interface, error) {
	baseURL, _, _ := kcpapi.SplitServerURL(w.Config.Host) // Open has checked the address.
	return newRESTClient(w.Config, baseURL)
}
