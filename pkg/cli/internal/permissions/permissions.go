// Package permissions holds the RBAC rules of one program.
package permissions

import rbacv1 "k8s.io/api/rbac/v1"

// Rules are all the rules of one program.
type Rules struct {
	ClusterWide []rbacv1.PolicyRule
	ByNamespace map[string][]rbacv1.PolicyRule
}
