package provider

import "sigs.k8s.io/controller-runtime/pkg/client"

// Samples describe what the "dev" command creates and prints to demonstrate a provider. An object or file
// that exists from an earlier run is left unchanged.
type Samples struct {
	// InTenant lists the objects to create in each sample tenant's workspace.
	InTenant []client.Object

	// InProvider lists the objects to create in the provider workspace.
	InProvider []client.Object

	// InBackend lists the objects to create in the backend named "sample", which is a workspace of the same kcp. "dev"
	// creates that backend only if the user names none. Without it, "dev" skips all samples of a provider that sets this.
	InBackend []client.Object

	// Exports names the exports that appear once the InProvider objects exist, such as a Blueprint's. The sample
	// tenants bind them, in addition to the provider's own exports.
	Exports []string

	// Files maps the name of one of the provider's flags to the content of a YAML file. Unless the user has
	// set that flag, "dev" writes the file into its folder and sets the flag to the file's path.
	Files map[string][]byte

	// Tenants is a callback for a provider that creates workspaces. If it is set, "dev" binds the provider's exports
	// in root, and lets the provider create the sample tenants there. The callback returns the objects to create in
	// the provider workspace and in root. "dev" waits until each object in root has a true Ready condition.
	Tenants func(SampleTenants) (inProvider, inParent []client.Object)

	// Tour holds shell commands for the user to try, which "dev" prints once it is ready. The commands may assume
	// that kubectl points at a tenant. If Tenants is set, this tour comes first, starts in root, and must switch
	// kubectl to a tenant. "dev" replaces {{program}} with the path of the program, and {{kubeconfig}} with that of
	// the administrator's kubeconfig, whose context "provider" is the workspace root:provider.
	// Defaults to a command that lists the provider's kinds.
	Tour string
}

// SampleTenants describes the workspaces that "dev" asks a provider to create.
type SampleTenants struct {
	// Names are the names of the workspaces that do not exist yet.
	Names []string
	// Exports are the names of the exports that each workspace must bind.
	Exports []string
	// ProviderPath is the path of the workspace that has those exports.
	ProviderPath string
}
