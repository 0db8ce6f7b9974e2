package provider

import "sigs.k8s.io/controller-runtime/pkg/client"

// Samples are what "dev" sets up for a provider, and shows of it. One that exists already is left as it is.
type Samples struct {
	// InTenant are created in each sample tenant.
	InTenant []client.Object
	// InProvider are created in the provider workspace.
	InProvider []client.Object
	// Exports are those that come of InProvider. The sample tenants bind them too.
	Exports []string
	// Files has, by the name of one of its flags, a YAML file that is put in the folder of "dev" and given to that flag.
	Files map[string][]byte
	// Tenants, if set, makes the sample tenants, and their parent binds the provider's exports for that.
	// It returns the objects to create in the provider workspace and in the parent. Each of the latter must become Ready.
	Tenants func(SampleTenants) (inProvider, inParent []client.Object)
	// Tour is shell commands that are printed once all is served, for a kubectl that is in a tenant's workspace.
	// With Tenants they come first and start in the parent, and must leave KUBECONFIG at a tenant.
	// Default: a command that lists the provider's kinds.
	Tour string
}

// SampleTenants is what "dev" asks for: workspaces of some Names, which bind the Exports of the workspace at ProviderPath.
type SampleTenants struct {
	Names, Exports []string
	ProviderPath   string
}
