package tenant

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// Grants are the permission claims and schemas of a tenant's bindings. Each string is a sorted,
// comma-separated list, so that Grants can be compared with == and thousands of tenants can share one copy.
type Grants struct {
	// RequestedClaims are the resources that the export claims.
	RequestedClaims string
	// ClaimsInForce are the resources whose claims the tenant has accepted and kcp has applied.
	ClaimsInForce string
	// NarrowedClaims are the resources whose claims the tenant has limited with a label selector.
	NarrowedClaims string
	// WithheldVerbs are the verbs that the export claims and the tenant has not accepted, each as "<verb> <resource>".
	WithheldVerbs string
	// Schemas are the names of the bound APIResourceSchemas.
	Schemas string
	// NamingConflict is true if another API in the workspace keeps kcp from binding the export's current schemas.
	NamingConflict bool
}

// grantsOf returns what one binding grants.
func grantsOf(binding *kcpapi.Binding) Grants {
	var withheld []string
	for resource, verbs := range binding.WithheldVerbs() {
		for _, verb := range verbs {
			withheld = append(withheld, verb+" "+resource.String())
		}
	}
	return Grants{
		WithheldVerbs:   joinSorted(withheld),
		RequestedClaims: joinResources(binding.RequestedClaims()),
		ClaimsInForce:   joinResources(binding.ClaimsInForce()),
		Schemas:         joinSorted(binding.SchemaNames()),
		NarrowedClaims:  joinResources(binding.NarrowedClaims()),
		NamingConflict:  binding.HasNamingConflict() && binding.ServesResources(),
	}
}

// union returns what two bindings of one workspace grant together.
func (g Grants) union(other Grants) Grants {
	merge := func(a, b string) string { return joinSorted(strings.Split(a+","+b, ",")) }
	return Grants{
		RequestedClaims: merge(g.RequestedClaims, other.RequestedClaims),
		ClaimsInForce:   merge(g.ClaimsInForce, other.ClaimsInForce),
		WithheldVerbs:   intersect(g.WithheldVerbs, other.WithheldVerbs),
		Schemas:         merge(g.Schemas, other.Schemas),
		NarrowedClaims:  merge(g.NarrowedClaims, other.NarrowedClaims),
		NamingConflict:  g.NamingConflict || other.NamingConflict,
	}
}

// IsClaimed reports whether the export claims a resource.
func (g Grants) IsClaimed(resource schema.GroupResource) bool {
	return listContains(g.RequestedClaims, resource.String())
}

// IsInForce reports whether the claim on a resource is in force.
func (g Grants) IsInForce(resource schema.GroupResource) bool {
	return listContains(g.ClaimsInForce, resource.String())
}

// HasOutdatedSchema reports whether the tenant has another schema for the resource that the given one describes.
func (g Grants) HasOutdatedSchema(current string) bool {
	isOutdated := false
	for name := range strings.SplitSeq(g.Schemas, ",") {
		if name == current {
			return false
		}
		if name != "" && kcpapi.ResourceOfSchema(name) == kcpapi.ResourceOfSchema(current) {
			isOutdated = true
		}
	}
	return isOutdated
}

// CheckClaim returns a ClaimError if the export claims a resource and that claim is not in force.
func (g Grants) CheckClaim(resource schema.GroupResource) error {
	if allInForce := g.RequestedClaims == g.ClaimsInForce; allInForce {
		return nil // This is the usual case, and every read checks it.
	}
	if g.IsClaimed(resource) && !g.IsInForce(resource) {
		return ClaimError{Resource: resource}
	}
	return nil
}

// CheckVerb is like CheckClaim, and also returns a ClaimError if the tenant has accepted the claim without a verb.
func (g Grants) CheckVerb(verb string, resource schema.GroupResource) error {
	if err := g.CheckClaim(resource); err != nil {
		return err
	}
	if g.WithheldVerbs != "" && listContains(g.WithheldVerbs, verb+" "+resource.String()) {
		return ClaimError{Resource: resource, Verb: verb}
	}
	return nil
}

func intersect(a, b string) string {
	notInB := func(name string) bool { return !listContains(b, name) }
	return joinSorted(slices.DeleteFunc(strings.Split(a, ","), notInB))
}

func joinResources(resources []schema.GroupResource) string {
	names := make([]string, len(resources))
	for i, resource := range resources {
		names[i] = resource.String()
	}
	return joinSorted(names)
}

// joinSorted returns a list without empty or repeated names. It reorders names.
func joinSorted(names []string) string {
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ",")
}

func listContains(list, want string) bool {
	for name := range strings.SplitSeq(list, ",") {
		if name == want {
			return true
		}
	}
	return false
}

// A ClaimError means that a request needs a permission claim that is not in force.
type ClaimError struct {
	Resource schema.GroupResource
	// Verb is set if the claim is in force, but without this verb.
	Verb string
}

func (e ClaimError) Error() string {
	if e.Verb != "" {
		return fmt.Sprintf("the permission claim on %s is accepted without the verb %q in the workspace's APIBinding", e.Resource, e.Verb)
	}
	return fmt.Sprintf("the permission claim on %s is not accepted in the workspace's APIBinding", e.Resource)
}

// Status makes apierrors.IsForbidden true of the error.
func (e ClaimError) Status() metav1.Status {
	return metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    http.StatusForbidden,
		Reason:  metav1.StatusReasonForbidden,
		Message: e.Error(),
	}
}
