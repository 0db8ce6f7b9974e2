package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

func createsTenants(p provider.Provider) bool { return p.Samples.Tenants != nil }

// tenantCreator returns the provider that creates the sample tenants' workspaces, or nil if none does.
func (e *devEnvironment) tenantCreator() *provider.Provider {
	if i := slices.IndexFunc(e.providers, createsTenants); i >= 0 {
		return &e.providers[i]
	}
	return nil
}

// tenantProviders returns the providers whose exports the sample tenants bind. The exports of a provider
// that creates tenants are bound in root instead.
func (e *devEnvironment) tenantProviders() []provider.Provider {
	return slices.DeleteFunc(slices.Clone(e.providers), createsTenants)
}

// createTenants has a provider create the sample tenants that do not exist yet, and waits until they are ready.
func (e *devEnvironment) createTenants(ctx context.Context, creator *provider.Provider) error {
	root, err := e.clientFor("root")
	if err != nil {
		return err
	}
	providerClient, err := e.clientFor(devProvider)
	if err != nil {
		return err
	}
	for _, export := range creator.Exports {
		if err := e.bind(ctx, "root", export.Name); err != nil {
			return fmt.Errorf("root: %w", err)
		}
	}

	missing, err := missingWorkspaces(ctx, root, devTenants)
	if err != nil {
		return err
	}
	inProvider, inRoot := creator.Samples.Tenants(provider.SampleTenants{
		Names:        missing,
		Exports:      e.tenantExports(),
		ProviderPath: devProviderPath,
	})

	if err := createAll(ctx, providerClient, inProvider); err != nil {
		return fmt.Errorf("provider %q: %w", creator.Name, err)
	}
	if err := createAll(ctx, root, inRoot); err != nil {
		return fmt.Errorf("provider %q: %w", creator.Name, err)
	}
	for _, obj := range inRoot {
		err := kcpclient.Poll(ctx, func(ctx context.Context) error { return checkReady(ctx, root, obj) })
		if err != nil {
			return fmt.Errorf("provider %q: the sample %q: %w", creator.Name, obj.GetName(), err)
		}
	}
	return nil
}

func missingWorkspaces(ctx context.Context, parent client.Client, names []string) ([]string, error) {
	var missing []string
	for _, name := range names {
		err := parent.Get(ctx, client.ObjectKey{Name: name}, &tenancyv1alpha1.Workspace{})
		if apierrors.IsNotFound(err) {
			missing = append(missing, name)
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
}

func createAll(ctx context.Context, c client.Client, samples []client.Object) error {
	for _, obj := range samples {
		if err := createSample(ctx, c, obj); err != nil {
			return fmt.Errorf("creating the sample %q: %w", obj.GetName(), err)
		}
	}
	return nil
}

// checkReady reads an object of any Go type, and returns an error unless its Ready condition is true.
func checkReady(ctx context.Context, c client.Client, obj client.Object) error {
	if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return err
	}
	text, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	var fields struct {
		Status struct{ Conditions []metav1.Condition }
	}
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}

	ready := meta.FindStatusCondition(fields.Status.Conditions, "Ready")
	if ready == nil {
		return errors.New("it has not been reconciled")
	}
	if ready.Status != metav1.ConditionTrue {
		return errors.New(ready.Message)
	}
	return nil
}
