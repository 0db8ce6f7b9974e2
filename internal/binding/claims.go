package binding

import (
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A Claim is one permission claim of an APIExport or APIBinding, of v1alpha1 or v1alpha2. It is
// unstructured, so that accepting it keeps the fields that only a newer kcp knows.
type Claim map[string]any

// Claims returns a copy of the list of claims at a field path of an APIExport or APIBinding.
func Claims(obj *unstructured.Unstructured, fieldPath ...string) []Claim {
	items, _, _ := unstructured.NestedSlice(obj.Object, fieldPath...)
	claims := make([]Claim, 0, len(items))
	for _, item := range items {
		if claim, ok := item.(map[string]any); ok {
			claims = append(claims, claim)
		}
	}
	return claims
}

// Resource returns the resource that is claimed.
func (c Claim) Resource() schema.GroupResource {
	group, _ := c["group"].(string)
	resource, _ := c["resource"].(string)
	return schema.GroupResource{Group: group, Resource: resource}
}

// String describes the claim to the person who is asked to accept it. It is safe to print on a terminal.
func (c Claim) String() string {
	access := "all verbs"
	verbs, _, _ := unstructured.NestedStringSlice(c, "verbs")
	if len(verbs) > 0 && !slices.Contains(verbs, "*") {
		access = strings.Join(verbs, ", ")
	}
	if selector := c.labelSelector(); selector != nil {
		access += "; only with the labels " + metav1.FormatLabelSelector(selector)
	}
	return terminal.Line(c.Resource().String() + " (" + access + ")")
}

// labelSelector returns nil unless the claim is limited by labels.
func (c Claim) labelSelector() *metav1.LabelSelector {
	fields, _ := c["selector"].(map[string]any)
	selector := &metav1.LabelSelector{}
	err := kruntime.DefaultUnstructuredConverter.FromUnstructured(fields, selector)
	if err != nil || selector.Size() == 0 {
		return nil
	}
	return selector
}

// grantsSameAs reports whether two entries of a binding's spec give the provider the same access.
func (c Claim) grantsSameAs(other Claim) bool {
	if c.Resource() != other.Resource() {
		return false
	}
	for _, field := range []string{"state", "identityHash", "verbs", "selector"} {
		if !reflect.DeepEqual(c[field], other[field]) {
			return false
		}
	}
	return true
}
