package tenants

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// A setback is why a Tenant is not Ready, in words for whoever wrote it.
type notReadyError struct {
	phase           v1alpha1.Phase
	reason, message string
}

func (s notReadyError) Error() string { return s.message }

// underway is for what kcp is still doing, pending for what somebody has yet to allow, and failed for what somebody has to mend.
func provisioningError(reason, format string, args ...any) error {
	return notReadyError{v1alpha1.PhaseProvisioning, reason, fmt.Sprintf(format, args...)}
}

func pendingError(reason, format string, args ...any) error {
	return notReadyError{v1alpha1.PhasePending, reason, fmt.Sprintf(format, args...)}
}

func failedError(reason, format string, args ...any) error {
	return notReadyError{v1alpha1.PhaseFailed, reason, fmt.Sprintf(format, args...)}
}

// invalidName is the one reason that nothing can mend.
const invalidName = "InvalidName"

// mendPeriod is how soon a setback is looked at again. No watch shows a grant, an export or a name that has come free.
const retryPeriod = 10 * time.Second

// conclude sets the phase and Provisioned, and returns the error from which the runtime sets Ready.
func (p *reconciliation) setStatus(err error) (reconcile.Result, error) {
	status, provisioned := &p.Object.Status, p.record != nil && p.record.Status.Provisioned
	known, isSetback := errors.AsType[notReadyError](err)
	_, waiting := errors.AsType[runtime.WaitingError](err)
	switch {
	case p.Object.DeletionTimestamp != nil:
		status.Phase = v1alpha1.PhaseTerminating
	case err == nil:
		status.Phase = v1alpha1.PhaseReady
	case isSetback && (!provisioned || known.phase == v1alpha1.PhaseProvisioning):
		status.Phase = known.phase
	case provisioned:
		status.Phase = v1alpha1.PhaseFailed
	case p.record == nil || waiting:
		status.Phase = v1alpha1.PhasePending
	default:
		status.Phase = v1alpha1.PhaseProvisioning
	}
	if provisioned {
		p.setCondition("Provisioned", true, "Provisioned", "The workspace has been made and furnished.")
	} else if p.Object.DeletionTimestamp == nil {
		p.setCondition("Provisioned", false, cmp.Or(known.reason, "Provisioning"), cmp.Or(known.message, "The workspace is not complete yet."))
	}
	switch {
	case err == nil:
		return reconcile.Result{RequeueAfter: p.next}, nil
	case !isSetback:
		return reconcile.Result{}, err
	case known.phase == v1alpha1.PhaseProvisioning:
		// Soon at first, and less often for something that kcp never finishes.
		since := time.Since(cmp.Or(p.Object.DeletionTimestamp, &p.Object.CreationTimestamp).Time)
		return reconcile.Result{}, runtime.WaitingError{Reason: known.reason, Message: known.message, After: min(250*time.Millisecond+since/10, retryPeriod)}
	case known.reason == invalidName:
		return reconcile.Result{}, runtime.StalledError{Reason: known.reason, Message: known.message}
	case known.phase == v1alpha1.PhasePending:
		return reconcile.Result{}, runtime.WaitingError{Reason: known.reason, Message: known.message, After: min(retryPeriod, p.RepairPeriod)}
	}
	return reconcile.Result{}, runtime.RetryError{Reason: known.reason, Message: known.message, After: min(retryPeriod, p.RepairPeriod)}
}

func (p *reconciliation) setCondition(name string, holds bool, reason, message string) {
	status := map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[holds]
	meta.SetStatusCondition(&p.Object.Status.Conditions, metav1.Condition{
		Type: name, Status: status, Reason: reason, Message: fmt.Sprintf("%.900s", message), ObservedGeneration: p.Object.Generation,
	})
}

// refused reports whether the server has answered a request with no, which a retry will not change.
func refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// briefly repeats a step for as long as kcp usually takes, which saves a reconcile and a write of the status.
func retryWhileProvisioning(ctx context.Context, step func() error) error {
	for pause, began := 50*time.Millisecond, time.Now(); ; pause = min(pause*3/2, 400*time.Millisecond) {
		err := step()
		if known, _ := errors.AsType[notReadyError](err); known.phase != v1alpha1.PhaseProvisioning || time.Since(began) > 2*time.Second {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}
