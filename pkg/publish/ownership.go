package publish

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

// ownershipPrefix, followed by a publisher's name, is the annotation of an export that holds that
// publisher's ownership as JSON.
const ownershipPrefix = "published.bindery.dev/"

// An ownership lists the resources and claims that one publisher has put on an export, much as managed
// fields do for server-side apply. It is stored, so its format must never change.
type ownership struct {
	Resources []string `json:"resources,omitempty"`
	Claims    []string `json:"claims,omitempty"`
}

// ownedOnlyBy returns the resources and claims that a publisher owns and no other publisher does. Only
// those may it remove or narrow.
func ownedOnlyBy(publisher string, export *unstructured.Unstructured) (resources, claims sets.Set[string]) {
	var own, others ownership
	for key, text := range export.GetAnnotations() {
		owner, ok := strings.CutPrefix(key, ownershipPrefix)
		if !ok {
			continue
		}
		var owned ownership
		if err := json.Unmarshal([]byte(text), &owned); err != nil {
			continue
		}
		if owner == publisher {
			own = owned
			continue
		}
		others.Resources = append(others.Resources, owned.Resources...)
		others.Claims = append(others.Claims, owned.Claims...)
	}

	resources = sets.New(own.Resources...).Delete(others.Resources...)
	claims = sets.New(own.Claims...).Delete(others.Claims...)
	return resources, claims
}

// setOwnership records on the export what a publisher owns.
func setOwnership(publisher string, export *unstructured.Unstructured, resources, claims sets.Set[string]) error {
	text, err := json.Marshal(ownership{Resources: sets.List(resources), Claims: sets.List(claims)})
	if err != nil {
		return err
	}
	export.SetAnnotations(labels.Merge(export.GetAnnotations(), labels.Set{ownershipPrefix + publisher: string(text)}))
	return nil
}
