package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// populate creates the providers' samples, binds the sample tenants, and waits until the manager serves them.
func (e *devEnvironment) populate(ctx context.Context) error {
	if e.hasSampleBackend() {
		if err := e.createSamples(ctx, devBackend, samplesInBackend); err != nil {
			return err
		}
	}
	if err := e.createSamples(ctx, devProvider, samplesInProvider); err != nil {
		return err
	}
	// A sample can make its provider publish another export, as a Blueprint does.
	for _, export := range e.tenantExports() {
		if err := e.waitUntilPublished(ctx, export); err != nil {
			return fmt.Errorf("the export %q has not been published: %w", export, err)
		}
	}
	if creator := e.tenantCreator(); creator != nil {
		if err := e.createTenants(ctx, creator); err != nil {
			return err
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, tenant := range devTenants {
		group.Go(func() error { return e.populateTenant(ctx, tenant) })
	}
	return group.Wait()
}

// waitUntilPublished waits for the export's endpoint slice, which publishing creates after the export.
func (e *devEnvironment) waitUntilPublished(ctx context.Context, export string) error {
	return kcpclient.Poll(ctx, func(ctx context.Context) error {
		return e.manager.ProviderReader().Get(ctx, client.ObjectKey{Name: export}, &apisv1alpha1.APIExportEndpointSlice{})
	})
}

func (e *devEnvironment) populateTenant(ctx context.Context, tenant string) error {
	path := logicalcluster.NewPath("root:" + tenant)
	for _, export := range e.tenantExports() {
		if err := e.bind(ctx, tenant, export); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := e.waitUntilServed(ctx, export, path); err != nil {
			return err
		}
	}

	// Once the manager is ready, its webhooks are in place, and the samples pass through them.
	if err := kcpclient.Poll(ctx, func(context.Context) error { return e.manager.Ready() }); err != nil {
		return err
	}
	return e.createSamples(ctx, tenant, samplesInTenant)
}

func (e *devEnvironment) waitUntilServed(ctx context.Context, export string, tenant logicalcluster.Path) error {
	return kcpclient.Poll(ctx, func(context.Context) error {
		if _, ok := e.manager.TenantByPath(export, tenant); !ok {
			return errors.Join(fmt.Errorf("%s is not served for export %q", tenant, export), e.manager.Ready())
		}
		return nil
	})
}

func needsSampleBackend(p provider.Provider) bool { return len(p.Samples.InBackend) > 0 }

func (e *devEnvironment) hasSampleBackend() bool {
	return slices.ContainsFunc(e.providers, needsSampleBackend)
}

// providersWithSamples returns the chosen providers with the samples that suit the user's backends. A folder that
// has had the sample backend keeps it, because its sample objects are there.
func (o *devOptions) providersWithSamples(ctx context.Context, admin *rest.Config) ([]provider.Provider, error) {
	providers, backends := o.manager.providers.chosen, o.manager.config.Backends
	if len(backends) == 0 && o.manager.backends.file == "" {
		return providers, nil
	}
	root, err := kcpclient.New(admin, kcpclient.NewScheme())
	if err != nil {
		return nil, err
	}
	missing, err := missingWorkspaces(ctx, root, []string{devBackend})
	if len(missing) > 0 || backends[devBackend] != nil {
		return withoutBackendSamples(providers), nil
	}
	return providers, err
}

// withoutBackendSamples is for a user with backends of their own. Beside those, the sample backend would keep a
// Blueprint from choosing the only one.
func withoutBackendSamples(providers []provider.Provider) []provider.Provider {
	providers = slices.Clone(providers)
	for i, p := range providers {
		if needsSampleBackend(p) {
			providers[i].Samples = provider.Samples{}
		}
	}
	return providers
}

func samplesInBackend(s provider.Samples) []client.Object  { return s.InBackend }
func samplesInProvider(s provider.Samples) []client.Object { return s.InProvider }
func samplesInTenant(s provider.Samples) []client.Object   { return s.InTenant }

// createSamples creates, in one workspace, the objects that choose picks from each provider's samples.
func (e *devEnvironment) createSamples(
	ctx context.Context, workspace string, choose func(provider.Samples) []client.Object,
) error {
	c, err := e.clientFor(workspace)
	if err != nil {
		return err
	}
	for _, p := range e.providers {
		for _, sample := range choose(p.Samples) {
			obj, _ := sample.DeepCopyObject().(client.Object)
			namespaced, _ := c.IsObjectNamespaced(obj) // For an unknown kind, the create reports the error.
			if namespaced && obj.GetNamespace() == "" {
				obj.SetNamespace(metav1.NamespaceDefault)
			}
			if err := createSample(ctx, c, obj); err != nil {
				return fmt.Errorf("provider %q: creating the sample %q in root:%s: %w", p.Name, obj.GetName(), workspace, err)
			}
		}
	}
	return nil
}

// createSample creates an object unless it exists. It retries after a server error, because for a moment
// kcp can still call the webhooks at the address that they had at the last start.
func createSample(ctx context.Context, c client.Client, obj client.Object) error {
	var createErr error
	err := kcpclient.Poll(ctx, func(ctx context.Context) error {
		createErr = client.IgnoreAlreadyExists(c.Create(ctx, obj))
		if apierror.IsOutage(createErr) {
			return createErr
		}
		return nil
	})
	if err != nil {
		return err
	}
	return createErr
}

// writeSampleFiles writes the providers' sample files into dir, and points their flags at them. It leaves
// alone a flag that the user has set.
func writeSampleFiles(dir string, providers []provider.Provider, flags *pflag.FlagSet) error {
	for _, p := range providers {
		for flag, content := range p.Samples.Files {
			if flags.Changed(flag) {
				continue
			}
			name := filepath.Join(dir, flag+".yaml")
			errWrite := writeUnlessExists(name, content)
			if err := errors.Join(errWrite, flags.Set(flag, name)); err != nil {
				return fmt.Errorf("provider %q: the sample file for --%s: %w", p.Name, flag, err)
			}
		}
	}
	return nil
}

// writeUnlessExists keeps an existing file, because the user may have edited it.
func writeUnlessExists(name string, content []byte) error {
	_, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return os.WriteFile(name, content, 0o600)
	}
	return err
}
