package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

// tenantCreator returns the provider that makes the sample tenants, if there is one.
func (s *sandbox) tenantCreator() *provider.Provider {
	if i := slices.IndexFunc(s.providers, makesTenants); i >= 0 {
		return &s.providers[i]
	}
	return nil
}

func makesTenants(p provider.Provider) bool { return p.Samples.Tenants != nil }

// forTenants returns the providers whose exports the sample tenants bind.
func (s *sandbox) forTenants() []provider.Provider {
	return slices.DeleteFunc(slices.Clone(s.providers), makesTenants)
}

// createTenants has the tenantCreator make those of the sample tenants that are missing, and waits for them.
func (s *sandbox) createTenants(ctx context.Context, m *runtime.Manager) error {
	p := s.tenantCreator()
	if p == nil {
		return nil
	}
	root, errRoot := kcpclient.New(s.contexts["root"], m.ProviderClient().Scheme())
	home, errHome := kcpclient.New(s.contexts[devProvider], m.ProviderClient().Scheme())
	if err := errors.Join(errRoot, errHome); err != nil {
		return err
	}
	wanted := provider.SampleTenants{Exports: s.exports(), ProviderPath: "root:" + devProvider}
	for _, export := range p.Exports {
		if err := binding.Bind(ctx, s.contexts["root"], binding.Ref{Path: logicalcluster.NewPath(wanted.ProviderPath), Name: export.Name}); err != nil {
			return fmt.Errorf("root: %w", err)
		}
	}
	for _, name := range devTenants {
		if err := root.Get(ctx, client.ObjectKey{Name: name}, &tenancyv1alpha1.Workspace{}); apierrors.IsNotFound(err) {
			wanted.Names = append(wanted.Names, name)
		} else if err != nil {
			return err
		}
	}
	inProvider, inParent := p.Samples.Tenants(wanted)
	for i, obj := range slices.Concat(inProvider, inParent) {
		if err := createSample(ctx, map[bool]client.Client{true: home, false: root}[i < len(inProvider)], obj); err != nil {
			return fmt.Errorf("provider %q: creating the sample %q: %w", p.Name, obj.GetName(), err)
		}
	}
	for _, obj := range inParent {
		if err := kcpclient.Poll(ctx, func(ctx context.Context) error { return readyIn(ctx, root, obj) }); err != nil {
			return fmt.Errorf("provider %q: the sample %q: %w", p.Name, obj.GetName(), err)
		}
	}
	return nil
}

func readyIn(ctx context.Context, c client.Client, obj client.Object) error {
	if err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return err
	}
	var state struct {
		Status struct{ Conditions []metav1.Condition }
	}
	text, err := json.Marshal(obj)
	if err := errors.Join(err, json.Unmarshal(text, &state)); err != nil {
		return err
	}
	if ready := meta.FindStatusCondition(state.Status.Conditions, "Ready"); ready == nil {
		return errors.New("it has not been reconciled")
	} else if ready.Status != metav1.ConditionTrue {
		return errors.New(ready.Message)
	}
	return nil
}
