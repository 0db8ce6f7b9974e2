package tenantapi

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// fakeTenants have the same number of Discoveries each.
type fakeTenants struct{ count, discoveries int }

func (fakeTenants) CheckPath(context.Context, runtime.Tenant) error { return nil }

func (f fakeTenants) List(context.Context, string, client.ObjectList, ...client.ListOption) ([]runtime.Tenant, error) {
	var owners []runtime.Tenant
	for i := range f.count * f.discoveries {
		owners = append(owners, runtime.Tenant{Cluster: logicalcluster.Name(strconv.Itoa(i % f.count))})
	}
	return owners, nil
}

func TestOneTenantCannotMakeAllCountsStale(t *testing.T) {
	c := &Controller{tenants: fakeTenants{count: 1, discoveries: 600}}
	checkEqual(t, "pause", 10*time.Second, c.countPause(t.Context()))
}

func TestWhichChangesRefreshAllDiscoveries(t *testing.T) {
	listing := func(free int32, term time.Duration) *market {
		return &market{listings: []v1alpha1.Listing{{Name: "small", Free: free, Term: metav1.Duration{Duration: term}}}}
	}
	for name, tc := range map[string]struct {
		next *market
		// wantSoon and wantLater count the refreshes after 10 s and after 10 minutes.
		wantSoon, wantLater int32
	}{
		"one sale of many":     {next: listing(99, time.Hour)},
		"a fifth of the stock": {next: listing(80, time.Hour), wantLater: 1},
		"other terms":          {next: listing(100, time.Minute), wantSoon: 1, wantLater: 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &Controller{tenants: fakeTenants{count: 200, discoveries: 1}, enqueueDiscovery: make(chan runtime.Target, 100)}
				var current atomic.Pointer[market]
				changed := work.NewSignal()
				go c.refreshDiscoveries(t.Context(), changed, func() market { return *current.Load() })
				refreshesAfter := func(next *market, delay time.Duration) int32 {
					current.Store(next)
					changed.Notify()
					time.Sleep(delay)
					synctest.Wait()
					return int32(len(c.enqueueDiscovery)) - 1
				}

				refreshesAfter(listing(100, time.Hour), time.Second)
				soon, later := refreshesAfter(tc.next, 10*time.Second), refreshesAfter(tc.next, 10*time.Minute)
				if soon != tc.wantSoon || later != tc.wantLater {
					t.Errorf("got %d and %d refreshes, want %d and %d", soon, later, tc.wantSoon, tc.wantLater)
				}
			})
		})
	}
}
