package cli

import (
	"context"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/bindery-kcp/bindery/runtime"
)

type serveOptions struct {
	connection
	selection
	config               runtime.Config
	publish, leaderElect bool
}

func (a *app) serveCommand() *cobra.Command {
	o := &serveOptions{selection: selection{all: a.providers}}
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve the providers' APIs to every workspace that binds them",
		Example: "  " + a.name + " serve --kubeconfig provider.kubeconfig --workspace root:provider",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return unlessStopped(cmd.Context(), a.serve(cmd.Context(), o))
		},
	}
	flags := cmd.Flags()
	o.connection.addFlags(flags, "provider")
	flags.BoolVar(&o.publish, "publish", true, "first install the providers' APIs in the workspace")
	flags.StringVar(&o.config.MetricsBindAddress, "metrics-bind-address", "127.0.0.1:8080", "`address` of /metrics; 0 turns it off")
	flags.StringVar(&o.config.HealthProbeBindAddress, "health-probe-bind-address", "127.0.0.1:8081", "`address` of /healthz and /readyz; 0 turns it off")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "reconcile only while holding a Lease in the workspace")
	o.selection.addFlags(flags)
	return cmd
}

func (a *app) serve(ctx context.Context, o *serveOptions) error {
	providers, err := o.chosen()
	if err != nil {
		return err
	}
	// These come first, so that a start that is going to fail changes nothing.
	if err := checkAddress(ctx, "metrics-bind-address", o.config.MetricsBindAddress); err != nil {
		return err
	}
	if err := checkAddress(ctx, "health-probe-bind-address", o.config.HealthProbeBindAddress); err != nil {
		return err
	}
	o.config.Log = a.newLog()
	if o.config.Rest, _, err = o.open(ctx); err != nil {
		return err
	}
	if o.leaderElect {
		o.config.LeaderElection = &runtime.LeaderElection{}
	}
	m, err := newManager(ctx, o.config, providers)
	if err != nil {
		return err
	}
	if o.publish {
		if err := publishAll(ctx, o.config.Rest, providers, o.config.Log); err != nil {
			return err
		}
	}
	return m.Start(ctx)
}

func checkAddress(ctx context.Context, flag, address string) error {
	if address == "0" || address == "" {
		return nil
	}
	if _, _, err := net.SplitHostPort(address); err != nil {
		return usagef("--%s %q is not HOST:PORT, :PORT or 0", flag, address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; stop what holds the port, or give --%s another address (0 turns it off)", err, flag)
	}
	return listener.Close()
}
