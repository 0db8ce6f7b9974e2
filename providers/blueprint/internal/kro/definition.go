// Package kro translates kro's ResourceGraphDefinitions into Blueprints.
package kro

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// defaultGroup is the API group of a definition that names none.
const defaultGroup = "kro.run"

// IsDefinition reports whether an object is meant as a ResourceGraphDefinition.
func IsDefinition(obj *unstructured.Unstructured) bool {
	return strings.EqualFold(obj.GetKind(), "ResourceGraphDefinition")
}

// A definition has those fields of a ResourceGraphDefinition that can be translated.
type definition struct {
	Spec struct {
		Schema    definitionSchema `json:"schema"`
		Resources []*resource      `json:"resources"`
	} `json:"spec"`
}

type definitionSchema struct {
	Group                    string           `json:"group"`
	APIVersion               string           `json:"apiVersion"`
	Kind                     string           `json:"kind"`
	Scope                    string           `json:"scope"`
	ShortNames               []string         `json:"shortNames"`
	Categories               []string         `json:"categories"`
	AdditionalPrinterColumns []map[string]any `json:"additionalPrinterColumns"`
	Spec                     map[string]any   `json:"spec"`
	Types                    map[string]any   `json:"types"`
	Status                   map[string]any   `json:"status"`
	// Metadata has labels and annotations for the CRD.
	Metadata map[string]any `json:"metadata"`
}

// A resource is decoded from a definition by its json tags, and printed in the Blueprint by its yaml tags.
type resource struct {
	ID                 string         `json:"id"          yaml:"id"`
	Target             string         `json:"-"           yaml:"target"`
	AllowClusterScoped bool           `json:"-"           yaml:"allowClusterScoped,omitempty"`
	IncludeWhen        []any          `json:"includeWhen" yaml:"includeWhen,omitempty"`
	ForEach            []any          `json:"forEach"     yaml:"forEach,omitempty"`
	ReadyWhen          []any          `json:"readyWhen"   yaml:"readyWhen,omitempty"`
	ExternalRef        map[string]any `json:"externalRef" yaml:"externalRef,omitempty"`
	Template           map[string]any `json:"template"    yaml:"template,omitempty"`
}

// object returns the template or the externalRef.
func (r *resource) object() *unstructured.Unstructured {
	if r.ExternalRef != nil {
		return &unstructured.Unstructured{Object: r.ExternalRef}
	}
	return &unstructured.Unstructured{Object: r.Template}
}

func (r *resource) kind() schema.GroupVersionKind {
	return r.object().GroupVersionKind()
}

// A blueprint is the printed form of a Blueprint. Its fields are in the order in which people write them.
type blueprint struct {
	APIVersion string            `yaml:"apiVersion"`
	Kind       string            `yaml:"kind"`
	Metadata   map[string]string `yaml:"metadata"`
	Spec       blueprintSpec     `yaml:"spec"`
}

type blueprintSpec struct {
	Version   string         `yaml:"version"`
	API       blueprintAPI   `yaml:"api"`
	Resources []*resource    `yaml:"resources,omitempty"`
	Status    map[string]any `yaml:"status,omitempty"`
}

type blueprintAPI struct {
	Group                    string           `yaml:"group"`
	Version                  string           `yaml:"version"`
	Kind                     string           `yaml:"kind"`
	Plural                   string           `yaml:"plural"`
	Scope                    string           `yaml:"scope,omitempty"`
	ShortNames               []string         `yaml:"shortNames,omitempty"`
	Categories               []string         `yaml:"categories,omitempty"`
	AdditionalPrinterColumns []map[string]any `yaml:"additionalPrinterColumns,omitempty"`
	Types                    map[string]any   `yaml:"types,omitempty"`
	SimpleSchema             map[string]any   `yaml:"simpleSchema,omitempty"`
}
