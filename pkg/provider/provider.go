package provider

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// A Provider describes one service. Only Name is required.
type Provider struct {
	// Name selects the provider in --providers. It consists of lower-case letters, digits and dashes.
	Name string

	// OptIn leaves the provider out of the default of --providers, except in "dev". Set it for a provider that you add
	// to a released program, so that its installations go on starting with the RBAC that they have.
	OptIn bool

	// ProgramName is the default name of the program's Lease and roles, in place of "bindery". It keeps two programs in one
	// provider workspace apart. If several providers set it, the first counts. Once the program is deployed, do not change it,
	// because old and new replicas would no longer exclude each other.
	ProgramName string

	// Exports are the APIs that tenants can bind. The "serve" and "dev" commands publish and serve them.
	Exports []publish.Export

	// CRDs are the provider's own kinds in the provider workspace, which tenants do not see. They are
	// installed when the exports are published.
	CRDs []*apiextensionsv1.CustomResourceDefinition

	// AddToScheme registers the provider's Go types with the manager's scheme.
	AddToScheme []func(*kruntime.Scheme) error

	// Cache is appended to runtime.Config.Cache. All providers of a program share one cache, so these
	// rules apply to the other providers too.
	Cache []runtime.CacheRule

	// Configure can change the manager's configuration after the flags have been applied to it. To wrap the transport to
	// kcp, call Wrap on its Rest, and on its EndpointRest if that is set. All providers of a program share one manager.
	Configure func(*runtime.Config) error

	// Setup registers the provider's controllers, hooks and tasks. It is called before the manager starts,
	// and an error stops the command.
	Setup func(context.Context, *runtime.Manager) error

	// RBAC lists the rules that the provider needs in the provider workspace, in addition to those for
	// serving its exports. [WebhookRules] is an example. "rbac" prints them, and "doctor" checks them.
	RBAC []rbacv1.PolicyRule

	// NamespaceRBAC is like RBAC, for rules that are needed only in the manager's namespace, such as [RecordRules].
	NamespaceRBAC []rbacv1.PolicyRule

	// ParentRBAC lists the rules that the provider needs in each workspace in which it creates child
	// workspaces, with its own credentials and not through a claim. "rbac --parent" prints them.
	ParentRBAC []rbacv1.PolicyRule

	// BackendRBAC returns the rules that the provider needs in a backend in order to serve the given objects,
	// beside those for namespaces. "rbac --backend-for" reads the objects from files, and prints the rules.
	BackendRBAC func([]Object) ([]rbacv1.PolicyRule, error)

	// StatusKinds are cluster-scoped kinds among CRDs. "status" lists their objects, with their Ready conditions.
	StatusKinds []schema.GroupVersionKind

	// Describe returns the Describer with which the commands show tenants' objects. It can first read what that needs from
	// the provider workspace. If it may not, or if its kinds are not installed, the objects are shown without Details.
	Describe func(context.Context, client.Reader) (Describer, error)

	// Parts returns the parts of an object of an export, for the console. It returns none for another provider's export.
	Parts func(ctx context.Context, provider client.Reader, export string, obj *unstructured.Unstructured) ([]Part, error)

	// Pages are added to the console.
	Pages []Page

	// Flags adds the provider's flags to "serve", "dev", "doctor", "console" and "rbac". Start their names with Name,
	// because a later release of Bindery may take any other name. A flag's value is never logged if its
	// name contains "token", "password", "secret" or "credential", or ends in "-key".
	Flags func(*pflag.FlagSet)

	// CheckFlags validates the values of the provider's flags. Its error is reported as a usage error.
	CheckFlags func() error

	// Checks are run by "doctor", after the built-in checks.
	Checks []Check

	// Commands returns additional commands for the program. Start their names with Name. If one returns an error that has
	// the method ExitCode() int, the program exits with that code.
	Commands func() []*cobra.Command

	// Samples are the examples that "dev" creates and shows.
	Samples Samples
}

// A Check is a provider's own check in "doctor".
type Check struct {
	// Name says what is true if the check passes, such as "the cloud API answers".
	Name string

	// Run makes the check, with the credentials for the provider workspace. Its error should say what is
	// wrong and how to fix it.
	Run func(context.Context, *rest.Config) error

	// SkipIfForbidden is for a check that reads more than the provider's RBAC allows. If Run returns a Forbidden
	// error, "doctor" then reports the check as skipped, not as failed.
	SkipIfForbidden bool
}
