package kcptest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
)

// A Workspace is ready for use. It stays until its server stops.
type Workspace struct {
	Path    logicalcluster.Path
	Cluster logicalcluster.Name
	// Config has an administrator's credentials for the workspace.
	Config *rest.Config

	server *Server
}

// Workspace makes a workspace with a random name below root.
func (s *Server) Workspace(t testing.TB) *Workspace {
	t.Helper()
	if s.root != nil {
		return s.workspaceOnShard(t)
	}
	root := &Workspace{Path: logicalcluster.NewPath("root"), Cluster: "root", Config: s.Config(), server: s}
	return root.Child(t, randomName("test"))
}

// workspaceOnShard waits until the workspace works, and not for its phase, which stays behind without a front proxy.
func (s *Server) workspaceOnShard(t testing.TB) *Workspace {
	t.Helper()
	parent := (&Workspace{Config: s.root.Config()}).Client(t)
	ws := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: randomName("test")}}
	ws.Spec.Location = &tenancyv1alpha1.WorkspaceLocation{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": s.shard}}}
	check(t, parent.Create(timeoutContext(t), ws))
	w := &Workspace{Path: logicalcluster.NewPath("root").Join(ws.Name), server: s}
	check(t, kcpclient.Poll(timeoutContext(t), func(ctx context.Context) (err error) {
		if err := parent.Get(ctx, client.ObjectKeyFromObject(ws), ws); err != nil || ws.Spec.Cluster == "" {
			return errors.Join(fmt.Errorf("workspace %s has no cluster: %v", w.Path, ws.Status.Conditions), err)
		}
		w.Cluster = logicalcluster.Name(ws.Spec.Cluster)
		if w.Config, _, err = kcpapi.WorkspaceConfig(s.Config(), ws.Spec.Cluster); err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(w.Client(t).Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}))
	}))
	return w
}

// Child makes a workspace below w.
func (w *Workspace) Child(t testing.TB, name string) *Workspace {
	t.Helper()
	child := &Workspace{server: w.server}
	var err error
	child.Cluster, err = kcpclient.EnsureWorkspace(timeoutContext(t), w.Client(t), name)
	check(t, err)
	child.Config, child.Path, err = kcpapi.WorkspaceConfig(w.Config, w.Path.Join(name).String())
	check(t, err)
	return child
}

// Client returns an administrator's client without a cache. It knows the types
// of Kubernetes and kcp, and those that are given.
func (w *Workspace) Client(t testing.TB, addToScheme ...func(*kruntime.Scheme) error) client.WithWatch {
	t.Helper()
	scheme := kcpclient.NewScheme()
	for _, add := range addToScheme {
		check(t, add(scheme))
	}
	c, err := kcpclient.New(w.Config, scheme)
	check(t, err)
	return c
}

// Kubeconfig writes credentials from this package to a file, for a program under test.
func Kubeconfig(t testing.TB, cfg *rest.Config) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "kubeconfig")
	check(t, launcher.WriteKubeconfig(path, "test", map[string]*rest.Config{"test": cfg}))
	return path
}

func randomName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:8]) }
