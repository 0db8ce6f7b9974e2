package provider

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/bindery-kcp/bindery/internal/rbac"
)

// RecordRules belong in the NamespaceRBAC of a provider that has a Left hook or children in a backend.
func RecordRules() []rbacv1.PolicyRule { return rbac.Records() }

// EventRules belong in the RBAC of a provider that has a controller of the provider workspace.
func EventRules() []rbacv1.PolicyRule { return rbac.Events() }

// WebhookRules belong in the RBAC of a provider that registers a webhook.
func WebhookRules() []rbacv1.PolicyRule { return rbac.Webhooks() }

// ExportRules belong in the RBAC of a provider that publishes and serves exports whose names are not known beforehand.
func ExportRules() []rbacv1.PolicyRule {
	return slices.Concat(rbac.Exports(), rbac.Publish(), rbac.Identities())
}
