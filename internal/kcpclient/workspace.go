package kcpclient

import (
	"context"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
)

// EnsureWorkspace creates a child of parent's workspace unless it exists, waits until it is Ready, and
// returns its logical cluster.
func EnsureWorkspace(ctx context.Context, parent client.Client, name string) (logicalcluster.Name, error) {
	workspace := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err := parent.Create(ctx, workspace); client.IgnoreAlreadyExists(err) != nil {
		return "", fmt.Errorf("creating workspace %q: %w", name, apierror.Explain(err))
	}

	err := Poll(ctx, func(ctx context.Context) error {
		if err := parent.Get(ctx, client.ObjectKey{Name: name}, workspace); err != nil {
			return err
		}
		if workspace.Status.Phase != corev1alpha1.LogicalClusterPhaseReady {
			return fmt.Errorf("workspace %q is %s, not Ready", name, workspace.Status.Phase)
		}
		return nil
	})
	return logicalcluster.Name(workspace.Spec.Cluster), err
}
