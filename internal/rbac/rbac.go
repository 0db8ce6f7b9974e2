// Package rbac knows the least rights that Bindery needs.
package rbac

import rbacv1 "k8s.io/api/rbac/v1"

// Serve returns the rules, in the provider workspace, for serving the named
// exports, or all exports if none is named.
func Serve(exports ...string) []rbacv1.PolicyRule {
	apis, read := []string{"apis.kcp.io"}, []string{"get", "list", "watch"}
	return []rbacv1.PolicyRule{
		{APIGroups: apis, Resources: []string{"apiexports"}, ResourceNames: exports, Verbs: read},
		// A slice of any name may refer to an export.
		{APIGroups: apis, Resources: []string{"apiexportendpointslices"}, Verbs: read},
		{APIGroups: apis, Resources: []string{"apiexports/content"}, ResourceNames: exports, Verbs: append(read, "create", "update", "patch", "delete", "deletecollection")},
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"}},
	}
}
