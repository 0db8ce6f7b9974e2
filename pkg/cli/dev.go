package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	devProvider = "provider"
	// Between them, these two keep the stop after Ctrl-C under 5 s. kcp's data survives a kill.
	devManagerGrace, devServerGrace = 2 * time.Second, 1500 * time.Millisecond
	devSetupTimeout                 = 3 * time.Minute
)

var devTenants = []string{"tenant-a", "tenant-b"}

// A sandbox is the workspaces of "dev". Each is a child of root, and a context in the kubeconfig.
type sandbox struct {
	providers  []provider.Provider
	contexts   map[string]*rest.Config
	kubeconfig string
}

func (a *app) devCommand() *cobra.Command {
	o := &managerOptions{selection: selection{all: a.providers}}
	release := &launcher.Release{}
	server := launcher.Options{Progress: a.stderr, Release: release}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Try the providers out on a kcp of their own",
		Long: "Start a real kcp on loopback, publish and serve the providers, and bind two sample tenants.\n" +
			"The kcp is that of --kcp-version, or else that in KCP_BINARY, or else the one that the folder had.\n" +
			"A new folder gets " + launcher.BuiltInKCP + ", built once from Go modules, or without Go the release " + launcher.DefaultRelease + ".",
		Example: a.examples("dev", "dev --dir /tmp/try --kcp-version "+launcher.DefaultRelease),
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.startLog(a.stderr, cmd.Flags())
			return unlessStopped(cmd.Context(), a.dev(cmd.Context(), server, o, cmd.Flags()))
		},
	}
	cmd.Flags().StringVar(&server.Dir, "dir", ".bindery", "`folder` for the data and admin.kubeconfig; a second start carries on")
	cmd.Flags().StringVar(&release.Version, "kcp-version", "", "download and run the official kcp release of this `version`, such as "+launcher.DefaultRelease)
	cmd.Flags().StringVar(&release.Mirror, "kcp-mirror", launcher.OfficialMirror, "`URL` below which each kcp release has a folder")
	o.addFlags(cmd.Flags())
	a.checks[cmd] = func() error {
		found := mistakes{o.check(), release.Check()}
		found.addIf(server.Dir == "", "--dir is empty")
		return errors.Join(found...)
	}
	return cmd
}

func (a *app) dev(ctx context.Context, server launcher.Options, o *managerOptions, flags *pflag.FlagSet) error {
	dir, err := filepath.Abs(server.Dir)
	if err != nil {
		return err
	}
	a.printf("Starting kcp in %s", dir)
	server.Dir = dir
	kcp, err := launcher.StartKCP(ctx, server)
	if err != nil {
		return err
	}
	defer kcp.Stop(devServerGrace)
	if err := writeSampleFiles(dir, o.chosen, flags); err != nil {
		return err
	}

	setup, cancel := context.WithTimeout(ctx, devSetupTimeout)
	defer cancel()
	s := &sandbox{providers: o.chosen, kubeconfig: filepath.Join(dir, "admin.kubeconfig")}
	if err := s.makeWorkspaces(setup, kcp.Admin); err != nil {
		return err
	}
	if err := publishAll(setup, s.contexts[devProvider], o.chosen, publish.Options{AllowBreaking: o.allowBreaking}, o.config.Log); err != nil {
		return err
	}
	certificates := filepath.Join(dir, "webhooks")
	address, err := launcher.PrepareWebhooks(ctx, certificates)
	if err != nil {
		return err
	}
	o.config.Webhooks = &runtime.WebhookServer{BindAddress: address, CertDir: certificates, URL: "https://" + address}
	o.config.GracePeriod = devManagerGrace / 4
	m, err := o.newManager(ctx, s.contexts[devProvider])
	if err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	stopped := make(chan struct{})
	go func() { stop(m.Start(running)); close(stopped) }()
	defer func() {
		stop(nil)
		select {
		case <-stopped:
		case <-time.After(devManagerGrace):
		}
	}()
	defer context.AfterFunc(running, cancel)()

	if err := s.populate(setup, m); err != nil && running.Err() == nil {
		return err
	} else if err == nil {
		a.printTour(s)
	}
	select {
	case <-kcp.Exited():
		return fmt.Errorf("kcp has ended. The end of its log:\n%s", kcp.LogTail())
	case <-running.Done():
		if ctx.Err() != nil {
			return nil
		}
		return context.Cause(running)
	}
}

func (s *sandbox) makeWorkspaces(ctx context.Context, admin *rest.Config) error {
	root, err := kcpclient.New(admin, kcpclient.NewScheme())
	if err != nil {
		return err
	}
	s.contexts = map[string]*rest.Config{"root": admin}
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range append([]string{devProvider}, devTenants...) {
		if s.contexts[name], _, err = kcpapi.WorkspaceConfig(admin, "root:"+name); err != nil {
			return err
		}
		if name != devProvider && s.tenantCreator() != nil {
			continue
		}
		group.Go(func() error {
			_, err := kcpclient.EnsureWorkspace(ctx, root, name)
			return err
		})
	}
	return errors.Join(group.Wait(), launcher.WriteKubeconfig(s.kubeconfig, "root", s.contexts))
}
