// Package tenant keeps the table of tenants: the workspaces that bind each export.
//
// A BindingWatcher watches the APIBindings behind one endpoint, finds each workspace's path, and puts
// the result into the Table. Controllers, hooks and tasks subscribe to the Table to learn when a tenant
// is engaged, changes or is disengaged.
//
// A Tenant is a row in that table, with no goroutine, timer or connection of its own. It has four parts:
// an Identity, a Lifetime, the Grants of its bindings, and the Access through which package tenantclient
// reaches it.
package tenant
