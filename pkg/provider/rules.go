package provider

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bindery-kcp/bindery/internal/rbac"
)

// RecordRules returns the RBAC for the ConfigMaps in which a manager records its tenants. Put it in
// NamespaceRBAC if the provider has a Left hook, a Sweeper, children in a backend, or InstancesPerTenant.
func RecordRules() []rbacv1.PolicyRule { return rbac.Records() }

// EventRules returns the RBAC for recording events in the provider workspace. Put it in RBAC if the
// provider has a controller for objects in that workspace.
func EventRules() []rbacv1.PolicyRule { return rbac.Events() }

// WebhookRules returns the RBAC for managing webhook configurations. Put it in RBAC if the provider
// registers an admission webhook.
func WebhookRules() []rbacv1.PolicyRule { return rbac.Webhooks() }

// ExportRules returns the RBAC for publishing and serving exports of any name. Put it in RBAC if the
// provider creates exports while it runs.
func ExportRules() []rbacv1.PolicyRule {
	return slices.Concat(rbac.Exports(), rbac.Publish(), rbac.Identities())
}
