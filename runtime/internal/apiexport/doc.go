// Package apiexport serves APIExports. For each one, a supervisor watches the APIExport and its
// APIExportEndpointSlices, and opens an endpoint with a binding watcher for each URL that they list. That
// is how an export's tenants get into the tenant table.
//
// The package also reports each export's health, and asks the servers who binds an export right now,
// which is the evidence that tenant hooks need before they treat a tenant as gone.
package apiexport
