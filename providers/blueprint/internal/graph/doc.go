// Package graph compiles one version of a Blueprint, and renders the children of an instance from it.
//
// Compile turns a Blueprint's spec into a Graph: the CRD of its instances, and its resources in dependency order.
// A Renderer evaluates those resources for one instance, and passes each child to an Applier. The package talks to
// no server, so the controllers (packages catalog and instance) and "bindery blueprint" can both use it.
package graph
