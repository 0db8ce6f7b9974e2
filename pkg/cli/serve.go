package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

type serveOptions struct {
	connection
	managerOptions
	deployment deployment
	webhooks   runtime.WebhookServer
}

func (a *app) serveCommand() *cobra.Command {
	o := &serveOptions{managerOptions: managerOptions{selection: selection{all: a.providers}}}
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve the providers' APIs to every workspace that binds them",
		Example: a.examples("serve --kubeconfig provider.kubeconfig --workspace root:provider", "serve --config bindery.yaml --leader-elect"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return unlessStopped(cmd.Context(), a.serve(cmd.Context(), o, cmd.Flags()))
		},
	}
	flags := cmd.Flags()
	o.connection.addFlags(flags, "provider")
	flags.StringVar(&o.config.MetricsBindAddress, "metrics-bind-address", "127.0.0.1:8080", "`address` of /metrics; 0 turns it off")
	flags.StringVar(&o.config.MetricsCertDir, "metrics-cert-dir", "", "`folder` with tls.crt and tls.key, to serve /metrics over TLS")
	flags.BoolVar(&o.config.MetricsAuthorize, "metrics-authorize", false, "serve /metrics only to bearer tokens that may get that URL in the workspace")
	flags.StringVar(&o.config.HealthProbeBindAddress, "health-probe-bind-address", "127.0.0.1:8081", "`address` of /healthz and /readyz; 0 turns it off")
	flags.StringVar(&o.webhooks.BindAddress, "webhook-bind-address", "127.0.0.1:9443", "`address` of the webhooks, if a provider has any")
	flags.StringVar(&o.webhooks.CertDir, "webhook-cert-dir", "", "`folder` with tls.crt, tls.key and ca.crt for the webhooks")
	flags.StringVar(&o.webhooks.URL, "webhook-url", "", "`URL` at which kcp reaches the webhooks; without it, their configuration is not published")
	flags.DurationVar(&o.config.GracePeriod, "grace-period", 15*time.Second, "how long reconciles in flight may go on after SIGTERM")
	o.deployment.addFlags(flags)
	o.managerOptions.addFlags(flags)
	a.checks[cmd] = o.check
	return cmd
}

func (o *serveOptions) check() error {
	found := mistakes{o.connection.check(), o.managerOptions.check(), o.deployment.check()}
	found.checkAddress("metrics-bind-address", o.config.MetricsBindAddress)
	found.checkAddress("health-probe-bind-address", o.config.HealthProbeBindAddress)
	found.addIf(o.config.MetricsAuthorize && o.config.MetricsCertDir == "", "--metrics-authorize needs --metrics-cert-dir, or tokens would travel in the clear")
	found.addIf(o.config.GracePeriod < 0, "--grace-period cannot be negative")
	if o.config.GracePeriod == 0 {
		o.config.GracePeriod = -1
	}
	if o.webhooks.CertDir != "" {
		o.config.Webhooks = &o.webhooks
		found.add(o.webhooks.Validate())
	}
	found.addIf(o.webhooks.CertDir == "" && o.webhooks.URL != "", "--webhook-url needs --webhook-cert-dir")
	d := o.deployment
	o.config.Namespace, o.config.Shard, o.config.Partition, o.config.LeaderElection = d.namespace, d.shard, d.partition, d.election()
	return errors.Join(found...)
}

func (a *app) serve(ctx context.Context, o *serveOptions, flags *pflag.FlagSet) error {
	// These come first, so that a start that is going to fail changes nothing.
	for flag, address := range map[string]string{
		"metrics-bind-address": o.config.MetricsBindAddress, "health-probe-bind-address": o.config.HealthProbeBindAddress, "pprof-bind-address": o.config.PprofBindAddress,
	} {
		if err := tryAddress(ctx, flag, address); err != nil {
			return err
		}
	}
	cfg, _, err := o.open(ctx)
	if err != nil {
		return err
	}
	o.startLog(a.stderr, flags)
	o.config.ReloadRest = o.load
	m, err := o.newManager(ctx, cfg)
	if err != nil {
		return err
	}
	if err := metrics.Registry.Register(readyGauge(m)); err != nil {
		return err
	}
	running, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if o.deployment.publish {
		if err := o.tryPublishing(ctx, cfg); err != nil {
			return err
		}
		if err := m.AddTask(o.publisher(m.ProviderConfig(), fail)); err != nil {
			return err
		}
	}
	if err := m.Start(running); err != nil || ctx.Err() != nil {
		return err
	}
	return context.Cause(running)
}

// readyGauge is the command's and not the library's, since a process can have several managers.
func readyGauge(m *runtime.Manager) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "bindery_ready", Help: "1 if /readyz passes, and 0 if it names a cause."}, func() float64 {
		return map[bool]float64{true: 1}[m.Ready() == nil]
	})
}

func (o *serveOptions) publishing() publish.Options {
	return publish.Options{AllowBreaking: o.allowBreaking, KeepNewer: !o.allowBreaking}
}

// tryPublishing keeps a standby from looking ready until the day that it gets the Lease, and then failing.
func (o *serveOptions) tryPublishing(ctx context.Context, cfg *rest.Config) error {
	if o.config.LeaderElection == nil {
		return nil
	}
	options := o.publishing()
	options.DryRun = true
	if err := publishAll(ctx, cfg, o.chosen, options, slog.New(slog.DiscardHandler)); !apierror.IsOutage(err) {
		return err
	}
	return nil
}

// publisher runs under the global Lease. An outage is retried, and anything else ends the command.
func (o *serveOptions) publisher(cfg *rest.Config, fail context.CancelCauseFunc) runtime.Task {
	return runtime.Task{Name: "publish", Run: func(ctx context.Context) error {
		err := publishAll(ctx, cfg, o.chosen, o.publishing(), o.config.Log)
		if err == nil || ctx.Err() != nil || apierror.IsOutage(err) {
			return err
		}
		fail(err)
		return nil
	}}
}

func tryAddress(ctx context.Context, flag, address string) error {
	if address == "0" || address == "" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w; stop what holds the port, or give --%s another address (0 turns it off)", err, flag)
	}
	return listener.Close()
}
