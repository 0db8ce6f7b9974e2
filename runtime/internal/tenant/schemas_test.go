package tenant

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestTheCacheIsSuspectWhileBindingsDisagree(t *testing.T) {
	const before, after = "v1.widgets.example.com", "v2.widgets.example.com"
	synctest.Test(t, func(t *testing.T) {
		kcp := fakekcp.New(t)
		bind := func(cluster logicalcluster.Name, schema string) {
			binding := fakekcp.NewBinding("root:" + cluster.String())
			binding.Status.BoundResources = []apisv1alpha1.BoundAPIResource{{Schema: apisv1alpha1.BoundAPIResourceSchema{Name: schema}}}
			kcp.Put(cluster, binding)
		}
		bind("stuck", before)
		bind("moved", before)
		w, _ := startWatcher(t, kcp)
		w.Endpoint.Informers.SetExportSchemas([]string{after})
		informer, err := w.Endpoint.Informers.GetOrStart(cache.Kind{GroupVersionKind: fakekcp.WidgetKind})
		fakekcp.ExpectError(t, err, "")
		expectAfter := func(d time.Duration, want bool) {
			t.Helper()
			fakekcp.Advance(d)
			if got := informer.MayHaveWrongSchema(); got != want {
				t.Errorf("the cache is suspect: %t, want %t", got, want)
			}
		}

		expectAfter(time.Second, false)
		bind("moved", after)
		expectAfter(time.Hour, true)
		kcp.Delete("stuck", fakekcp.NewBinding(""))
		expectAfter(time.Second, true) // The open watch may still have the old schema.
		expectAfter(time.Minute, false)
	})
}
