package cli

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime"
)

type serveOptions struct {
	connection connectionFlags
	manager    managerFlags
	deployment deploymentFlags
	webhooks   runtime.WebhookServer
}

func (a *app) serveCommand() *cobra.Command {
	o := &serveOptions{}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the providers' APIs to every workspace that binds them",
		Example: a.examples(
			"serve --kubeconfig provider.kubeconfig --workspace root:provider",
			"serve --config bindery.yaml --leader-elect",
		),
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return ignoreInterrupt(cmd.Context(), a.serve(cmd.Context(), o, cmd.Flags()))
		},
	}

	flags := cmd.Flags()
	config := &o.manager.config
	o.connection.addFlags(flags, "provider")
	flags.StringVar(&config.MetricsBindAddress, "metrics-bind-address", "127.0.0.1:8080",
		"`address` of /metrics; 0 turns it off")
	flags.StringVar(&config.MetricsCertDir, "metrics-cert-dir", "",
		"`folder` with tls.crt and tls.key, to serve /metrics over TLS")
	flags.BoolVar(&config.MetricsAuthorize, "metrics-authorize", false,
		"serve /metrics only to bearer tokens that RBAC in the provider workspace allows to get that URL")
	flags.StringVar(&config.HealthProbeBindAddress, "health-probe-bind-address", "127.0.0.1:8081",
		"`address` of /healthz and /readyz; 0 turns it off")
	flags.StringVar(&o.webhooks.BindAddress, "webhook-bind-address", "127.0.0.1:9443",
		"`address` of the admission and conversion webhooks, if a provider has any")
	flags.StringVar(&o.webhooks.CertDir, "webhook-cert-dir", "", "`folder` with tls.crt, tls.key and ca.crt for the webhooks")
	flags.StringVar(&o.webhooks.URL, "webhook-url", "",
		"`URL` at which kcp reaches the webhooks; without it, their configuration is not published")
	flags.DurationVar(&config.GracePeriod, "grace-period", 15*time.Second,
		"how long running reconciles may continue after SIGTERM")
	o.deployment.addFlags(flags, programName(a.providers))
	o.manager.addFlags(flags, a.providers)
	a.validators[cmd] = o.validate
	return cmd
}

func (o *serveOptions) validate() error {
	config := &o.manager.config
	errs := errorList{
		o.connection.validate(),
		o.manager.validate(),
		o.deployment.validate(),
		validateAddress("metrics-bind-address", config.MetricsBindAddress),
		validateAddress("health-probe-bind-address", config.HealthProbeBindAddress),
	}
	if config.MetricsAuthorize && config.MetricsCertDir == "" {
		errs.addf("--metrics-authorize needs --metrics-cert-dir, or tokens would be sent unencrypted")
	}

	if config.GracePeriod < 0 {
		errs.addf("--grace-period cannot be negative")
	}
	if config.GracePeriod == 0 {
		config.GracePeriod = -1 // In runtime.Config, zero means the default, and a negative value means none.
	}

	if o.webhooks.CertDir != "" {
		config.Webhooks = &o.webhooks
		errs.add(o.webhooks.Validate())
	} else if o.webhooks.URL != "" {
		errs.addf("--webhook-url needs --webhook-cert-dir")
	}

	errs.add(o.deployment.applyTo(config))
	return errs.join()
}

func (a *app) serve(ctx context.Context, o *serveOptions, flags *pflag.FlagSet) error {
	// The ports are checked before anything is published, so that a start that is bound to fail changes nothing.
	if err := o.checkAddressesFree(ctx); err != nil {
		return err
	}
	cfg, _, err := o.connection.connectToWorkspace(ctx)
	if err != nil {
		return err
	}

	o.manager.setUpLogging(o.manager.newLogHandler(a.stderr, o.manager.level), flags)
	flushTraces, err := o.manager.setUpTracing(ctx, a.name)
	if err != nil {
		return err
	}
	defer flushTraces()
	o.connection.applyTo(&o.manager.config)
	m, err := o.manager.newManager(ctx, cfg)
	if err != nil {
		return err
	}
	if err := metrics.Registry.Register(readyGauge(m)); err != nil {
		return err
	}

	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if o.deployment.publish && o.deployment.usesLeaderElection() {
		if err := o.dryRunPublish(ctx, m); err != nil {
			return err
		}
	}
	if o.deployment.publish {
		if err := errors.Join(o.holdUntilPublished(m), m.AddTask(o.publishTask(m, stop))); err != nil {
			return err
		}
	}

	if err := m.Start(running); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return nil // A signal has stopped the manager.
	}
	return context.Cause(running)
}

func (o *serveOptions) checkAddressesFree(ctx context.Context) error {
	config := o.manager.config
	if err := checkAddressFree(ctx, "metrics-bind-address", config.MetricsBindAddress); err != nil {
		return err
	}
	if err := checkAddressFree(ctx, "health-probe-bind-address", config.HealthProbeBindAddress); err != nil {
		return err
	}
	return checkAddressFree(ctx, "pprof-bind-address", config.PprofBindAddress)
}

// readyGauge exports the manager's readiness. The command registers it, and not the runtime, because a
// program that uses the runtime directly can have several managers.
func readyGauge(m *runtime.Manager) prometheus.Collector {
	options := prometheus.GaugeOpts{Name: "bindery_ready", Help: "1 if /readyz passes, and 0 if it names a cause."}
	return prometheus.NewGaugeFunc(options, func() float64 {
		if m.Ready() != nil {
			return 0
		}
		return 1
	})
}
