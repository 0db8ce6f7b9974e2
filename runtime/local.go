package runtime

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// newLocal returns the controller-runtime manager of the provider workspace.
func (m *Manager) newLocal(cfg *rest.Config) (manager.Manager, error) {
	options := manager.Options{
		Scheme:                  m.scheme,
		Logger:                  m.log,
		BaseContext:             func() context.Context { return logr.NewContext(context.Background(), m.log) },
		Client:                  client.Options{HTTPClient: m.server.HTTP},
		Cache:                   cache.Options{HTTPClient: m.server.HTTP},
		Metrics:                 metricsserver.Options{BindAddress: cmp.Or(m.config.MetricsBindAddress, "0")},
		HealthProbeBindAddress:  m.config.HealthProbeBindAddress,
		GracefulShutdownTimeout: new(time.Duration(-1)),
	}
	if m.config.LeaderElection != nil {
		election := m.config.LeaderElection.withDefaults()
		leases, err := coordinationv1.NewForConfigAndClient(cfg, &http.Client{Transport: m.server.HTTP.Transport, Timeout: 5 * time.Second})
		if err != nil {
			return nil, err
		}
		host, _ := os.Hostname() // The random part is enough to tell replicas apart.
		options.LeaderElection, options.LeaderElectionID, options.LeaderElectionReleaseOnCancel = true, election.Name, true
		options.LeaderElectionResourceLockInterface = &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Name: election.Name, Namespace: election.Namespace},
			Client:     leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
		}
	}
	local, err := manager.New(m.server.Through(cfg), options)
	if err != nil {
		return nil, explainListen(err)
	}
	return local, errors.Join(
		local.AddHealthzCheck("ping", healthz.Ping),
		local.AddReadyzCheck("exports", func(*http.Request) error { return m.Ready() }),
	)
}

func explainListen(err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop what holds the port, or give another address (0 turns the listener off)", err)
	}
	return err
}
