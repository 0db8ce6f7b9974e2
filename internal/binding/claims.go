package binding

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A Claim is an export's request for access to one of its tenant's resources.
// It is kept as the server wrote it, in either version of the API, so that
// accepting it drops no field.
type Claim map[string]any

// Resource returns what is claimed.
func (c Claim) Resource() schema.GroupResource {
	group, _ := c["group"].(string)
	resource, _ := c["resource"].(string)
	return schema.GroupResource{Group: group, Resource: resource}
}

func (c Claim) String() string {
	terms := "all verbs"
	if verbs, _, _ := unstructured.NestedStringSlice(c, "verbs"); len(verbs) > 0 && !slices.Contains(verbs, "*") {
		terms = strings.Join(verbs, ", ")
	}
	var selector metav1.LabelSelector
	if fields, _ := c["selector"].(map[string]any); runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) == nil && selector.Size() > 0 {
		terms += "; only with the labels " + metav1.FormatLabelSelector(&selector)
	}
	return terminal.Line(c.Resource().String() + " (" + terms + ")")
}

// Claims returns the list of claims at a path in an APIExport or APIBinding.
func Claims(obj *unstructured.Unstructured, path ...string) []Claim {
	items, _, _ := unstructured.NestedSlice(obj.Object, path...)
	claims := make([]Claim, 0, len(items))
	for _, item := range items {
		if claim, ok := item.(map[string]any); ok {
			claims = append(claims, claim)
		}
	}
	return claims
}

// read gets a binding in the newest version that the server has.
func read(ctx context.Context, c client.Client, key client.ObjectKey) (*unstructured.Unstructured, error) {
	version := "v1alpha1"
	if newer, err := kcpclient.HasV1alpha2(c); err != nil {
		return nil, err
	} else if newer {
		version = "v1alpha2"
	}
	binding := &unstructured.Unstructured{}
	binding.SetGroupVersionKind(schema.GroupVersionKind{Group: "apis.kcp.io", Version: version, Kind: "APIBinding"})
	return binding, c.Get(ctx, key, binding)
}

// AcceptOpen accepts, in a binding of either version, all claims that are not accepted as they are asked.
func AcceptOpen(binding *unstructured.Unstructured) (changed bool, _ error) {
	open, err := missingAcceptances(binding, nil)
	if err != nil || len(open) == 0 {
		return false, err
	}
	return true, answer(binding, open)
}

func openClaims(ctx context.Context, c client.Client, key client.ObjectKey, limits []Limit) ([]Claim, error) {
	binding, err := read(ctx, c, key)
	if err != nil {
		return nil, apierror.Explain(err)
	}
	return missingAcceptances(binding, limits)
}

// missingAcceptances returns the answers that the binding lacks in order to accept every claim as it is asked.
func missingAcceptances(binding *unstructured.Unstructured, limits []Limit) (open []Claim, err error) {
	asked, earlier := Claims(binding, "status", "exportPermissionClaims"), Claims(binding, "spec", "permissionClaims")
	selectors := map[schema.GroupResource]any{}
	for _, claim := range asked {
		if selectors[claim.Resource()] = claim["defaultSelector"]; claim["defaultSelector"] == nil {
			selectors[claim.Resource()] = map[string]any{"matchAll": true}
		}
	}
	// A limit that the tenant has set before stays, unless it sets another.
	for _, answer := range earlier {
		if selectors[answer.Resource()] != nil && answer["selector"] != nil {
			selectors[answer.Resource()] = answer["selector"]
		}
	}
	for _, limit := range limits {
		if selectors[limit.Resource] == nil {
			return nil, fmt.Errorf("the export does not claim %s, so that cannot be limited; it claims %v", limit.Resource, asked)
		}
		if selectors[limit.Resource], err = runtime.DefaultUnstructuredConverter.ToUnstructured(limit.Selector); err != nil {
			return nil, err
		}
	}
	for _, answer := range asked {
		if answer["state"] = "Accepted"; binding.GroupVersionKind().Version == "v1alpha2" {
			answer["selector"] = selectors[answer.Resource()]
			delete(answer, "defaultSelector")
		}
		if !slices.ContainsFunc(earlier, answer.equal) {
			open = append(open, answer)
		}
	}
	return open, nil
}

func (c Claim) equal(other Claim) bool {
	return c.Resource() == other.Resource() && !slices.ContainsFunc([]string{"state", "identityHash", "verbs", "selector"}, func(key string) bool {
		return !reflect.DeepEqual(c[key], other[key])
	})
}

func accept(ctx context.Context, c client.Client, key client.ObjectKey, open []Claim) error {
	binding, err := read(ctx, c, key)
	if err != nil {
		return err
	}
	if err := answer(binding, open); err != nil {
		return err
	}
	return c.Update(ctx, binding)
}

func answer(binding *unstructured.Unstructured, open []Claim) error {
	var answers []any
	for _, earlier := range Claims(binding, "spec", "permissionClaims") {
		if !slices.ContainsFunc(open, func(c Claim) bool { return c.Resource() == earlier.Resource() }) {
			answers = append(answers, map[string]any(earlier))
		}
	}
	for _, answer := range open {
		answers = append(answers, map[string]any(answer))
	}
	return unstructured.SetNestedSlice(binding.Object, answers, "spec", "permissionClaims")
}
