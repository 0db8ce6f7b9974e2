package kcptest

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/bindery-kcp/bindery/internal/launcher"
)

var sharedBackend = sync.OnceValues(func() (*rest.Config, error) {
	var binaries [2]string
	var err error
	withProgress(func(progress io.Writer) {
		binaries[0], binaries[1], err = launcher.KubernetesBinaries(context.Background(), progress)
	})
	if err != nil {
		return nil, err
	}
	dir, _, err := launcher.TempDir()
	if err != nil {
		return nil, err
	}
	apiserver, errAPIServer := launcher.WriteWatchdogScript(dir, binaries[0])
	etcd, errEtcd := launcher.WriteWatchdogScript(dir, binaries[1])
	log, errLog := os.Create(filepath.Join(dir, "log"))
	if err := errors.Join(errAPIServer, errEtcd, errLog); err != nil {
		return nil, err
	}
	defer log.Close()
	env := &envtest.Environment{UseExistingCluster: new(false), ControlPlaneStartTimeout: timeout, ControlPlane: envtest.ControlPlane{
		APIServer: &envtest.APIServer{Path: apiserver, CertDir: dir, Out: log, Err: log},
		Etcd:      &envtest.Etcd{Path: etcd, DataDir: filepath.Join(dir, "etcd"), Out: log, Err: log},
	}}
	// It would look for the machine's outer address, to advertise it.
	env.ControlPlane.APIServer.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	cfg, err := env.Start()
	if err != nil {
		return nil, errors.Join(err, errors.New("the end of its log:\n"+launcher.LogTail(log.Name())))
	}
	return cfg, nil
})

// Backend returns an administrator's credentials for this test package's kube-apiserver,
// and starts it at the first call. It has no controllers: a Deployment gets no Pods,
// and a namespace that is deleted stays terminating.
//
// It uses the binaries in KUBEBUILDER_ASSETS, or else builds them from Go modules, once.
func Backend(t testing.TB) *rest.Config {
	t.Helper()
	cfg, err := sharedBackend()
	check(t, err)
	return rest.CopyConfig(cfg)
}
