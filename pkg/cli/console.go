package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/console"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/doctor"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// consoleHelpFlags are those that the help shows. The others only describe the deployment, and would bury these.
var consoleHelpFlags = []string{
	"bind-address", "cert-dir", "endpoint-host", "endpoint-kubeconfig", "kubeconfig", "namespace", "providers", "workspace",
}

type consoleOptions struct {
	// doctorOptions describe the deployment, whose findings the console shows.
	doctorOptions
	bindAddress string
	certDir     string

	// certificate is read from certDir. It is nil without one.
	certificate *tls.Certificate
}

func (a *app) consoleCommand() *cobra.Command {
	o := &consoleOptions{}
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Show exports, tenants and their objects in a browser",
		Long: "Show exports, tenants and their objects in a browser.\n\n" +
			"The page is read-only, and is read with your credentials. Whoever has the link that this prints can see it.\n" +
			"Run it with the same --config as \"serve\". Like \"doctor\", it also takes the provider and replica flags of \"serve\".",
		Example: a.examples("console --workspace root:provider", "console --bind-address :8443 --cert-dir tls"),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			link, wait, err := a.startConsole(cmd.Context(), o, cmd.Flags())
			if err != nil {
				return err
			}
			a.printf("The console is at %s\nCtrl-C stops it.", link)
			return wait()
		},
	}
	o.addFlags(cmd.Flags(), programName(a.providers))
	o.providers.addFlags(cmd.Flags(), a.providers)
	cmd.Flags().VisitAll(func(f *pflag.Flag) { f.Hidden = !slices.Contains(consoleHelpFlags, f.Name) })
	a.validators[cmd] = func() error { return errors.Join(o.validate(), o.validateListener()) }
	return cmd
}

// addFlags adds all but those about the providers.
func (o *consoleOptions) addFlags(flags *pflag.FlagSet, programName string) {
	o.stuckAfter = defaultStuckAfter
	o.connection.addFlags(flags, "provider")
	o.deployment.addFlags(flags, programName)
	flags.StringVar(&o.bindAddress, "bind-address", "127.0.0.1:0", "`address` of the page; port 0 takes a free one")
	flags.StringVar(&o.certDir, "cert-dir", "", "`folder` with tls.crt and tls.key; required unless the address is loopback")
}

func (o *consoleOptions) validateListener() error {
	host, _, err := net.SplitHostPort(o.bindAddress)
	if err != nil {
		return fmt.Errorf("--bind-address %q is not HOST:PORT or :PORT", o.bindAddress)
	}
	if o.certDir == "" {
		if !isLoopback(host) {
			return fmt.Errorf("--bind-address %q is not loopback, so it needs --cert-dir, or the link would be sent unencrypted", o.bindAddress)
		}
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(filepath.Join(o.certDir, "tls.crt"), filepath.Join(o.certDir, "tls.key"))
	if err != nil {
		return fmt.Errorf("--cert-dir: %w; give a folder with tls.crt and tls.key", err)
	}
	o.certificate = &certificate
	return nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// servesHost ignores the port, which a tunnel may have changed.
func (o *consoleOptions) servesHost(host string) bool {
	return isLoopback(host) || (o.certificate != nil && o.certificate.Leaf.VerifyHostname(host) == nil)
}

// originOf returns the start of the link. With TLS, it has a name that the certificate is valid for.
func (o *consoleOptions) originOf(listener net.Listener) string {
	if o.certificate == nil {
		return "http://" + listener.Addr().String()
	}
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if leaf := o.certificate.Leaf; leaf.VerifyHostname(host) != nil && len(leaf.DNSNames) > 0 {
		host = leaf.DNSNames[0]
	} else if leaf.VerifyHostname(host) != nil && len(leaf.IPAddresses) > 0 {
		host = leaf.IPAddresses[0].String()
	}
	return "https://" + net.JoinHostPort(host, port)
}

// startConsole serves the console until ctx ends. wait returns once it has stopped.
func (a *app) startConsole(ctx context.Context, o *consoleOptions, flags *pflag.FlagSet) (link string, wait func() error, _ error) {
	workspace, err := a.openWithTypes(ctx, &o.connection)
	if err != nil {
		return "", nil, err
	}
	options, err := a.consoleContent(workspace, o, flags)
	if err != nil {
		return "", nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.bindAddress)
	if err != nil {
		return "", nil, fmt.Errorf("%w; give --bind-address another address", err)
	}
	if o.certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*o.certificate}})
	}

	group, ctx := errgroup.WithContext(ctx)
	watcher := fleet.NewWatcher(workspace, exportNames(a.providers))
	pages := console.New(ctx, options, watcher, o.servesHost)
	server := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	group.Go(func() error {
		watcher.Run(ctx)
		return server.Close()
	})
	group.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	return o.originOf(listener) + pages.Path(), group.Wait, nil
}

func (a *app) consoleContent(workspace *survey.Workspace, o *consoleOptions, flags *pflag.FlagSet) (console.Options, error) {
	var leaseReader client.Reader = workspace
	leaseConfig, err := o.deployment.loadLeaseConfig()
	if leaseConfig != nil {
		leaseReader, err = kcpclient.New(leaseConfig, workspace.Scheme())
	}
	// Unless --providers says which run, the console has the pages of all.
	providers := a.providers
	if flags.Changed("providers") {
		providers = o.providers.chosen
	}

	return console.Options{
		Workspace:       workspace,
		Namespace:       o.deployment.namespace,
		Providers:       providers,
		Program:         a.name,
		ConnectionFlags: formatSetFlags(flags, "kubeconfig", "workspace"),
		Doctor: func(ctx context.Context) (findings []doctor.Finding) {
			a.runChecks(ctx, &o.doctorOptions, flags, func(finding doctor.Finding) { findings = append(findings, finding) })
			return findings
		},
		Leases: func(ctx context.Context) ([]coordinationv1.Lease, error) { return o.readLeases(ctx, leaseReader) },
		Details: func(ctx context.Context, export string, obj survey.Object) (provider.Details, error) {
			reader, err := a.newObjectReader(ctx, workspace, o.deployment.namespace, obj.Tenant.Cluster)
			if err != nil {
				return provider.Details{}, err
			}
			return reader.detailsOf(export, obj), nil
		},
	}, err
}

// readLeases returns the Leases of the program's replicas, in whichever mode those run.
func (o *consoleOptions) readLeases(ctx context.Context, reader client.Reader) ([]coordinationv1.Lease, error) {
	deployment := o.deployment.summary()
	var list coordinationv1.LeaseList
	err := reader.List(ctx, &list, client.InNamespace(deployment.LeaseNamespace))
	global := deployment.LeaseMode.Global
	ours := regexp.MustCompile(`^` + regexp.QuoteMeta(global) + `($|-shard-|-partition-|-bucket-)`)
	return slices.DeleteFunc(list.Items, func(lease coordinationv1.Lease) bool { return !ours.MatchString(lease.Name) }), err
}
