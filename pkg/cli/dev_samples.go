package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

// populate binds the sample tenants, gives them their samples, and waits until they are served.
func (s *sandbox) populate(ctx context.Context, m *runtime.Manager) error {
	if err := s.createSamples(ctx, m, devProvider, func(p provider.Provider) []client.Object { return p.Samples.InProvider }); err != nil {
		return err
	}
	for _, name := range s.exports() {
		err := kcpclient.Poll(ctx, func(ctx context.Context) error {
			return m.ProviderReader().Get(ctx, client.ObjectKey{Name: name}, &apisv1alpha1.APIExportEndpointSlice{})
		})
		if err != nil {
			return fmt.Errorf("the export %q has not been published: %w", name, err)
		}
	}
	if err := s.createTenants(ctx, m); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, name := range devTenants {
		group.Go(func() error { return s.populateTenant(groupCtx, m, name) })
	}
	return group.Wait()
}

func (s *sandbox) populateTenant(ctx context.Context, m *runtime.Manager, name string) error {
	for _, export := range s.exports() {
		ref := binding.Ref{Path: logicalcluster.NewPath("root:" + devProvider), Name: export}
		if err := binding.Bind(ctx, s.contexts[name], ref); err != nil {
			return fmt.Errorf("root:%s: %w", name, err)
		}
		err := kcpclient.Poll(ctx, func(context.Context) error {
			if _, ok := m.TenantByPath(export, logicalcluster.NewPath("root:"+name)); !ok {
				return errors.Join(fmt.Errorf("root:%s is not served for export %q", name, export), m.Ready())
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	// The samples should meet the webhooks.
	if err := kcpclient.Poll(ctx, func(context.Context) error { return m.Ready() }); err != nil {
		return err
	}
	return s.createSamples(ctx, m, name, func(p provider.Provider) []client.Object { return p.Samples.InTenant })
}

func (s *sandbox) exports() []string {
	names := exportNames(s.forTenants())
	for _, p := range s.providers {
		names = append(names, p.Samples.Exports...)
	}
	return names
}

func (s *sandbox) createSamples(ctx context.Context, m *runtime.Manager, name string, of func(provider.Provider) []client.Object) error {
	c, err := kcpclient.New(s.contexts[name], m.ProviderClient().Scheme())
	if err != nil {
		return err
	}
	for _, p := range s.providers {
		for _, sample := range of(p) {
			obj, _ := sample.DeepCopyObject().(client.Object)
			if namespaced, _ := c.IsObjectNamespaced(obj); namespaced && obj.GetNamespace() == "" {
				obj.SetNamespace("default")
			}
			if err := createSample(ctx, c, obj); err != nil {
				return fmt.Errorf("provider %q: creating the sample %q in root:%s: %w", p.Name, obj.GetName(), name, err)
			}
		}
	}
	return nil
}

// createSample retries an outage: for a moment, kcp may still call the webhooks of the last start.
func createSample(ctx context.Context, c client.Client, obj client.Object) (refusal error) {
	err := kcpclient.Poll(ctx, func(ctx context.Context) error {
		if refusal = client.IgnoreAlreadyExists(c.Create(ctx, obj)); apierror.IsOutage(refusal) {
			return refusal
		}
		return nil
	})
	return cmp.Or(err, refusal)
}

// writeSampleFiles keeps a file that is there, since the user may have edited it, and a flag that the user has set.
func writeSampleFiles(dir string, providers []provider.Provider, flags *pflag.FlagSet) error {
	for _, p := range providers {
		for flag, content := range p.Samples.Files {
			if flags.Changed(flag) {
				continue
			}
			name := filepath.Join(dir, flag+".yaml")
			_, err := os.Stat(name)
			if errors.Is(err, fs.ErrNotExist) {
				err = os.WriteFile(name, content, 0o600)
			}
			if err := errors.Join(err, flags.Set(flag, name)); err != nil {
				return fmt.Errorf("provider %q: the sample file for --%s: %w", p.Name, flag, err)
			}
		}
	}
	return nil
}
