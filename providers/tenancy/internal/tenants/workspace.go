package tenants

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/owner"
)

// errNotPermitted is the answer from a parent that has not granted the rules, or that is gone.
var errNotPermitted = pendingError("NotPermitted", `The provider may not manage workspaces here. An admin of this workspace grants that with the rules that "bindery rbac --parent" prints.`)

func nameTaken(name string) error {
	return failedError("NameTaken", "A workspace named %q exists, and was not made for a Tenant. Delete it, or choose another name.", name)
}

// connect prepares the client of a parent.
func (s *managedWorkspace) connect(ctx context.Context, parent string) (err error) {
	if s.parent != nil {
		return nil
	}
	switch s.owner, err = s.Owners.Get(ctx, parent); {
	case errors.Is(err, owner.ErrServiceAccount):
		return pendingError("NotPermitted", `The provider cannot make workspaces: %v. Then grant the rules of "bindery rbac --parent" here.`, err)
	case apierrors.IsForbidden(err):
		return errNotPermitted
	case err != nil:
		return err
	}
	s.parent, err = s.owner.In(parent)
	return err
}

// getWorkspace returns nil if the parent has none of that name.
func (s *managedWorkspace) getWorkspace(ctx context.Context, parent, name string) (*tenancyv1alpha1.Workspace, error) {
	if err := s.connect(ctx, parent); err != nil {
		return nil, err
	}
	workspace := &tenancyv1alpha1.Workspace{}
	switch err := s.parent.Get(ctx, client.ObjectKey{Name: name}, workspace); {
	case apierrors.IsForbidden(err):
		return nil, errNotPermitted
	case apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err):
		return nil, failedError("NoWorkspaces", "This workspace cannot have children: it does not bind tenancy.kcp.io.")
	case err != nil:
		return nil, client.IgnoreNotFound(err)
	}
	return workspace, nil
}

// made reports whether a Workspace is the record's. Until its cluster ID is recorded, that rests on a nonce
// which nobody in the parent can have seen before Bindery sent the Workspace.
func (s *managedWorkspace) made(workspace *tenancyv1alpha1.Workspace) bool {
	if workspace == nil {
		return false
	}
	if cluster := s.record.Status.Cluster; cluster != "" {
		return workspace.Spec.Cluster == cluster
	}
	return workspace.Annotations[v1alpha1.NonceAnnotation] == s.record.Spec.Nonce
}

// ensureWorkspace returns the Tenant's Workspace once it is ready, and its cluster ID recorded.
func (p *reconciliation) ensureWorkspace(ctx context.Context, plan *v1alpha1.PlanSpec, errPlan error) (*tenancyv1alpha1.Workspace, error) {
	spec := p.record.Spec
	workspace, err := p.getWorkspace(ctx, spec.Parent, spec.Name)
	if err != nil {
		return nil, err
	}
	if !p.made(workspace) && (workspace != nil || p.record.Status.Cluster != "") {
		// The record's workspace is gone. The next pass starts anew.
		p.Object.Status = v1alpha1.TenantStatus{Conditions: p.Object.Status.Conditions}
		if err := p.forget(ctx); err != nil || workspace != nil {
			return nil, cmp.Or(err, nameTaken(spec.Name))
		}
		return nil, provisioningError("WorkspaceDeleted", "The workspace was deleted. A new one is being made.")
	}
	switch {
	case workspace == nil && errPlan != nil:
		return nil, errPlan
	case workspace == nil:
		return nil, cmp.Or(p.createWorkspace(ctx, plan), initializing)
	case workspace.DeletionTimestamp != nil:
		return nil, provisioningError("WorkspaceDeleted", "The workspace is being deleted. A new one is made once it is gone.")
	case workspace.Status.Phase != corev1alpha1.LogicalClusterPhaseReady && !p.record.Status.Provisioned:
		return nil, initializing
	case workspace.Status.Phase != corev1alpha1.LogicalClusterPhaseReady:
		return nil, failedError("WorkspaceNotReady", "The workspace is %.40s.", workspace.Status.Phase)
	}
	return workspace, p.pin(ctx, workspace)
}

var initializing = provisioningError("Initializing", "kcp is preparing the workspace.")

func (p *reconciliation) createWorkspace(ctx context.Context, plan *v1alpha1.PlanSpec) error {
	workspace := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: p.record.Spec.Name, Annotations: map[string]string{v1alpha1.NonceAnnotation: p.record.Spec.Nonce}}}
	// The parent's admin chooses its default type, and could have that bind exports with the owner's rights.
	kind := cmp.Or(plan.WorkspaceType, &v1alpha1.WorkspaceType{Path: "root", Name: "universal"})
	want := tenancyv1alpha1.WorkspaceTypeReference{Path: kind.Path, Name: tenancyv1alpha1.WorkspaceTypeName(kind.Name)}
	workspace.Spec.Type = new(want)
	err := p.parent.Create(ctx, workspace)
	if got := workspace.Spec.Type; err == nil && (got == nil || *got != want) {
		return cmp.Or(p.parent.Delete(ctx, workspace, client.Preconditions{UID: &workspace.UID}), failedError("WorkspaceTampered", "A webhook here changes the type of the Workspace. Remove it."))
	}
	if refused(err) {
		return failedError("WorkspaceRefused", `kcp refuses the workspace; check its name, the Plan's type, and the rules of "bindery rbac --parent": %v`, err)
	}
	return err
}

// pin records the cluster ID. The parent's admin can write that field of a Workspace, and could
// point it at another team's, so the workspace itself must say that it belongs to this one.
func (p *reconciliation) pin(ctx context.Context, workspace *tenancyv1alpha1.Workspace) error {
	if p.record.Status.Cluster != "" {
		return nil
	}
	notOurs := failedError("WorkspaceTampered", "The Workspace %q points at a workspace that is not its own. Delete it.", workspace.Name)
	if !logicalcluster.Name(workspace.Spec.Cluster).IsValid() {
		return notOurs
	}
	c, err := p.owner.In(workspace.Spec.Cluster)
	if err != nil {
		return err
	}
	inside := &corev1alpha1.LogicalCluster{}
	if err := retryWhileProvisioning(ctx, func() error {
		return p.locked(c.Get(ctx, client.ObjectKey{Name: corev1alpha1.LogicalClusterName}, inside), workspace)
	}); err != nil {
		return err
	}
	if by := inside.Spec.Owner; by == nil || by.UID != workspace.UID {
		return notOurs
	}
	return p.edit(ctx, func(r *v1alpha1.WorkspaceRecord) { r.Status.Cluster = workspace.Spec.Cluster })
}

// locked explains a refusal from inside a workspace. kcp makes its owner an admin a moment after it is ready.
func (p *reconciliation) locked(err error, workspace *tenancyv1alpha1.Workspace) error {
	switch {
	case !apierrors.IsForbidden(err):
		return err
	case !p.record.Status.Provisioned && time.Since(workspace.CreationTimestamp.Time) < 5*time.Minute:
		return initializing
	}
	return failedError("AccessLost", "The provider may not enter the workspace. Restore its ClusterRoleBinding workspace-admin.")
}

// open prepares the client of the recorded workspace. The URL in a Workspace is never used: the parent's admin can write that too.
func (s *managedWorkspace) open() (err error) {
	s.child, err = s.owner.In(s.record.Status.Cluster)
	return err
}

// enter lists the namespaces, which also shows that the owner still has its rights.
func (p *reconciliation) enter(ctx context.Context, workspace *tenancyv1alpha1.Workspace) error {
	if err := p.open(); err != nil {
		return err
	}
	return p.locked(p.child.List(ctx, &p.namespaces), workspace)
}
