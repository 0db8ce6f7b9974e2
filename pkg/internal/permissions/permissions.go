// Package permissions works out the least RBAC with which "serve" can run a set of providers. The "rbac"
// command prints the result, "doctor" checks it, and package kcptest grants it. The individual rules come from package rbac.
package permissions

import (
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// Rules are the RBAC rules that a program needs in the provider workspace.
type Rules struct {
	// ClusterWide are the rules for a ClusterRole.
	ClusterWide []rbacv1.PolicyRule
	// ByNamespace has the rules for a Role in each namespace.
	ByNamespace map[string][]rbacv1.PolicyRule
}

// A Deployment holds the settings of "serve" that affect which rules it needs.
type Deployment struct {
	// Publish is true if "serve" publishes the providers' exports and installs their CRDs.
	Publish bool
	// Namespace is the manager's namespace in the provider workspace.
	Namespace string
	// LeaderElection is true if "serve" acquires the Leases of LeaseMode, in LeaseNamespace.
	LeaderElection bool
	LeaseMode      leases.Mode
	LeaseNamespace string
	// LeasesAreElsewhere is true if another cluster than the provider workspace has the Leases.
	LeasesAreElsewhere bool
}

// For returns the rules with which a deployment can run the providers. No rule is listed twice.
func For(d Deployment, providers []provider.Provider) Rules {
	rules := Rules{ByNamespace: map[string][]rbacv1.PolicyRule{}}

	var exports []string
	for _, p := range providers {
		for _, export := range p.Exports {
			exports = append(exports, export.Name)
		}
	}
	// Without names, these rules would cover every export.
	if len(exports) > 0 {
		rules.addClusterWide(rbac.Exports(exports...))
		if d.Publish {
			rules.addClusterWide(rbac.Publish(exports...))
		}
	}

	for _, p := range providers {
		rules.addClusterWide(p.RBAC)
		rules.addNamespaced(d.Namespace, p.NamespaceRBAC)
		if d.Publish {
			rules.addClusterWide(extraPublishRules(p))
		}
	}

	if d.LeaderElection && !d.LeasesAreElsewhere {
		rules.addNamespaced(d.LeaseNamespace, rbac.Leases(d.LeaseMode.All()...))
		if d.LeaseMode.Shard != "" {
			rules.addNamespaced(d.LeaseNamespace, rbac.OtherLeases())
		}
	}
	return rules
}

func (r *Rules) addClusterWide(rules []rbacv1.PolicyRule) {
	r.ClusterWide = appendMissing(r.ClusterWide, rules)
}

func (r *Rules) addNamespaced(namespace string, rules []rbacv1.PolicyRule) {
	if len(rules) > 0 {
		r.ByNamespace[namespace] = appendMissing(r.ByNamespace[namespace], rules)
	}
}

func appendMissing(list, rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	for _, rule := range rules {
		isSame := func(listed rbacv1.PolicyRule) bool { return reflect.DeepEqual(listed, rule) }
		if !slices.ContainsFunc(list, isSame) {
			list = append(list, rule)
		}
	}
	return list
}

// extraPublishRules returns what publishing a provider needs in addition to rbac.Publish.
func extraPublishRules(p provider.Provider) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule

	var crds []string
	for _, crd := range p.CRDs {
		crds = append(crds, crd.Name)
	}
	if len(crds) > 0 {
		rules = append(rules, rbac.Install(crds...)...)
	}

	for _, export := range p.Exports {
		if len(export.BindUsers) > 0 || len(export.BindGroups) > 0 {
			rules = append(rules, rbac.Grant(export.Name)...)
		}
		if slices.ContainsFunc(export.Claims, needsIdentityLookup) {
			rules = append(rules, rbac.Identities()...)
		}
	}
	return rules
}

// needsIdentityLookup reports whether publishing has to search the workspace for a claim's identity hash.
func needsIdentityLookup(claim publish.Claim) bool {
	isBuiltIn := clientgoscheme.Scheme.IsGroupRegistered(claim.Group)
	return !isBuiltIn && claim.IdentityHash == "" && claim.From == ""
}
