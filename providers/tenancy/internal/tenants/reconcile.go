package tenants

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*v1alpha1.Tenant]

// A pass is one reconcile of one Tenant.
type reconciliation struct {
	request
	*managedWorkspace
	namespaces corev1.NamespaceList
	// next is when to look again if all is well.
	next time.Duration
}

func (s *Controller) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	p := &reconciliation{request: req, managedWorkspace: &managedWorkspace{Controller: s}, next: s.nextRepair()}
	return p.setStatus(p.run(ctx))
}

func (p *reconciliation) run(ctx context.Context) error {
	t := p.Object
	if len(validation.IsDNS1123Label(t.Name)) > 0 {
		return failedError(invalidName, "%q cannot name a workspace. Make a Tenant whose name has up to 63 lower-case letters, digits and dashes.", t.Name)
	}
	plan, errPlan := p.plan(ctx)
	if err := p.load(ctx, p.Tenant.Cluster.String(), t.Name); err != nil {
		return err
	}
	if !p.attached() {
		t.Status = v1alpha1.TenantStatus{Conditions: t.Status.Conditions}
		if err := p.attach(ctx, plan, errPlan); err != nil {
			p.record = nil // What it says is of another Tenant.
			return err
		}
	}
	if err := p.noteRevocation(ctx); err != nil {
		return err
	}
	workspace, err := p.ensureWorkspace(ctx, plan, errPlan)
	if err != nil {
		// A revocation waits neither for the parent nor for the Workspace. The first failure is the one to report.
		if p.record != nil && p.owner != nil && p.record.Status.Cluster != "" && p.open() == nil {
			_, _ = p.revokeAllExcept(ctx, p.record.Status.Credentials.Account)
		}
		return err
	}
	t.Status.Path, t.Status.Cluster = p.path(), p.record.Status.Cluster
	if err := p.enter(ctx, workspace); err != nil {
		return err
	}
	// Each part is done even if another fails. Above all, a revocation waits for nothing.
	var kept []string
	account, errAccount := p.ensureAccount(ctx)
	errs := []error{errAccount, p.ensureAdmins(ctx), errPlan}
	if errPlan == nil {
		var errBindings error
		errs = append(errs, p.ensureNamespaces(ctx, plan))
		kept, errBindings = p.ensureBindings(ctx, plan)
		if errs = append(errs, errBindings); errBindings == nil {
			p.reportLeftovers(plan, workspace, kept)
		}
	}
	before := p.record.DeepCopy()
	// A team gets its first kubeconfig with a complete workspace.
	if errAccount == nil && (p.record.Status.Provisioned || cmp.Or(errs...) == nil) {
		errs = append(errs, p.ensureKubeconfig(ctx, account))
	}
	if err = cmp.Or(errs...); err == nil {
		p.record.Status.Provisioned = true
	}
	return cmp.Or(p.storeIfChanged(ctx, before), err)
}

func (p *reconciliation) attached() bool {
	return p.record != nil && p.record.Status.State == v1alpha1.RecordAttached && p.record.Status.Tenant == string(p.Object.UID)
}

// plan returns the Tenant's Plan, if its parent may use that.
func (p *reconciliation) plan(ctx context.Context) (*v1alpha1.PlanSpec, error) {
	plan, name := &v1alpha1.Plan{}, p.Object.Spec.Plan
	if err := p.cached.Get(ctx, client.ObjectKey{Name: name}, plan); apierrors.IsNotFound(err) {
		return nil, failedError("PlanNotFound", "There is no Plan %q. Ask the provider which there are.", name)
	} else if err != nil {
		return nil, err
	}
	home, err := p.Home(ctx)
	if err != nil {
		return nil, err
	}
	if allowed, err := allows(plan.Spec.Parents, home, p.Tenant.Path); err != nil {
		return nil, err
	} else if !allowed {
		return nil, failedError("PlanNotAllowed", "The Plan %q may not be used in %s. Its provider can add that to the Plan's parents.", name, p.Tenant.Path)
	}
	return &plan.Spec, nil
}

// allows adds the default to patterns that only exclude, which would otherwise let everybody else in.
func allows(patterns []string, home, parent logicalcluster.Path) (bool, error) {
	if !slices.ContainsFunc(patterns, func(pattern string) bool { return !strings.HasPrefix(pattern, "!") }) {
		top, hasParent := home.Parent()
		if !hasParent {
			top = home
		}
		patterns = append([]string{top.String(), top.String() + ":**"}, patterns...)
	}
	matches, err := provider.WorkspaceFilter(patterns)
	return err == nil && matches(parent.String()), err
}

// noteRevocation records a new spec.revoke.
func (p *reconciliation) noteRevocation(ctx context.Context) error {
	before, spec, status := p.record.DeepCopy(), p.Object.Spec, &p.record.Status
	// Taking the field out is no request.
	if spec.Revoke != "" && spec.Revoke != status.Credentials.Revoke {
		status.Credentials = newCredentials(spec.Revoke)
	}
	return p.storeIfChanged(ctx, before)
}

func (p *reconciliation) reportLeftovers(plan *v1alpha1.PlanSpec, workspace *tenancyv1alpha1.Workspace, kept []string) {
	const followsPlan = "FollowsPlan"
	switch have, want := workspace.Spec.Type, plan.WorkspaceType; {
	case len(kept) > 0:
		p.setCondition(followsPlan, false, "BindingsKept", fmt.Sprintf("The Plan no longer has %s. A binding holds data, so it stays until somebody deletes it.", strings.Join(kept, ", ")))
	case have != nil && want != nil && string(have.Name) != want.Name:
		p.setCondition(followsPlan, false, "TypeKept", fmt.Sprintf("The workspace has the type %s, which cannot be changed to the Plan's %s.", have.Name, want.Name))
	default:
		p.setCondition(followsPlan, true, "FollowsPlan", "Nothing is left of an earlier Plan.")
	}
}
