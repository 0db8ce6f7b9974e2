package cli

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// Together, these two keep the shutdown after Ctrl-C under 5 seconds. kcp's data survives being killed.
	devManagerGrace = 2 * time.Second
	devServerGrace  = 1500 * time.Millisecond

	// devSetupTimeout bounds everything between the start of kcp and the printed tour.
	devSetupTimeout = 3 * time.Minute
)

type devOptions struct {
	manager managerFlags
	dir     string
	release launcher.Release
	port    int
	keepKCP bool
	stopKCP bool
}

func (a *app) devCommand() *cobra.Command {
	o := &devOptions{}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Try the providers on a local kcp",
		Long: "Start a real kcp on loopback, publish and serve the providers, and bind two sample tenants.\n\n" +
			"It runs the kcp of --kcp-version, or else the one in KCP_BINARY, or else the version that last ran in --dir.\n" +
			"For a new folder, it builds " + launcher.BuiltInKCP + " once from Go modules. " +
			"Without Go, it downloads " + launcher.DefaultRelease + ".",
		Example: a.examples("dev", "dev --keep-kcp --port 6443", "dev --dir /tmp/try --kcp-version "+launcher.DefaultRelease),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.stopKCP {
				return a.stopKeptKCP(o.dir)
			}
			closeLog, err := a.setUpDevLogging(o, cmd.Flags())
			if err != nil {
				return err
			}
			defer closeLog()
			flushTraces, err := o.manager.setUpTracing(cmd.Context(), a.name)
			if err != nil {
				return err
			}
			defer flushTraces()
			return ignoreInterrupt(cmd.Context(), a.dev(cmd.Context(), o, cmd.Flags()))
		},
	}

	flags := cmd.Flags()
	flags.StringVar(&o.dir, "dir", ".bindery", "`folder` for kcp's data and admin.kubeconfig; the next start reuses them")
	flags.StringVar(&o.release.Version, "kcp-version", "",
		"download and run the official kcp release of this `version`, such as "+launcher.DefaultRelease)
	flags.StringVar(&o.release.Mirror, "kcp-mirror", launcher.OfficialMirror,
		"`URL` to download kcp from, with a folder for each release")
	flags.IntVar(&o.port, "port", 0, "loopback `port` of kcp, for a new --dir (default: a free one)")
	flags.BoolVar(&o.keepKCP, "keep-kcp", false, "leave kcp running at the end, so that the next start with this --dir is quick")
	flags.BoolVar(&o.stopKCP, "stop-kcp", false, "only stop the kcp that --keep-kcp has left running")
	o.manager.providers.optsIntoAll = true
	o.manager.addFlags(flags, a.providers)
	a.validators[cmd] = o.validate
	return cmd
}

func (o *devOptions) validate() error {
	errs := errorList{o.manager.validate(), o.release.Check()}
	if o.dir == "" {
		errs.addf("--dir is empty")
	}
	if o.port < 0 || o.port > math.MaxUint16 {
		errs.addf("--port must be from 1 to %d", math.MaxUint16)
	}
	return errs.join()
}

func (a *app) dev(ctx context.Context, o *devOptions, flags *pflag.FlagSet) error {
	dir, err := filepath.Abs(o.dir)
	if err != nil {
		return err
	}
	kcp, err := a.startKCP(ctx, o, dir)
	if err != nil {
		return err
	}
	defer a.stopOrKeepKCP(kcp, o, dir)

	providers, err := o.providersWithSamples(ctx, kcp.Admin)
	if err != nil {
		return err
	}
	if err := writeSampleFiles(dir, providers, flags); err != nil {
		return err
	}

	setupCtx, cancelSetup := context.WithTimeout(ctx, devSetupTimeout)
	defer cancelSetup()
	env := &devEnvironment{providers: providers, kubeconfig: filepath.Join(dir, "admin.kubeconfig")}
	a.printf("Creating the workspaces")
	if err := env.createWorkspaces(setupCtx, kcp.Admin); err != nil {
		return err
	}
	if env.hasSampleBackend() {
		// It has no kubeconfig that could be read again, so the manager keeps these credentials.
		o.manager.config.Backends[devBackend] = env.configs[devBackend]
	}
	env.manager, err = o.newManager(ctx, env.configs[devProvider], dir)
	if err != nil {
		return err
	}
	a.printf("Publishing the APIs in %s", devProviderPath)
	publishOptions := publish.Options{AllowBreaking: o.manager.allowBreaking, Accept: o.manager.accept}
	if err := publishProviders(setupCtx, env.manager, providers, publishOptions, o.manager.config.Log); err != nil {
		return err
	}

	running, stopManager := startInBackground(ctx, env.manager)
	defer stopManager()
	// If the manager fails, the rest of the setup would only wait for its timeout.
	stopWatching := context.AfterFunc(running, cancelSetup)
	defer stopWatching()

	a.printf("Binding the sample tenants")
	err = env.populate(setupCtx)
	if err == nil {
		env.consoleLink, err = a.startDevConsole(running, env)
	}
	if err == nil {
		a.printTour(env)
	} else if running.Err() == nil {
		return err
	}

	select {
	case <-kcp.Exited():
		return fmt.Errorf("kcp has exited. The end of its log:\n%s", kcp.LogTail())
	case <-running.Done():
		if ctx.Err() != nil {
			return nil
		}
		return context.Cause(running)
	}
}

// newManager returns a manager whose webhooks listen on loopback, with a certificate below dir.
func (o *devOptions) newManager(ctx context.Context, cfg *rest.Config, dir string) (*runtime.Manager, error) {
	certDir := filepath.Join(dir, "webhooks")
	address, err := launcher.PrepareWebhooks(ctx, certDir)
	if err != nil {
		return nil, err
	}
	o.manager.config.Webhooks = &runtime.WebhookServer{BindAddress: address, CertDir: certDir, URL: "https://" + address}
	o.manager.config.GracePeriod = devManagerGrace / 4
	return o.manager.newManager(ctx, cfg)
}

// startInBackground starts a manager. The returned context ends when the manager does, with its error as
// the cause. stop stops the manager, and waits for at most devManagerGrace.
func startInBackground(ctx context.Context, m *runtime.Manager) (running context.Context, stop func()) {
	running, cancel := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		cancel(m.Start(running))
	}()

	return running, func() {
		cancel(nil)
		select {
		case <-stopped:
		case <-time.After(devManagerGrace):
		}
	}
}
