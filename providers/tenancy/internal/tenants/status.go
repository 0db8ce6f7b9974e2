package tenants

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	conditionProvisioned = "Provisioned"
	conditionFollowsPlan = "FollowsPlan"

	// retryPeriod is the longest delay before a Tenant that is not Ready is tried again. It has to be polled,
	// because no watch reports a new RBAC rule, a new export or a name that has become free.
	retryPeriod = 10 * time.Second
)

// setStatus sets the Tenant's phase and its Provisioned condition from the result of a reconcile.
// It returns the outcome from which the runtime sets the Ready condition.
func (r *reconciliation) setStatus(err error) (reconcile.Result, error) {
	r.Object.Status.Phase = r.phase(err)
	r.setProvisionedCondition(err)
	if err == nil {
		return reconcile.Result{RequeueAfter: r.requeueAfter}, nil
	}

	notReady, ok := errors.AsType[notReadyError](err)
	if !ok {
		return reconcile.Result{}, err
	}
	return reconcile.Result{}, r.outcome(notReady)
}

// provisioned reports whether the workspace has ever been complete.
func (r *reconciliation) provisioned() bool {
	return r.record != nil && r.record.Status.Provisioned
}

func (r *reconciliation) phase(err error) v1alpha1.Phase {
	notReady, isKnown := errors.AsType[notReadyError](err)
	_, isWaiting := errors.AsType[runtime.WaitingError](err)
	switch {
	case r.Object.DeletionTimestamp != nil:
		return v1alpha1.PhaseTerminating
	case err == nil:
		return v1alpha1.PhaseReady
	case isProvisioning(err):
		return v1alpha1.PhaseProvisioning
	case r.provisioned():
		return v1alpha1.PhaseFailed // A workspace that has worked does not go back to Pending.
	case isKnown:
		return notReady.phase
	case r.record == nil || isWaiting:
		return v1alpha1.PhasePending
	default:
		return v1alpha1.PhaseProvisioning
	}
}

// outcome converts a known cause into the runtime's error that gives it the right retry and log level.
func (r *reconciliation) outcome(e notReadyError) error {
	retryAfter := min(retryPeriod, r.RepairPeriod)
	switch {
	case e.phase == v1alpha1.PhaseProvisioning:
		return runtime.WaitingError{Reason: e.reason, Message: e.message, After: provisioningDelay(r.Object)}
	case e.reason == reasonInvalidName:
		return runtime.StalledError{Reason: e.reason, Message: e.message}
	case e.phase == v1alpha1.PhasePending:
		return runtime.WaitingError{Reason: e.reason, Message: e.message, After: retryAfter}
	default:
		return runtime.RetryError{Reason: e.reason, Message: e.message, After: retryAfter}
	}
}

// provisioningDelay returns when to check on kcp again: soon at first, and less often if kcp never finishes.
func provisioningDelay(t *v1alpha1.Tenant) time.Duration {
	start := t.CreationTimestamp.Time
	if t.DeletionTimestamp != nil {
		start = t.DeletionTimestamp.Time
	}
	return min(250*time.Millisecond+time.Since(start)/10, retryPeriod)
}

func (r *reconciliation) setProvisionedCondition(err error) {
	if r.provisioned() {
		r.setCondition(conditionProvisioned, metav1.ConditionTrue, "Provisioned", "The workspace has been created and set up.")
		return
	}
	if r.Object.DeletionTimestamp != nil {
		return
	}

	notReady, _ := errors.AsType[notReadyError](err)
	reason := cmp.Or(notReady.reason, "Provisioning")
	message := cmp.Or(notReady.message, "The workspace is not complete yet.")
	r.setCondition(conditionProvisioned, metav1.ConditionFalse, reason, message)
}

// setFollowsPlanCondition reports what the workspace still has from an earlier Plan.
func (r *reconciliation) setFollowsPlanCondition(
	plan *v1alpha1.PlanSpec, workspace *tenancyv1alpha1.Workspace, keptBindings []string,
) {
	if len(keptBindings) > 0 {
		message := fmt.Sprintf("The Plan no longer has %s. A binding holds data, so it stays until somebody deletes it.",
			strings.Join(keptBindings, ", "))
		r.setCondition(conditionFollowsPlan, metav1.ConditionFalse, "BindingsKept", message)
		return
	}

	actual, wanted := workspace.Spec.Type, plan.WorkspaceType
	if actual != nil && wanted != nil && string(actual.Name) != wanted.Name {
		message := fmt.Sprintf("The workspace has the type %s, which cannot be changed to the Plan's %s.",
			actual.Name, wanted.Name)
		r.setCondition(conditionFollowsPlan, metav1.ConditionFalse, "TypeKept", message)
		return
	}
	r.setCondition(conditionFollowsPlan, metav1.ConditionTrue, "FollowsPlan", "Nothing is left of an earlier Plan.")
}

func (r *reconciliation) setCondition(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&r.Object.Status.Conditions, metav1.Condition{
		Type:               conditionType,
		Status:             status,
		Reason:             reason,
		Message:            fmt.Sprintf("%.900s", message),
		ObservedGeneration: r.Object.Generation,
	})
}

// clearStatus removes what the Tenant's status says about a workspace that is not, or no longer, its own.
func (r *reconciliation) clearStatus() {
	r.Object.Status = v1alpha1.TenantStatus{Conditions: r.Object.Status.Conditions}
}
