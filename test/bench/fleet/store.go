package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/test/bench/api"
)

const (
	providerPath = "root:provider"
	// bareType is a WorkspaceType without the default bindings, which kcp would spend much of its time on.
	bareType = "bare"
)

// keep stores a fleet of the given size unless there is one, by growing the next smaller.
func keep(ctx context.Context, store string, tenants int, progress io.Writer) error {
	have, from := largestUpTo(store, tenants)
	if have == tenants {
		return nil
	}
	dir := filepath.Join(store, strconv.Itoa(tenants))
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	kcp, err := startCopy(ctx, from, partial, progress)
	if err != nil {
		return err
	}
	err = grow(ctx, kcp.Admin, have, tenants, progress)
	kcp.Stop(5 * time.Second)
	if err != nil {
		return err
	}
	return os.Rename(partial, dir)
}

func largestUpTo(store string, limit int) (size int, dir string) {
	entries, _ := os.ReadDir(store) // No store yet is no fleet yet.
	for _, entry := range entries {
		if n, err := strconv.Atoi(entry.Name()); err == nil && n > size && n <= limit {
			size, dir = n, filepath.Join(store, entry.Name())
		}
	}
	return size, dir
}

func startCopy(ctx context.Context, from, to string, progress io.Writer) (*launcher.KCP, error) {
	if from != "" {
		if err := errors.Join(os.MkdirAll(to, 0o700), os.CopyFS(to, os.DirFS(from))); err != nil {
			return nil, err
		}
	}
	return launcher.StartKCP(ctx, launcher.Options{Dir: to, Progress: progress, Disposable: true, Timeout: 20 * time.Minute})
}

func grow(ctx context.Context, admin *rest.Config, have, want int, progress io.Writer) error {
	scheme := kcpclient.NewScheme()
	if err := api.AddToScheme(scheme); err != nil {
		return err
	}
	root, err := kcpclient.New(admin, scheme)
	if err != nil {
		return err
	}
	if err := root.Create(ctx, &tenancyv1alpha1.WorkspaceType{ObjectMeta: metav1.ObjectMeta{Name: bareType}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	child := func(ctx context.Context, name string) (*rest.Config, error) {
		if _, err := kcpclient.EnsureWorkspace(ctx, root, name); err != nil {
			return nil, err
		}
		cfg, _, err := kcpapi.WorkspaceConfig(admin, "root:"+name)
		return cfg, err
	}
	provider, err := child(ctx, "provider")
	if err != nil {
		return err
	}
	export := publish.Export{Name: api.Export, CRDs: publish.MustReadCRDs(api.CRDs), Claims: []publish.Claim{{Resource: "configmaps"}}}
	if _, err := publish.Apply(ctx, provider, export); err != nil {
		return err
	}
	parent := ctx
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(6)
	for i := have; i < want && ctx.Err() == nil; i++ {
		if i%50 == 0 {
			fmt.Fprintf(progress, "%s making tenant %d of %d\n", time.Now().Format(time.TimeOnly), i+1, want)
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
			defer cancel()
			name := fmt.Sprintf("tenant-%d", i)
			if err := createBareWorkspace(ctx, root, name); err != nil {
				return err
			}
			cfg, err := child(ctx, name)
			if err != nil {
				return err
			}
			ref := binding.Ref{Path: logicalcluster.NewPath(providerPath), Name: api.Export}
			if err := binding.Bind(ctx, cfg, ref); err != nil {
				return err
			}
			c, err := kcpclient.New(cfg, scheme)
			if err != nil {
				return err
			}
			return fill(ctx, c)
		})
	}
	return errors.Join(group.Wait(), parent.Err())
}

func createBareWorkspace(ctx context.Context, root client.Client, name string) error {
	// kcp refuses the workspace until its own cache has the type.
	return kcpclient.Poll(ctx, func(ctx context.Context) error {
		workspace := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		workspace.Spec.Type = &tenancyv1alpha1.WorkspaceTypeReference{Name: bareType, Path: "root"}
		return client.IgnoreAlreadyExists(root.Create(ctx, workspace))
	})
}

func fill(ctx context.Context, c client.Client) error {
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "default"}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	for i := range api.ObjectsPerTenant {
		err := kcpclient.Poll(ctx, func(ctx context.Context) error {
			widget := &api.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprintf("widget-%d", i)}}
			return client.IgnoreAlreadyExists(c.Create(ctx, widget))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
