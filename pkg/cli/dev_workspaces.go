package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

// The workspaces of "dev" are children of root. Each has a context of its name in admin.kubeconfig.
const (
	devProvider     = "provider"
	devProviderPath = "root:" + devProvider
	// devBackend is also the name of the backend that this workspace stands in for.
	devBackend = "sample"
)

var devTenants = []string{"tenant-a", "tenant-b"}

// A devEnvironment is what "dev" sets up on its kcp: a provider workspace and the sample tenants.
type devEnvironment struct {
	providers []provider.Provider
	// kubeconfig is the path of admin.kubeconfig.
	kubeconfig string
	// configs has an administrator's credentials for root and for each workspace, by name.
	configs map[string]*rest.Config
	// manager serves the providers.
	manager *runtime.Manager
	// consoleLink is set once the console runs.
	consoleLink string
}

// createWorkspaces creates the workspaces and writes the kubeconfig. If a provider creates the tenants'
// workspaces, it leaves those to that provider.
func (e *devEnvironment) createWorkspaces(ctx context.Context, admin *rest.Config) error {
	root, err := kcpclient.New(admin, kcpclient.NewScheme())
	if err != nil {
		return err
	}

	toCreate := []string{devProvider}
	if e.hasSampleBackend() {
		toCreate = append(toCreate, devBackend)
	}
	e.configs = map[string]*rest.Config{"root": admin}
	for _, name := range slices.Concat(toCreate, devTenants) {
		cfg, _, err := kcpapi.WorkspaceConfig(admin, "root:"+name)
		if err != nil {
			return err
		}
		e.configs[name] = cfg
	}

	if e.tenantCreator() == nil {
		toCreate = append(toCreate, devTenants...)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range toCreate {
		group.Go(func() error {
			_, err := kcpclient.EnsureWorkspace(ctx, root, name)
			return err
		})
	}
	errCreate := group.Wait()
	return errors.Join(errCreate, launcher.WriteKubeconfig(e.kubeconfig, "root", e.configs))
}

// clientFor returns an administrator's client for a workspace, which knows the providers' types.
func (e *devEnvironment) clientFor(workspace string) (client.Client, error) {
	return kcpclient.New(e.configs[workspace], e.manager.ProviderClient().Scheme())
}

// bind binds an export of the provider workspace in another workspace, and accepts its claims.
func (e *devEnvironment) bind(ctx context.Context, workspace, export string) error {
	ref := binding.Ref{Path: logicalcluster.NewPath(devProviderPath), Name: export}
	return binding.Bind(ctx, e.configs[workspace], ref)
}

// tenantExports returns the names of the exports that the sample tenants bind.
func (e *devEnvironment) tenantExports() []string {
	names := exportNames(e.tenantProviders())
	for _, p := range e.providers {
		names = append(names, p.Samples.Exports...)
	}
	return names
}
