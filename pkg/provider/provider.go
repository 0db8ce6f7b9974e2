// Package provider defines what a service hands to the commands of package cli, and has what most services need.
package provider

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// A Provider is one service. Only Name is required.
type Provider struct {
	// Name is what --providers calls it: lower-case letters, digits and dashes.
	Name string
	// Exports are its APIs, with their claims. "serve" and "dev" publish and serve them.
	Exports []publish.Export
	// CRDs are its own kinds in the provider workspace. They are installed with the exports.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// AddToScheme registers its Go types.
	AddToScheme []func(*kruntime.Scheme) error
	// Cache is added to runtime.Config.Cache, and so holds for the other providers of the program too.
	Cache []runtime.CacheRule
	// Setup registers its controllers, before the manager starts. An error stops the command.
	Setup func(context.Context, *runtime.Manager) error

	// RBAC is what it needs in the provider workspace beyond serving its exports, such as WebhookRules.
	RBAC []rbacv1.PolicyRule
	// NamespaceRBAC is what it needs only in the Manager's Namespace, such as RecordRules.
	NamespaceRBAC []rbacv1.PolicyRule
	// ParentRBAC is what it needs directly, and not through a claim, in each workspace that it makes children in. "rbac --parent" prints it.
	ParentRBAC []rbacv1.PolicyRule

	// Flags adds its flags to "serve", "dev", "doctor" and "rbac". Start their names with Name, since a later release may take any other.
	// The value of one whose name has token, password, secret or credential in it, or ends in key, is never logged.
	Flags func(*pflag.FlagSet)
	// CheckFlags finds the mistakes among their values, which are then reported as wrong usage.
	CheckFlags func() error
	// Checks are run by "doctor", after its own.
	Checks []Check
	// Commands returns its own commands. Their names should start with Name.
	Commands func() []*cobra.Command
	// Samples are for "dev".
	Samples Samples
}

// A Check finds one thing that keeps a provider from working.
type Check struct {
	// Name says what holds if it passes, such as "the cloud answers".
	Name string
	// Run gets the credentials for the provider workspace. Its error names the cause and the cure.
	Run func(context.Context, *rest.Config) error
}
