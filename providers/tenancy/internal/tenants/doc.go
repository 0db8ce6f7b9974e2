// Package tenants has the controllers that turn each Tenant into a workspace, and keep that in line with its Plan.
//
// Three workspaces are involved. The provider workspace has the Plans and the WorkspaceRecords. A parent is a
// workspace that binds the tenancy export and has Tenants. Each Tenant's own workspace is a child of its parent.
// The controllers reach parents and children directly, through package owner.
//
// A parent's admin can write the Tenant, its status and its Workspace, and a team's admin can write everything inside
// the child. So none of those decides what is deleted, or where a token is issued. Only the WorkspaceRecord does.
package tenants
