package kcptest

import (
	"io"
	"log/slog"
	"testing"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/bindery-kcp/bindery/pkg/internal/permissions"
	"github.com/bindery-kcp/bindery/pkg/internal/setup"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// A Service is a provider that is being served.
type Service struct {
	// Provider is the provider workspace.
	Provider *Workspace
	// Exports are the provider's, in its order.
	Exports []*Export
	// Manager runs until the test ends.
	Manager *runtime.Manager

	addToScheme []func(*kruntime.Scheme) error
}

// Serve calls [Workspace.Serve] on a new workspace of the shared kcp.
func Serve(t testing.TB, p provider.Provider, flags ...string) *Service {
	t.Helper()
	return Shared(t).Workspace(t).Serve(t, p, flags...)
}

// Serve runs a provider in w until the test ends, with only the RBAC that the "rbac" command prints for it. It calls the
// provider's Setup, publishes its APIs, starts the manager, and returns once that is ready.
//
// flags are the provider's own, such as "--widgets-region=east". To give the manager a backend or other settings,
// set the provider's Configure.
func (w *Workspace) Serve(t testing.TB, p provider.Provider, flags ...string) *Service {
	t.Helper()
	must(t, parseFlags(p, flags))
	providers := []provider.Provider{p}
	rules := permissions.For(permissions.Deployment{Namespace: metav1.NamespaceDefault}, providers)
	config := runtime.Config{
		Rest:     w.serviceAccount(t, rules),
		Log:      slog.New(slog.NewTextHandler(t.Output(), nil)),
		Webhooks: Webhooks(t),
	}
	m, err := setup.NewManager(config, providers)
	must(t, err)
	must(t, setup.Providers(t.Context(), m, providers))

	s := &Service{Provider: w, Manager: m, addToScheme: p.AddToScheme}
	must(t, publish.Options{}.Install(timeoutContext(t), w.Config, p.CRDs...))
	for _, export := range p.Exports {
		s.Exports = append(s.Exports, w.PublishFor(t, m, export))
	}

	stopped, _ := run(t, m)
	Eventually(t, func() error {
		select {
		case <-stopped:
			t.FailNow() // run has reported the cause.
		default:
		}
		return m.Ready()
	})
	return s
}

func parseFlags(p provider.Provider, args []string) error {
	flags := pflag.NewFlagSet(p.Name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if p.Flags != nil {
		p.Flags(flags)
	}
	if err := flags.Parse(args); err != nil || p.CheckFlags == nil {
		return err
	}
	return p.CheckFlags()
}

// Tenant creates a workspace that binds all of the service's exports and accepts their claims. Its Client knows
// the provider's types.
func (s *Service) Tenant(t testing.TB) *Workspace {
	t.Helper()
	tenant := s.Provider.server.Workspace(t)
	for _, export := range s.Exports {
		tenant.Bind(t, export)
	}
	tenant.service = s
	return tenant
}
