package kcptest

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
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

// A Workspace is a kcp workspace that is ready for use. It is not deleted when the test ends.
type Workspace struct {
	// Path is the workspace's path, such as root:test-abc.
	Path logicalcluster.Path
	// Cluster is the ID of its logical cluster.
	Cluster logicalcluster.Name
	// Config has an administrator's credentials for the workspace.
	Config *rest.Config

	server *Server
	// service is set for a tenant of a Service.
	service *Service
}

// Workspace creates a workspace with a random name below root.
func (s *Server) Workspace(t testing.TB) *Workspace {
	t.Helper()
	if s.rootShard != nil {
		return s.workspaceOnShard(t)
	}
	return s.rootWorkspace().Child(t, randomName("test"))
}

func (s *Server) rootWorkspace() *Workspace {
	return &Workspace{Path: logicalcluster.NewPath("root"), Cluster: "root", Config: s.Config(), server: s}
}

// workspaceOnShard creates a workspace on the shard s. Without a front proxy, a usable workspace can stay
// in the phase Initializing, so this waits until a write succeeds instead of waiting for Ready.
func (s *Server) workspaceOnShard(t testing.TB) *Workspace {
	t.Helper()
	root := s.rootShard.rootWorkspace()
	rootClient := root.Client(t)

	object := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: randomName("test")}}
	object.Spec.Location = &tenancyv1alpha1.WorkspaceLocation{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"name": s.shardName}},
	}
	must(t, rootClient.Create(timeoutContext(t), object))

	w := &Workspace{Path: root.Path.Join(object.Name), server: s}
	must(t, kcpclient.Poll(timeoutContext(t), func(ctx context.Context) error {
		if err := rootClient.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		if object.Spec.Cluster == "" {
			return fmt.Errorf("workspace %s has no cluster: %v", w.Path, object.Status.Conditions)
		}

		// Without a front proxy, a shard knows its workspaces only by cluster ID.
		cfg, _, err := kcpapi.WorkspaceConfig(s.Config(), object.Spec.Cluster)
		if err != nil {
			return err
		}
		w.Cluster = logicalcluster.Name(object.Spec.Cluster)
		w.Config = cfg

		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}}
		return client.IgnoreAlreadyExists(w.Client(t).Create(ctx, namespace))
	}))
	return w
}

// Child creates a workspace below w, unless it exists, and waits until it is ready.
func (w *Workspace) Child(t testing.TB, name string) *Workspace {
	t.Helper()
	cluster, err := kcpclient.EnsureWorkspace(timeoutContext(t), w.Client(t), name)
	must(t, err)
	cfg, path, err := kcpapi.WorkspaceConfig(w.Config, w.Path.Join(name).String())
	must(t, err)
	return &Workspace{Path: path, Cluster: cluster, Config: cfg, server: w.server}
}

// Client returns an administrator's uncached client for the workspace. Its scheme has the types of
// Kubernetes and kcp, and those that addToScheme registers.
func (w *Workspace) Client(t testing.TB, addToScheme ...func(*kruntime.Scheme) error) client.WithWatch {
	t.Helper()
	scheme := kcpclient.NewScheme()
	if w.service != nil {
		addToScheme = slices.Concat(w.service.addToScheme, addToScheme)
	}
	for _, add := range addToScheme {
		must(t, add(scheme))
	}
	c, err := kcpclient.New(w.Config, scheme)
	must(t, err)
	return c
}

// Kubeconfig writes credentials from this package to a temporary kubeconfig, for a program under test.
func Kubeconfig(t testing.TB, cfg *rest.Config) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, launcher.WriteKubeconfig(path, "test", map[string]*rest.Config{"test": cfg}))
	return path
}

func randomName(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:8])
}
