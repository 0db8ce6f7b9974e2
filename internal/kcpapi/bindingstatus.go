package kcpapi

import (
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	conditionsv1alpha1 "github.com/kcp-dev/sdk/apis/third_party/conditions/apis/conditions/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Failure is a reason for which kcp does not complete a binding.
type Failure string

// The failures that an APIBinding's conditions can report.
const (
	ExportNotFound Failure = "ExportNotFound"
	// ExportInvalid covers every other problem that kcp has with the export.
	ExportInvalid Failure = "ExportInvalid"
	// NamingConflict means that the workspace has another API with one of the export's names.
	NamingConflict Failure = "NamingConflict"
)

// BindingProgress says how far kcp has got with an APIBinding. Whoever creates a binding waits until it is
// Bound and, having accepted its claims, until there are no PendingClaims.
type BindingProgress struct {
	Bound bool
	// Failure is empty unless kcp reports one, and FailureMessage is kcp's own text for it.
	Failure        Failure
	FailureMessage string
	// PendingClaims are the requested claims that kcp has not applied, and will apply soon once they are accepted.
	PendingClaims []schema.GroupResource
	// DeferredClaims are claims on another export's resources that kcp has tried and failed to apply. Before
	// v0.32, kcp applies those only once a workspace on the shard binds that export, which may be never.
	DeferredClaims []schema.GroupResource
}

// ProgressOf reads the status of an APIBinding.
func ProgressOf(status apisv1alpha1.APIBindingStatus) BindingProgress {
	progress := BindingProgress{Bound: status.Phase == apisv1alpha1.APIBindingPhaseBound}

	applyFailed := false
	for _, condition := range status.Conditions {
		if condition.Status != corev1.ConditionFalse {
			continue
		}
		if condition.Type == apisv1alpha1.PermissionClaimsApplied {
			applyFailed = true
		}
		if failure := failureOf(condition); failure != "" && progress.Failure == "" {
			progress.Failure = failure
			progress.FailureMessage = condition.Message
		}
	}

	for _, requested := range status.ExportPermissionClaims {
		if isApplied(requested, status.AppliedPermissionClaims) {
			continue
		}
		resource := schema.GroupResource{Group: requested.Group, Resource: requested.Resource}
		if isForeign(requested) && applyFailed {
			progress.DeferredClaims = append(progress.DeferredClaims, resource)
		} else {
			progress.PendingClaims = append(progress.PendingClaims, resource)
		}
	}
	return progress
}

// ProgressOfUnstructured is ProgressOf for an APIBinding of v1alpha1 or v1alpha2. The two versions agree
// in all fields that are read.
func ProgressOfUnstructured(binding *unstructured.Unstructured) (BindingProgress, error) {
	fields, _, _ := unstructured.NestedMap(binding.Object, "status") // A new binding has no status.
	var status apisv1alpha1.APIBindingStatus
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status); err != nil {
		return BindingProgress{}, err
	}
	return ProgressOf(status), nil
}

// failureOf returns the failure that a false condition stands for, if any.
func failureOf(condition conditionsv1alpha1.Condition) Failure {
	aboutExport := condition.Type == apisv1alpha1.APIExportValid
	switch {
	case aboutExport && condition.Reason == apisv1alpha1.APIExportNotFoundReason:
		return ExportNotFound
	case aboutExport:
		return ExportInvalid
	case condition.Reason == apisv1alpha1.NamingConflictsReason:
		return NamingConflict
	default:
		return ""
	}
}

func isApplied(requested apisv1alpha1.PermissionClaim, applied []apisv1alpha1.PermissionClaim) bool {
	return slices.ContainsFunc(applied, func(c apisv1alpha1.PermissionClaim) bool {
		return c.GroupResource == requested.GroupResource
	})
}
