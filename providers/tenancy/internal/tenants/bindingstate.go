package tenants

import (
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// bindingStatus is what both versions of an APIBinding's status have in common.
type bindingStatus struct {
	Phase      string `json:"phase"`
	Conditions []struct {
		Type    string `json:"type"`
		Status  string `json:"status"`
		Reason  string `json:"reason"`
		Message string `json:"message"`
	} `json:"conditions"`
	Asked []struct {
		metav1.GroupResource `json:",inline"`
		IdentityHash         string `json:"identityHash"`
	} `json:"exportPermissionClaims"`
	Applied []metav1.GroupResource `json:"appliedPermissionClaims"`
}

// stateOf returns nil for a binding that can be used, and unfinished while kcp may yet make it so.
func stateOf(stored *unstructured.Unstructured, b v1alpha1.Binding, unfinished error) error {
	var status bindingStatus
	fields, _, _ := unstructured.NestedMap(stored.Object, "status")
	if err := kruntime.DefaultUnstructuredConverter.FromUnstructured(fields, &status); err != nil {
		return err
	}
	tried := false
	for _, c := range status.Conditions {
		switch {
		case c.Status != string(metav1.ConditionFalse):
		case c.Type == string(apisv1alpha1.APIExportValid):
			return failedError("ExportUnavailable", "The export %s cannot be used: %s", refOf(b), c.Message)
		case c.Type == string(apisv1alpha1.PermissionClaimsApplied):
			tried = true
		case c.Reason == apisv1alpha1.NamingConflictsReason:
			return failedError("BindingFailed", "The export %s clashes with an API that the workspace has: %s", refOf(b), c.Message)
		}
	}
	if status.Phase != string(apisv1alpha1.APIBindingPhaseBound) {
		return unfinished
	}
	for _, claim := range status.Asked {
		// Before v0.32, kcp applies a claim on another export's kind only once somebody on the shard binds that, which may be never.
		if b.AcceptClaims && !slices.Contains(status.Applied, claim.GroupResource) && (claim.IdentityHash == "" || !tried) {
			return unfinished
		}
	}
	return nil
}
