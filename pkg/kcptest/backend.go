package kcptest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bindery-kcp/bindery/internal/launcher"
)

var sharedBackend = sync.OnceValues(startBackend)

// Backend returns an administrator's credentials for a plain kube-apiserver, to use as a backend cluster.
// All tests of a package share one, which the first call starts. It runs no controllers, so a Deployment
// gets no Pods, and a deleted namespace stays Terminating.
//
// It runs the binaries in KUBEBUILDER_ASSETS. If that is not set, it builds them from Go modules, once.
func Backend(t testing.TB) *rest.Config {
	t.Helper()
	cfg, err := sharedBackend()
	must(t, err)
	return rest.CopyConfig(cfg)
}

func startBackend() (*rest.Config, error) {
	progress, closeProgress := progressWriter()
	defer closeProgress()
	apiserverBinary, etcdBinary, err := launcher.KubernetesBinaries(context.Background(), progress)
	if err != nil {
		return nil, err
	}

	// Nothing stops a shared server, so its directory and its processes end with the test process.
	dir, _, err := launcher.TempDir()
	if err != nil {
		return nil, err
	}
	apiserver, err := launcher.WriteWatchdogScript(dir, apiserverBinary)
	if err != nil {
		return nil, err
	}
	etcd, err := launcher.WriteWatchdogScript(dir, etcdBinary)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	env := &envtest.Environment{
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: timeout,
		ControlPlane: envtest.ControlPlane{
			APIServer: &envtest.APIServer{Path: apiserver, CertDir: dir, Out: log, Err: log},
			Etcd:      &envtest.Etcd{Path: etcd, DataDir: filepath.Join(dir, "etcd"), Out: log, Err: log},
		},
	}
	// By default, kube-apiserver looks for the machine's external address in order to advertise it.
	env.ControlPlane.APIServer.Configure().
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none")

	cfg, err := env.Start()
	if err != nil {
		return nil, fmt.Errorf("%w\nthe end of its log:\n%s", err, launcher.LogTail(log.Name()))
	}
	return cfg, nil
}
