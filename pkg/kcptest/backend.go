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

// sharedBackend is never stopped. Its directory and its processes end with the test process.
var sharedBackend = sync.OnceValues(startBackend)

// Backend returns an administrator's credentials for a plain kube-apiserver, to use as a backend cluster.
// All tests of a package share one, which the first call starts. It runs no controllers, so a Deployment
// gets no Pods, and a deleted namespace stays Terminating.
//
// It runs the binaries in KUBEBUILDER_ASSETS. If that is not set, it builds them from Go modules, once.
func Backend(t testing.TB) *rest.Config {
	t.Helper()
	env, err := sharedBackend()
	must(t, err)
	return rest.CopyConfig(env.Config)
}

// StartBackend is like [Backend], and starts another kube-apiserver for this test alone.
func StartBackend(t testing.TB) *rest.Config {
	t.Helper()
	env, err := startBackend()
	must(t, err)
	t.Cleanup(func() { _ = env.Stop() }) // If it is slow to stop, it ends with the test process.
	return rest.CopyConfig(env.Config)
}

func startBackend() (*envtest.Environment, error) {
	progress, closeProgress := progressWriter()
	defer closeProgress()
	apiserverBinary, etcdBinary, err := launcher.KubernetesBinaries(context.Background(), progress)
	if err != nil {
		return nil, err
	}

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

	if _, err := env.Start(); err != nil {
		return nil, fmt.Errorf("%w\nthe end of its log:\n%s", err, launcher.LogTail(log.Name()))
	}
	return env, nil
}
