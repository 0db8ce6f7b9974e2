package tenants

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// checkBindingUsable returns nil for an APIBinding that can be used, and otherwise the reason why not.
//
// It shares the reading of the status with "bindery bind". That is why this file, alone among the providers' files,
// imports a package that is not public.
func checkBindingUsable(binding *unstructured.Unstructured, b v1alpha1.Binding) error {
	progress, err := kcpapi.ProgressOfUnstructured(binding)
	if err != nil {
		return err
	}

	switch progress.Failure {
	case kcpapi.ExportNotFound, kcpapi.ExportInvalid:
		return failedError("ExportUnavailable", "The export %s cannot be used: %s", exportRef(b), progress.FailureMessage)
	case kcpapi.NamingConflict:
		return failedError("BindingFailed",
			"The export %s clashes with an API that the workspace has: %s", exportRef(b), progress.FailureMessage)
	}

	// Deferred claims are not waited for, since kcp may never apply them.
	waitsForClaims := b.AcceptClaims && len(progress.PendingClaims) > 0
	if !progress.Bound || waitsForClaims {
		return bindingInProgress(b)
	}
	return nil
}
