package tenant

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

const lookupTimeout = 10 * time.Second

var (
	logicalClusters = corev1alpha1.Resource("logicalclusters")

	// errPathUnavailable means that the server works, but does not let these credentials see the path.
	errPathUnavailable = errors.New("the workspace's path is not available")
)

// lookUpPath reads a workspace's path from its LogicalCluster: through the export's claim if the tenant
// accepts that, and otherwise directly, which needs access to the workspace.
func (r *pathResolver) lookUpPath(ctx context.Context, cluster logicalcluster.Name, claimAccepted bool) (logicalcluster.Path, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if !claimAccepted {
		return r.pathFromServer(ctx, cluster)
	}

	path, claimErr := r.pathFromClaim(ctx, cluster)
	if claimErr == nil {
		return path, nil
	}
	path, err := r.pathFromServer(ctx, cluster)
	if errors.Is(err, errPathUnavailable) {
		// The claim is then the only source, so its error decides whether to retry.
		return path, claimErr
	}
	return path, err
}

func (r *pathResolver) pathFromClaim(ctx context.Context, cluster logicalcluster.Name) (logicalcluster.Path, error) {
	informer, err := r.watcher.Endpoint.Informers.GetOrStart(cache.Kind{
		GroupVersionKind: corev1alpha1.SchemeGroupVersion.WithKind("LogicalCluster"),
		Form:             cache.Metadata,
		AllTenants:       true,
	})
	if err != nil {
		return logicalcluster.None, err
	}
	if err := informer.WaitUntilReadable(ctx); err != nil {
		return logicalcluster.None, unavailableIfDenied(err)
	}
	obj := informer.Get(cache.Key{Cluster: cluster, ObjectKey: client.ObjectKey{Name: corev1alpha1.LogicalClusterName}})
	if obj == nil {
		return logicalcluster.None, errPathUnavailable
	}
	return annotatedPathOf(obj)
}

func (r *pathResolver) pathFromServer(ctx context.Context, cluster logicalcluster.Name) (logicalcluster.Path, error) {
	resource := logicalClusters.WithVersion(corev1alpha1.SchemeGroupVersion.Version)
	collection := kcpapi.ResourcePath(cluster.Path(), resource, "")
	data, err := r.watcher.Server.REST.Get().AbsPath(collection, corev1alpha1.LogicalClusterName).DoRaw(ctx)
	if err != nil {
		return logicalcluster.None, unavailableIfDenied(err)
	}
	var obj metav1.PartialObjectMetadata
	if err := json.Unmarshal(data, &obj); err != nil {
		return logicalcluster.None, err
	}
	return annotatedPathOf(&obj)
}

func annotatedPathOf(logicalCluster metav1.Object) (logicalcluster.Path, error) {
	path := kcpapi.PathOf(logicalCluster)
	if path.Empty() {
		return logicalcluster.None, errPathUnavailable
	}
	return path, nil
}

func unavailableIfDenied(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		return errPathUnavailable
	}
	return err
}
