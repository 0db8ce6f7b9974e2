// Package rbac knows the least rights that Bindery needs.
package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const apis = "apis.kcp.io"

func rule(group, resource string, names []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, ResourceNames: names, Verbs: verbs}
}

// Serve is Exports, and the rules for Leases of any name.
func Serve(exports ...string) []rbacv1.PolicyRule { return append(Exports(exports...), Leases()...) }

// Exports returns the rules, in the provider workspace, for serving the named
// exports, or all exports if none is named.
func Exports(exports ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(apis, "apiexports", exports, "get", "list", "watch"),
		// A slice of any name may refer to an export.
		rule(apis, "apiexportendpointslices", nil, "get", "list", "watch"),
		rule(apis, "apiexports/content", exports, "get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"),
	}
}

// Leases returns the rules for holding the named Leases. RBAC cannot limit a create by name.
func Leases(names ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("coordination.k8s.io", "leases", nil, "create"), rule("coordination.k8s.io", "leases", names, "get", "update")}
}

// OtherLeases lets "doctor" see whether each other shard has a replica. Their names are not known beforehand.
func OtherLeases() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("coordination.k8s.io", "leases", nil, "get")}
}

// Publish returns the further rules for publishing exports. kcp lets only those who may bind an export make a slice for it.
func Publish(exports ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(apis, "apiexports", nil, "create"),
		rule(apis, "apiexports", exports, "update", "bind"),
		rule(apis, "apiexportendpointslices", nil, "create"),
		rule(apis, "apiresourceschemas", nil, "get", "list", "create", "patch"),
	}
}

// Identities returns the rules for looking up the identity of a claim.
func Identities() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule(apis, "apiexports", nil, "list"), rule(apis, "apibindings", nil, "list")}
}

// Install returns the rules for installing CRDs in the provider workspace.
func Install(crds ...string) []rbacv1.PolicyRule {
	const group, resource = "apiextensions.k8s.io", "customresourcedefinitions"
	return []rbacv1.PolicyRule{rule(group, resource, nil, "create"), rule(group, resource, crds, "get", "update")}
}

// Grant returns the rules for letting others bind an export.
func Grant(export string) (rules []rbacv1.PolicyRule) {
	for _, resource := range []string{"clusterroles", "clusterrolebindings"} {
		rules = append(rules, rule(rbacv1.GroupName, resource, nil, "create"), rule(rbacv1.GroupName, resource, []string{BindRole(export)}, "get", "update"))
	}
	return rules
}

// Records returns the rules for the records of tenants, which a Left hook and a backend need in Bindery's namespace.
func Records() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("", "configmaps", nil, "list", "watch", "create", "update", "delete")}
}

// Events returns the rules for recording events in the provider workspace.
func Events() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("", "events", nil, "create", "patch")}
}

// Webhooks returns the rules for publishing the configuration of webhooks.
func Webhooks() (rules []rbacv1.PolicyRule) {
	for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
		rules = append(rules, rule("admissionregistration.k8s.io", resource, nil, "get", "create", "update", "delete"))
	}
	return rules
}

// Access returns the rule that lets anybody but a ServiceAccount of the workspace enter it.
func Access() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{NonResourceURLs: []string{"/"}, Verbs: []string{"access"}}}
}

// Bind returns the rule that a tenant needs in the provider workspace.
func Bind(export string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule(apis, "apiexports", []string{export}, "bind")}
}

// BindRole names the ClusterRole with the rules of Bind, and its binding. It is stored, so it must never change.
func BindRole(export string) string { return "bindery:bind:" + export }

// Subjects returns users and groups as the server stores them, each once.
func Subjects(users, groups []string) (subjects []rbacv1.Subject) {
	for _, name := range sets.List(sets.New(users...)) {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name})
	}
	for _, name := range sets.List(sets.New(groups...)) {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name})
	}
	return subjects
}
