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

// Records returns the rules for the records of tenants, which a Left hook and a backend need in Bindery's namespace.
func Records() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch", "create", "update", "delete"}}}
}

// Webhooks returns the rules for publishing the configuration of webhooks.
func Webhooks() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{
		APIGroups: []string{"admissionregistration.k8s.io"}, Resources: []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"},
		Verbs: []string{"get", "create", "update", "delete"},
	}}
}

// Access returns the rule that lets anybody but a ServiceAccount of the workspace enter it.
func Access() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{NonResourceURLs: []string{"/"}, Verbs: []string{"access"}}}
}
