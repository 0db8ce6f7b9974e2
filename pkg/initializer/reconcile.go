package initializer

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// ownLogicalCluster is the key of the object that describes a workspace from within.
var ownLogicalCluster = client.ObjectKey{Name: corev1alpha1.LogicalClusterName}

// reconcile calls the stage's function for a workspace, and then lets the workspace go on.
func (r *runner) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	e := r.endpoint(req.url)
	if e == nil {
		return reconcile.Result{}, nil
	}
	waiting, err := e.provider.Get(ctx, multicluster.ClusterName(req.cluster))
	if errors.Is(err, multicluster.ErrClusterNotFound) {
		return reconcile.Result{}, nil // It no longer waits, or the endpoint's next provider will enqueue it again.
	}
	if err != nil {
		return reconcile.Result{}, err
	}

	var current corev1alpha1.LogicalCluster
	if err := waiting.GetClient().Get(ctx, ownLogicalCluster, &current); err != nil {
		return reconcile.Result{}, err
	}
	if isWaiting := r.removeFrom(current.DeepCopy(), req.url); !isWaiting {
		return reconcile.Result{}, nil
	}

	workspace := Workspace{Path: kcpapi.PathOf(&current), Cluster: req.cluster, Config: waiting.GetConfig()}
	if workspace.Client, err = r.clientFor(waiting); err != nil {
		return reconcile.Result{}, err
	}
	log := logr.FromContextOrDiscard(ctx).WithValues("workspace", workspace.Path.String())
	if err := r.function(logr.NewContext(ctx, log), workspace); err != nil {
		return reconcile.Result{}, fmt.Errorf("workspace %s: %w", workspace.Path, err)
	}
	if err := r.removeFromWorkspace(ctx, waiting.GetClient(), req.url); err != nil {
		return reconcile.Result{}, fmt.Errorf("removing the %s of workspace %s: %w", r.noun, workspace.Path, err)
	}
	log.Info("Removed the workspace's " + r.noun)
	return reconcile.Result{}, nil
}

func (r *runner) clientFor(waiting cluster.Cluster) (client.Client, error) {
	if !r.isTermination {
		return waiting.GetClient(), nil
	}
	// Discovery in a terminating workspace shows nothing but the LogicalCluster.
	return client.New(waiting.GetConfig(), client.Options{
		HTTPClient: waiting.GetHTTPClient(),
		Scheme:     waiting.GetScheme(),
		Mapper:     r.manager.ProviderClient().RESTMapper(),
	})
}

// removeFromWorkspace removes the initializer or terminator. Those of other types are removed from the same list at the same time.
func (r *runner) removeFromWorkspace(ctx context.Context, c client.Client, url string) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var current corev1alpha1.LogicalCluster
		if err := c.Get(ctx, ownLogicalCluster, &current); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(current.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if !r.removeFrom(&current, url) {
			return nil
		}
		return c.Status().Patch(ctx, &current, patch)
	})
}
