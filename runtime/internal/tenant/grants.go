package tenant

import (
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Terms are what a tenant's bindings grant. They are sorted, comma-separated
// lists, so that they compare with == and thousands of tenants share one copy.
type Grants struct {
	// Asked are the resources that the export claims, and Claims those that are accepted and in force.
	RequestedClaims, Claims string
	// Schemas are the bound APIResourceSchemas.
	Schemas string
}

// Accepts reports whether the claim on a resource is in force.
func (t Grants) InForce(resource schema.GroupResource) bool { return has(t.Claims, resource) }

// Asks reports whether the export claims a resource.
func (t Grants) Requests(resource schema.GroupResource) bool { return has(t.RequestedClaims, resource) }

// Permit returns a ClaimError for a resource that is claimed and not granted.
func (t Grants) Check(resource schema.GroupResource) error {
	if t.RequestedClaims != t.Claims && t.Requests(resource) && !t.InForce(resource) {
		return ClaimError{resource}
	}
	return nil
}

func has(list string, resource schema.GroupResource) bool {
	want := resource.String()
	for name := range strings.SplitSeq(list, ",") {
		if name == want {
			return true
		}
	}
	return false
}

// A ClaimError stands for a permission claim that is not in force.
type ClaimError struct{ Resource schema.GroupResource }

func (e ClaimError) Error() string {
	return fmt.Sprintf("the permission claim on %s is not accepted in the workspace's APIBinding", e.Resource)
}

// Status makes it pass apierrors.IsForbidden.
func (e ClaimError) Status() metav1.Status {
	return metav1.Status{Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: e.Error()}
}
