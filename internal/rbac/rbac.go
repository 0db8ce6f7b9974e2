// Package rbac lists the least RBAC rules for each thing that Bindery does in a provider workspace.
//
// The "rbac" command prints these rules, "doctor" checks them, and package kcptest grants exactly these to
// the managers under test, which proves that they are enough.
package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// DefaultRole is the name of every program's roles and their bindings, unless "rbac --role-name" gives another.
const DefaultRole = "bindery"

const (
	kcpGroup          = "apis.kcp.io"
	coordinationGroup = "coordination.k8s.io"
)

// rule returns a rule for one resource. Without names, it covers all objects. RBAC cannot limit "create"
// by name, so that verb always gets a rule without names.
func rule(group, resource string, names []string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		APIGroups:     []string{group},
		Resources:     []string{resource},
		ResourceNames: names,
		Verbs:         verbs,
	}
}

// Serve returns the rules of Exports, and those for Leases of any name.
func Serve(exports ...string) []rbacv1.PolicyRule {
	return append(Exports(exports...), Leases()...)
}

// Exports returns the rules for serving the named exports, or all exports if none is named.
func Exports(exports ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(kcpGroup, "apiexports", exports, "get", "list", "watch"),
		// A slice of any name can refer to an export.
		rule(kcpGroup, "apiexportendpointslices", nil, "get", "list", "watch"),
		ExportContent(exports...),
	}
}

// ExportContent returns the rule for reading and writing tenants' objects through the exports' virtual workspaces.
func ExportContent(exports ...string) rbacv1.PolicyRule {
	return rule(kcpGroup, "apiexports/content", exports,
		"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
}

// Leases returns the rules for leader election with the named Leases, or with any if none is named.
func Leases(names ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(coordinationGroup, "leases", nil, "create"),
		rule(coordinationGroup, "leases", names, "get", "update"),
	}
}

// OtherLeases returns the rule with which "doctor" checks that every other shard has a replica. The names
// of those shards' Leases are not known in advance.
func OtherLeases() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule(coordinationGroup, "leases", nil, "get")}
}

// Publish returns the rules for publishing exports, in addition to those of Exports.
func Publish(exports ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(kcpGroup, "apiexports", nil, "create"),
		// kcp lets only those who may bind an export create an endpoint slice for it.
		rule(kcpGroup, "apiexports", exports, "update", "bind"),
		rule(kcpGroup, "apiexportendpointslices", nil, "create"),
		rule(kcpGroup, "apiresourceschemas", nil, "get", "list", "create", "patch"),
	}
}

// Identities returns the rules for looking up the identity hash of a claimed resource.
func Identities() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(kcpGroup, "apiexports", nil, "list"),
		rule(kcpGroup, "apibindings", nil, "list"),
	}
}

// Install returns the rules for installing the named CRDs in the provider workspace.
func Install(crds ...string) []rbacv1.PolicyRule {
	const group = "apiextensions.k8s.io"
	return []rbacv1.PolicyRule{
		rule(group, "customresourcedefinitions", nil, "create"),
		rule(group, "customresourcedefinitions", crds, "get", "update"),
	}
}

// Grant returns the rules for managing the ClusterRole and ClusterRoleBinding that let tenants bind an export.
func Grant(export string) []rbacv1.PolicyRule {
	names := []string{BindRole(export)}
	return []rbacv1.PolicyRule{
		rule(rbacv1.GroupName, "clusterroles", nil, "create"),
		rule(rbacv1.GroupName, "clusterroles", names, "get", "update"),
		rule(rbacv1.GroupName, "clusterrolebindings", nil, "create"),
		rule(rbacv1.GroupName, "clusterrolebindings", names, "get", "update"),
	}
}

// Records returns the rule for the ConfigMaps in which a manager records its tenants. Left hooks and
// backends need it, in the manager's namespace.
func Records() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("", "configmaps", nil, "list", "watch", "create", "update", "delete")}
}

// Events returns the rule for recording events in the provider workspace.
func Events() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("", "events", nil, "create", "patch")}
}

// Webhooks returns the rules for managing admission webhook configurations.
func Webhooks() []rbacv1.PolicyRule {
	const group = "admissionregistration.k8s.io"
	return []rbacv1.PolicyRule{
		rule(group, "mutatingwebhookconfigurations", nil, "get", "create", "update", "delete"),
		rule(group, "validatingwebhookconfigurations", nil, "get", "create", "update", "delete"),
	}
}

// Access returns the rule without which kcp refuses every request to a workspace. Only the workspace's own
// ServiceAccounts do not need it.
func Access() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{NonResourceURLs: []string{"/"}, Verbs: []string{"access"}}}
}

// ConfirmPaths returns the rule with which a manager confirms the paths of a workspace's children. It is needed in
// that workspace, with Access.
func ConfirmPaths() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("tenancy.kcp.io", "workspaces", nil, "get")}
}

// Bind returns the rule that a tenant needs in the provider workspace in order to bind an export.
func Bind(export string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule(kcpGroup, "apiexports", []string{export}, "bind")}
}

// BindRole returns the name of the ClusterRole with the rule of Bind, which is also that of its
// ClusterRoleBinding. Objects of this name are stored, so it must never change.
func BindRole(export string) string { return "bindery:bind:" + export }

// Subjects returns users and groups as sorted subjects without duplicates. They have the APIGroup that the
// server would default, so they compare equal to stored subjects.
func Subjects(users, groups []string) []rbacv1.Subject {
	var subjects []rbacv1.Subject
	for _, name := range sets.List(sets.New(users...)) {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name})
	}
	for _, name := range sets.List(sets.New(groups...)) {
		subjects = append(subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: name})
	}
	return subjects
}
