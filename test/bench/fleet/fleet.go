// Package fleet makes bound workspaces on a real kcp, and keeps them on disk between runs.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/test/bench/api"
)

// A Fleet is a running kcp on a scratch copy of the stored workspaces.
type Fleet struct {
	provider *rest.Config
	endpoint string
	widgets  []api.Widget
	http     rest.Interface
	stop     func()
}

// Open starts the fleet of the given size that is kept under store, and makes it first if it is not there.
func Open(ctx context.Context, store string, tenants int, progress io.Writer) (*Fleet, error) {
	if err := keep(ctx, store, tenants, progress); err != nil {
		return nil, err
	}
	scratch, remove, err := launcher.TempDir()
	if err != nil {
		return nil, err
	}
	kcp, err := startCopy(ctx, filepath.Join(store, strconv.Itoa(tenants)), scratch, progress)
	if err != nil {
		remove()
		return nil, err
	}
	f := &Fleet{stop: func() { kcp.Stop(0); remove() }}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	err = kcpclient.Poll(ctx, func(ctx context.Context) error { return f.survey(ctx, kcp.Admin, tenants) })
	if err == nil {
		err = f.awaitQuiet(ctx)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Fleet) survey(ctx context.Context, admin *rest.Config, tenants int) (err error) {
	if f.provider, _, err = kcpapi.WorkspaceConfig(admin, providerPath); err != nil {
		return err
	}
	scheme := kcpclient.NewScheme()
	c, err := kcpclient.New(f.provider, scheme)
	if err := errors.Join(err, api.AddToScheme(scheme)); err != nil {
		return err
	}
	var slice apisv1alpha1.APIExportEndpointSlice
	if err := c.Get(ctx, client.ObjectKey{Name: api.Export}, &slice); err != nil || len(slice.Status.APIExportEndpoints) == 0 {
		return errors.Join(errors.New("the export has no endpoint"), err)
	}
	f.endpoint = slice.Status.APIExportEndpoints[0].URL
	cfg := rest.CopyConfig(admin)
	cfg.Host = f.endpoint + "/clusters/*"
	if c, err = kcpclient.New(cfg, scheme); err != nil {
		return err
	}
	var list api.WidgetList
	if err := c.List(ctx, &list); err != nil || len(list.Items) != tenants*api.ObjectsPerTenant {
		return errors.Join(fmt.Errorf("the fleet has %d Widgets", len(list.Items)), err)
	}
	f.widgets = list.Items
	cfg.Host, _, _ = kcpapi.SplitServerURL(admin.Host)
	server, err := discovery.NewDiscoveryClientForConfig(cfg)
	if err == nil {
		f.http = server.RESTClient()
	}
	return err
}

// awaitQuiet lets kcp's own controllers finish with the workspaces, so that the first subject does not compete with them.
func (f *Fleet) awaitQuiet(ctx context.Context) error {
	const window = 3 * time.Second
	for last, deadline := 0.0, time.Now().Add(3*time.Minute); time.Now().Before(deadline); time.Sleep(window) {
		metrics, err := f.http.Get().AbsPath("/clusters/root/metrics").DoRaw(ctx)
		if err != nil { // A newer kcp has them only outside of workspaces.
			metrics, err = f.http.Get().AbsPath("/metrics").DoRaw(ctx)
		}
		if err != nil {
			return err
		}
		_, value, _ := strings.Cut(string(metrics), "\nprocess_cpu_seconds_total ")
		var used float64
		if _, err := fmt.Sscan(value, &used); err != nil {
			return fmt.Errorf("reading kcp's CPU time: %w", err)
		}
		if used-last < 0.3*window.Seconds() {
			break
		}
		last = used
	}
	return nil
}

// Access returns credentials for the provider workspace, and the URL of the export's virtual workspace.
func (f *Fleet) Access() (*rest.Config, string) { return f.provider, f.endpoint }

// Edit stamps the nth Widget with the time, as its tenant.
func (f *Fleet) Edit(ctx context.Context, n int) error {
	w := &f.widgets[n]
	return f.http.Patch(types.MergePatchType).
		AbsPath(logicalcluster.From(w).Path().RequestPath(), "apis", api.GroupVersion.String(), "namespaces", w.Namespace, "widgets", w.Name).
		Body(fmt.Appendf(nil, `{"spec":{"editedAt":%d}}`, time.Now().UnixNano())).Do(ctx).Error()
}

// ClusterOf returns the logical cluster of the nth Widget.
func (f *Fleet) ClusterOf(n int) logicalcluster.Name { return logicalcluster.From(&f.widgets[n]) }

// Close stops the server and removes the copy.
func (f *Fleet) Close() { f.stop() }
