package tenants

import (
	"context"
	"time"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// A request is about one Tenant. Its Object is that Tenant. Its field Tenant is the runtime's tenant: the parent.
type request = runtime.Request[*v1alpha1.Tenant]

// A reconciliation is the state of one reconcile of one Tenant.
type reconciliation struct {
	request
	*managedWorkspace

	// plan is the Tenant's Plan. If that is missing or not allowed, plan is nil and planErr says why.
	// A Tenant that has a workspace keeps its admins and its kubeconfig even then.
	plan    *v1alpha1.PlanSpec
	planErr error
	// namespaces are those in the Tenant's workspace.
	namespaces corev1.NamespaceList
	// uncountedKeys are those in the Plan's quotas that limit nothing.
	uncountedKeys []string
	// requeueAfter is when to reconcile again after a success.
	requeueAfter time.Duration
}

func (c *Controller) newReconciliation(req request) *reconciliation {
	return &reconciliation{request: req, managedWorkspace: &managedWorkspace{Controller: c}}
}

func (c *Controller) reconcileTenant(ctx context.Context, req request) (reconcile.Result, error) {
	r := c.newReconciliation(req)
	r.requeueAfter = c.nextRepair()
	return r.setStatus(r.run(ctx))
}

func (r *reconciliation) run(ctx context.Context) error {
	tenant := r.Object
	if len(validation.IsDNS1123Label(tenant.Name)) > 0 {
		return failedError(reasonInvalidName, "%q is not a valid name for a workspace. "+
			"Create a Tenant whose name has up to 63 lower-case letters, digits and dashes.", tenant.Name)
	}

	r.plan, r.planErr = r.getPlan(ctx)
	if err := r.ensureRecord(ctx); err != nil {
		return err
	}
	if err := r.recordRevocation(ctx); err != nil {
		return err
	}

	workspace, err := r.ensureWorkspace(ctx)
	if err != nil {
		r.tryToRevoke(ctx)
		return err
	}
	tenant.Status.Path = r.path()
	tenant.Status.Cluster = r.record.Status.Cluster

	if err := r.listNamespaces(ctx, workspace); err != nil {
		r.tryToRevoke(ctx)
		return err
	}
	return r.ensureContents(ctx, workspace)
}

// ensureContents sets up or repairs everything inside the workspace, and then the kubeconfig.
// Each part is attempted even if an earlier one has failed. The first failure is the one that is reported.
func (r *reconciliation) ensureContents(ctx context.Context, workspace *tenancyv1alpha1.Workspace) error {
	// The ServiceAccount comes first, so that nothing can delay a revocation.
	account, accountErr := r.ensureServiceAccount(ctx)
	adminsErr := r.ensureAdmins(ctx)
	planErr := r.applyPlan(ctx, workspace)
	err := firstError(accountErr, adminsErr, planErr)

	// A team gets its first kubeconfig only with a complete workspace. Later ones do not wait for repairs.
	before := r.record.DeepCopy()
	if accountErr == nil && (err == nil || r.provisioned()) {
		kubeconfigErr := r.ensureKubeconfig(ctx, account)
		err = firstError(err, kubeconfigErr)
	}
	if err == nil {
		r.record.Status.Provisioned = true
	}

	if saveErr := r.saveRecord(ctx, before); saveErr != nil {
		return saveErr
	}
	return err
}

// applyPlan sets up the namespaces, quotas and APIBindings that the Plan lists.
func (r *reconciliation) applyPlan(ctx context.Context, workspace *tenancyv1alpha1.Workspace) error {
	if r.planErr != nil {
		return r.planErr
	}

	namespacesErr := r.ensureNamespacesAndQuotas(ctx)
	keptBindings, bindingsErr := r.ensureBindings(ctx)
	if len(r.uncountedKeys) > 0 {
		r.reportUncountedKeys(ctx)
	} else if bindingsErr == nil {
		r.setFollowsPlanCondition(r.plan, workspace, keptBindings)
	}
	return firstError(namespacesErr, bindingsErr)
}
