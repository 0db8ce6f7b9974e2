// Package provider defines what a service hands to the commands of package cli.
package provider

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	// RBAC is what it needs in the provider workspace beyond serving its exports, such as RecordRules.
	RBAC []rbacv1.PolicyRule
	// NamespaceRBAC is what it needs only in the Manager's Namespace.
	NamespaceRBAC []rbacv1.PolicyRule
	// ParentRBAC is what it needs directly, and not through a claim, in each workspace that it makes children in. "rbac --parent" prints it.
	ParentRBAC []rbacv1.PolicyRule
	// Cache is added to runtime.Config.Cache, and so holds for the other providers of the program too.
	Cache []runtime.CacheRule
	// AddToScheme registers its Go types.
	AddToScheme []func(*kruntime.Scheme) error
	// Flags adds its flags to "serve", "dev", "doctor" and "rbac". Their names should start with Name. The value of
	// one whose name has token, password, secret or credential in it, or ends in key, is never logged.
	Flags func(*pflag.FlagSet)
	// CheckFlags finds the mistakes among their values, which are then reported as wrong usage.
	CheckFlags func() error
	// Setup registers its controllers, before the manager starts. An error stops the command.
	Setup func(context.Context, *runtime.Manager) error
	// Checks are run by "doctor", after its own.
	Checks []Check
	// Commands returns its own commands. Their names should start with Name.
	Commands func() []*cobra.Command
	// ProviderSamples are created in the provider workspace of "dev". SampleExports are the exports that come of them, which its sample tenants bind.
	ProviderSamples []client.Object
	SampleExports   []string
	// SampleTenants, if set, makes the sample tenants of "dev", which binds the provider's exports in their parent for that.
	// It returns the objects to create in the provider workspace and in the parent. Each of the latter must become Ready.
	SampleTenants func(SampleTenants) (inProvider, inParent []client.Object)
	// SampleFiles has, by the name of one of its flags, a YAML file that "dev" puts in its folder and gives to that flag.
	SampleFiles map[string][]byte
	// Samples are created in each sample tenant of "dev".
	Samples []client.Object
}

// SampleTenants is what "dev" asks for: workspaces of some Names, which bind the Exports of the workspace at ProviderPath.
type SampleTenants struct {
	Names, Exports []string
	ProviderPath   string
}

// A Check finds one thing that keeps a provider from working.
type Check struct {
	Name string
	// Run gets the credentials for the provider workspace. Its error names the cause and the cure.
	Run func(context.Context, *rest.Config) error
}
