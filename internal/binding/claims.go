package binding

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/workspace"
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
	verbs, _, _ := unstructured.NestedStringSlice(c, "verbs")
	if len(verbs) == 0 || slices.Contains(verbs, "*") {
		return c.Resource().String() + " (all verbs)"
	}
	return c.Resource().String() + " (" + strings.Join(verbs, ", ") + ")"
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
	if newer, err := workspace.HasV1alpha2(c); err != nil {
		return nil, err
	} else if newer {
		version = "v1alpha2"
	}
	binding := &unstructured.Unstructured{}
	binding.SetGroupVersionKind(schema.GroupVersionKind{Group: "apis.kcp.io", Version: version, Kind: "APIBinding"})
	return binding, c.Get(ctx, key, binding)
}

// openClaims returns the claims that the binding does not accept as they are asked.
func openClaims(ctx context.Context, c client.Client, key client.ObjectKey) ([]Claim, error) {
	binding, err := read(ctx, c, key)
	if err != nil {
		return nil, workspace.Explain(err)
	}
	answers := Claims(binding, "spec", "permissionClaims")
	return slices.DeleteFunc(Claims(binding, "status", "exportPermissionClaims"), func(asked Claim) bool {
		return slices.ContainsFunc(answers, func(answer Claim) bool {
			return answer.Resource() == asked.Resource() && answer["state"] == "Accepted" &&
				answer["identityHash"] == asked["identityHash"] && reflect.DeepEqual(answer["verbs"], asked["verbs"])
		})
	}), nil
}

func accept(ctx context.Context, c client.Client, key client.ObjectKey, claims []Claim) error {
	binding, err := read(ctx, c, key)
	if err != nil {
		return err
	}
	answers, _, _ := unstructured.NestedSlice(binding.Object, "spec", "permissionClaims")
	earlier := Claims(binding, "spec", "permissionClaims")
	for _, claim := range claims {
		answer := maps.Clone(map[string]any(claim))
		answer["state"] = "Accepted"
		at := slices.IndexFunc(earlier, func(c Claim) bool { return c.Resource() == claim.Resource() })
		if binding.GroupVersionKind().Version == "v1alpha2" {
			// A limit that the tenant or the provider has set is never widened.
			delete(answer, "defaultSelector")
			switch {
			case at >= 0:
				answer["selector"] = earlier[at]["selector"]
			case claim["defaultSelector"] != nil:
				answer["selector"] = claim["defaultSelector"]
			default:
				answer["selector"] = map[string]any{"matchAll": true}
			}
		}
		if at >= 0 {
			answers[at] = answer
		} else {
			answers = append(answers, answer)
		}
	}
	if err := unstructured.SetNestedSlice(binding.Object, answers, "spec", "permissionClaims"); err != nil {
		return err
	}
	return c.Update(ctx, binding)
}
