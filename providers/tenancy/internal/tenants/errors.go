package tenants

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/owner"
)

// A notReadyError is a known reason why a Tenant is not Ready. Its message is written for the Tenant's author.
type notReadyError struct {
	phase   v1alpha1.Phase
	reason  string
	message string
}

func (e notReadyError) Error() string { return e.message }

// provisioningError reports something that kcp is still doing.
func provisioningError(reason, format string, args ...any) error {
	return notReadyError{phase: v1alpha1.PhaseProvisioning, reason: reason, message: fmt.Sprintf(format, args...)}
}

// pendingError reports something that a person has yet to allow.
func pendingError(reason, format string, args ...any) error {
	return notReadyError{phase: v1alpha1.PhasePending, reason: reason, message: fmt.Sprintf(format, args...)}
}

// failedError reports something that a person has to fix.
func failedError(reason, format string, args ...any) error {
	return notReadyError{phase: v1alpha1.PhaseFailed, reason: reason, message: fmt.Sprintf(format, args...)}
}

// reasonInvalidName is the only failure that cannot be fixed, since a Tenant cannot be renamed.
const reasonInvalidName = "InvalidName"

var (
	errInitializing = provisioningError("Initializing", "kcp is preparing the workspace.")
	errDeleting     = provisioningError("DeletingWorkspace", "kcp is deleting the workspace.")

	// errNotPermitted means that the parent has not granted the owner's RBAC rules, or that it no longer exists.
	errNotPermitted = pendingError("NotPermitted", "The provider may not manage workspaces here. "+
		`An admin of this workspace grants that with the rules that "bindery rbac --parent" prints.`)
	// errServiceAccount means that the owner's credentials are of the wrong type.
	errServiceAccount = pendingError("NotPermitted",
		`The provider cannot make workspaces: %v. Then grant the rules of "bindery rbac --parent" here.`,
		owner.ErrServiceAccount)
	// errUnreachable means that the owner has access to neither the workspace nor its parent,
	// as when the parent is being deleted.
	errUnreachable = pendingError("NotPermitted", "The provider has access to neither the workspace nor its parent.")
)

func nameTakenError(name string) error {
	return failedError("NameTaken",
		"A workspace named %q exists, and was not made for a Tenant. Delete it, or choose another name.", name)
}

func isNotReady(err error) bool {
	_, ok := errors.AsType[notReadyError](err)
	return ok
}

// isProvisioning reports whether err only means that kcp has not finished yet.
func isProvisioning(err error) bool {
	notReady, _ := errors.AsType[notReadyError](err)
	return notReady.phase == v1alpha1.PhaseProvisioning
}

// isRejected reports whether the API server has rejected a request, so that repeating it will not help.
func isRejected(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

// explainRejection turns the rejection of a write inside a Tenant's workspace, for example by the team's own
// admission webhook, into the reason RepairRefused. It returns any other error, and nil, as it is.
func explainRejection(what string, err error) error {
	if isRejected(err) {
		return failedError("RepairRefused", "The workspace refuses %s: %v", what, err)
	}
	return err
}

// firstError returns the first error that is not nil. A Tenant's status has room for one cause only.
func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// retryWhileProvisioning repeats step while that returns a provisioningError, for as long as kcp usually takes.
// Waiting here saves a requeue and a write of the status.
func retryWhileProvisioning(ctx context.Context, step func() error) error {
	const (
		firstDelay = 50 * time.Millisecond
		maxDelay   = 400 * time.Millisecond
		timeout    = 2 * time.Second
	)

	start := time.Now()
	delay := firstDelay
	for {
		err := step()
		if !isProvisioning(err) || time.Since(start) > timeout {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(delay):
		}
		delay = min(delay*3/2, maxDelay)
	}
}
