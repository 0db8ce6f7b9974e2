package provider

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Details are what only a provider can tell of a tenant's object. Each may be empty.
type Details struct {
	// Version is that of the application which the object has installed.
	Version string
	// Health is one word, such as Healthy.
	Health string
	// Backend has the object's children. Leave it empty if the controller has a Placement.
	Backend string
}

// A Describer returns the Details of an object of an export, or the zero value if the export is not its provider's.
// It must not block.
type Describer func(export string, obj *unstructured.Unstructured) Details
