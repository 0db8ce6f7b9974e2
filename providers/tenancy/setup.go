package tenancy

import (
	"context"

	"github.com/bindery-kcp/bindery/providers/tenancy/internal/owner"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/tenants"
	"github.com/bindery-kcp/bindery/runtime"
)

// setup adds the provider's controllers to a manager, and the task for --default-tenants if that flag is set.
func (o *options) setup(_ context.Context, m *runtime.Manager) error {
	controller := &tenants.Controller{
		Settings: o.Settings,
		Owners: &owner.Source{
			File:          o.kubeconfig,
			MainConfig:    m.Multicluster().GetLocalManager().GetConfig(),
			MainTransport: m.ProviderConfig().Transport,
		},
	}
	if err := controller.Register(m); err != nil {
		return err
	}

	defaults := o.defaults
	defaults.Names = o.defaultNames()
	if len(defaults.Names) == 0 {
		return nil
	}
	return m.AddTask(runtime.Task{
		Name: "tenancy-default-tenants",
		When: runtime.OnLeader,
		Run:  func(ctx context.Context) error { return controller.EnsureDefaults(ctx, defaults) },
	})
}
