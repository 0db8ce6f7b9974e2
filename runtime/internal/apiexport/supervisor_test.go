package apiexport

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

const secondURL = "http://localhost:2/services/apiexport/two"

var widgets = cache.Kind{GroupVersionKind: fakekcp.WidgetKind}

// A fixture is a set of Supervisors on a server that has the export, its slice and one tenant.
type fixture struct {
	*Supervisors
	t   *testing.T
	kcp *fakekcp.Server
	log *fakekcp.Journal
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, kcp: fakekcp.New(t), log: &fakekcp.Journal{}}
	f.kcp.Put(fakekcp.Provider, fakekcp.NewExport())
	f.kcp.Put(fakekcp.Provider, fakekcp.NewSlice(fakekcp.EndpointURL))
	f.kcp.Put("a", fakekcp.NewBinding("root:a"))

	credentials := transport.Credentials{Config: f.kcp.Config()}
	pool, err := transport.NewPool(credentials, fakekcp.URL)
	if err != nil {
		t.Fatal(err)
	}
	f.Supervisors = NewSupervisors(Options{
		Shared:    endpoint.Shared{Credentials: credentials, Scheme: fakekcp.Scheme},
		Server:    pool,
		Workspace: logicalcluster.NewPath(fakekcp.Provider),
		Table:     &tenant.Table{FenceOf: func(logicalcluster.Name) *election.Fence { return nil }},
		Log:       f.log.Logger(),
	})
	t.Cleanup(pool.Close)
	t.Cleanup(f.Wait)
	return f
}

func (f *fixture) serve() {
	f.Serve(fakekcp.Export)
	f.Start(f.t.Context())
	fakekcp.Advance(time.Second)
}

// expect checks the health and the number of tenants, after enough time for any backoff.
func (f *fixture) expect(wantErr string, wantTenants int) {
	f.t.Helper()
	fakekcp.Advance(30 * time.Second)
	fakekcp.ExpectError(f.t, f.Health(), wantErr)
	if got := len(f.Table.List("")); got != wantTenants {
		f.t.Errorf("got %d tenants, want %d", got, wantTenants)
	}
}

func TestHealthAndTenantsAfterAChange(t *testing.T) {
	for reason, c := range map[string]struct {
		change      func(*fixture)
		wantErr     string
		wantTenants int
		// failsBriefly is set if the export fails and then recovers.
		failsBriefly bool
	}{
		"all is well": {change: func(*fixture) {}, wantTenants: 1},
		"the export is deleted": {
			change:  func(f *fixture) { f.kcp.Delete(fakekcp.Provider, fakekcp.NewExport()) },
			wantErr: `export "widgets" in provider: the APIExport does not exist`,
		},
		"the slice is deleted": {
			change:  func(f *fixture) { f.kcp.Delete(fakekcp.Provider, fakekcp.NewSlice()) },
			wantErr: "no APIExportEndpointSlice",
		},
		"the slice loses its URL, as it does with the last binding": {
			change: func(f *fixture) { f.kcp.Put(fakekcp.Provider, fakekcp.NewSlice()) },
		},
		"the provider workspace fails, which closes no shard": {
			change:      func(f *fixture) { f.kcp.Fail(http.StatusForbidden, "/clusters/provider/") },
			wantErr:     "may not list and watch apiexports",
			wantTenants: 1,
		},
		"the shard fails": {
			change:      func(f *fixture) { f.kcp.Fail(http.StatusServiceUnavailable, "/services/") },
			wantErr:     "endpoint " + fakekcp.EndpointURL,
			wantTenants: 1,
		},
		"a required kind answers 404 although it has a tenant": {
			change: func(f *fixture) {
				f.kcp.Fail(http.StatusNotFound, "v1/widgets")
				f.Require(fakekcp.Export, widgets)
			},
			wantErr:     "kind Widget",
			wantTenants: 1,
		},
		"a required kind answers 404 on an idle shard": {
			change: func(f *fixture) {
				f.kcp.Fail(http.StatusNotFound, "v1/widgets")
				f.Require(fakekcp.Export, widgets)
				f.kcp.Delete("a", fakekcp.NewBinding(""))
			},
		},
		"a failing kind is no longer required": {
			change: func(f *fixture) {
				f.kcp.Fail(http.StatusForbidden, "v1/widgets")
				release := f.Require(fakekcp.Export, widgets)
				fakekcp.Advance(time.Second)
				release()
			},
			failsBriefly: true,
			wantTenants:  1,
		},
		"the export is withdrawn": {change: func(f *fixture) { f.Withdraw(fakekcp.Export) }},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.serve()
				c.change(f)
				f.expect(c.wantErr, c.wantTenants)
				if logged := f.log.Count("Serving the export fails") > 0; logged != (c.wantErr != "" || c.failsBriefly) {
					t.Errorf("a failure is logged: %t", logged)
				}
			})
		})
	}
}

func TestAnUnbindingIsSeenAlthoughItsShardLosesTheURLFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.serve()
		last := f.Table.List("")[0]

		f.kcp.Put(fakekcp.Provider, fakekcp.NewSlice())
		fakekcp.Advance(time.Second)
		f.kcp.Delete("a", fakekcp.NewBinding(""))
		synctest.Wait()
		if !last.SeenUnbinding() {
			t.Error("the tenant is merely missing, so what it leaves would be held as orphans")
		}
		sup, err := f.supervisorOf(fakekcp.Export)
		fakekcp.ExpectError(t, err, "")
		if len(sup.currentShards()) > 0 {
			t.Error("the shard stays open without a tenant")
		}
	})
}

func TestHowLongAShardStaysOpenWithoutItsURL(t *testing.T) {
	putSlice := func(f *fixture, partition string, urls ...string) {
		slice := fakekcp.NewSlice(urls...)
		slice.Name = partition
		slice.Spec.Partition = partition
		f.kcp.Put(fakekcp.Provider, slice)
		synctest.Wait()
	}
	for reason, c := range map[string]struct {
		change    func(*fixture)
		wantGrace bool
	}{
		"only the slice without a partition still has the URL": {change: func(*fixture) {}, wantGrace: true},
		"another partition has the shard now":                  {change: func(f *fixture) { putSlice(f, "east", fakekcp.EndpointURL) }},
		"the URL has come back and gone again": {
			change: func(f *fixture) {
				putSlice(f, "west", fakekcp.EndpointURL)
				fakekcp.Advance(time.Minute)
				putSlice(f, "west")
			},
			wantGrace: true,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.Scope.Partition = "west"
				putSlice(f, "west", fakekcp.EndpointURL)
				f.serve()
				putSlice(f, "west")
				c.change(f)

				fakekcp.Advance(unbindingGrace - time.Second)
				if isOpen := len(f.Table.List("")) > 0; isOpen != c.wantGrace {
					t.Errorf("during the grace, the shard is open: %t", isOpen)
				}
				fakekcp.Advance(2 * time.Second)
				if len(f.Table.List("")) > 0 {
					t.Error("after the grace, the shard is open")
				}
			})
		})
	}
}

func TestASliceThatKcpHasNotFilledIsPendingAndLoggedLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		empty := fakekcp.NewSlice()
		empty.Status.Conditions = nil
		f.kcp.Put(fakekcp.Provider, empty)
		f.serve()
		if !errors.Is(f.Health(), listwatch.ErrPending) || f.log.Count("fails") > 0 {
			t.Errorf("during the start: %v, with %d lines logged", f.Health(), f.log.Count("fails"))
		}
		fakekcp.Advance(startupGrace)
		if f.log.Count("has no URL") != 1 {
			t.Error("a slice that stays empty is not logged")
		}
	})
}

func TestCredentialsThatMayWatchOnlyOneSlice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.kcp.Fail(http.StatusForbidden, "apiexportendpointslices?resourceVersion=0")
		f.serve()
		f.expect("", 1)
		if f.log.Count("fails") > 0 {
			t.Error("falling back to the slice's name is logged as a failure")
		}
	})
}

func TestAScopeOpensOnlyItsShard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.kcp.Put(fakekcp.Provider, fakekcp.NewSlice(fakekcp.EndpointURL, secondURL))
		f.Scope.Host = "localhost:2"
		f.serve()
		f.expect("", 1)
		if sent := f.kcp.Requests("/apiexport/one/"); len(sent) > 0 {
			t.Errorf("sent %q", sent)
		}
	})
}

func TestAShardWithoutAnEndpointIsIdleOrMistyped(t *testing.T) {
	for reason, c := range map[string]struct {
		change  func(*fixture)
		wantErr string
	}{
		"it has no binding":           {change: func(f *fixture) { f.kcp.Delete("a", fakekcp.NewBinding("")) }},
		"it has tenants by that name": {change: func(*fixture) {}, wantErr: "give the shard's address as it is there"},
		"nothing answers there": {
			change: func(f *fixture) {
				f.Shared.Config.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no such host") }
			},
			wantErr: "cannot reach the server at other:80",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.Scope.Host = "other:80"
				c.change(f)
				f.serve()
				f.expect(c.wantErr, 0)
			})
		})
	}
}

func TestAClaimWithAStaleIdentityMakesTheExportUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.serve()
		for resource, wantErr := range map[string]string{"widgets": "", "gadgets": "gadgets.example.com] has the identity hash of no export"} {
			export := fakekcp.NewExport()
			claimed := apisv1alpha1.GroupResource{Group: "example.com", Resource: resource}
			export.Spec.PermissionClaims = []apisv1alpha1.PermissionClaim{{GroupResource: claimed, IdentityHash: "abc"}}
			f.kcp.Put(fakekcp.Provider, export)
			f.expect(wantErr, 1)
		}
	})
}

func TestASelectorFollowsExportsUntilOneIsWithdrawn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.ServeMatching("tier=gold")
		f.Start(t.Context())
		f.expect("", 0)

		export := fakekcp.NewExport()
		export.Labels = map[string]string{"tier": "gold"}
		f.kcp.Put(fakekcp.Provider, export)
		f.expect("", 1)
		f.Withdraw(fakekcp.Export)
		f.expect("", 0)
		f.Serve(fakekcp.Export)
		f.WithdrawMatching("tier=gold")
		f.expect("", 1)
	})
}

func TestAChangeOfTheExportsSchemasReachesItsInformers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.serve()
		endpoints, err := f.Endpoints(fakekcp.Export)
		if err != nil || len(endpoints) != 1 || endpoints[0].Informers.SchemaChanging() {
			t.Fatalf("got %v, %v", endpoints, err)
		}
		export := fakekcp.NewExport()
		export.Spec.LatestResourceSchemas = []string{"v2.widgets.example.com"}
		f.kcp.Put(fakekcp.Provider, export)
		synctest.Wait()
		if !endpoints[0].Informers.SchemaChanging() {
			t.Error("the informers have not been told")
		}
	})
}

func TestListBound(t *testing.T) {
	for reason, c := range map[string]struct {
		failing      string
		withdrawn    bool
		wantErr      string
		wantListErrs int
	}{
		"all URLs answer":                     {},
		"a former URL fails, which is noted":  {failing: "/apiexport/two/", wantListErrs: 1},
		"a current URL fails, which is fatal": {failing: "/apiexport/one/", wantErr: "endpoint " + fakekcp.EndpointURL},
		"the export cannot be read":           {failing: "/apiexports/widgets", wantErr: "reading the APIExport"},
		"a withdrawn export gives no answers": {withdrawn: true, wantErr: ErrWithdrawn.Error()},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t)
				f.serve()
				if c.failing != "" {
					f.kcp.Fail(http.StatusServiceUnavailable, c.failing)
				}
				if c.withdrawn {
					f.Withdraw(fakekcp.Export)
				}
				bound, err := f.ListBound(t.Context(), fakekcp.Export, sets.New(secondURL))
				fakekcp.ExpectError(t, err, c.wantErr)
				if bound.Clusters.Has("a") != (err == nil) || len(bound.ListErrs) != c.wantListErrs {
					t.Errorf("got %+v", bound)
				}
			})
		})
	}
}

func TestGaugesCountOnlyTheExportsOwnClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		export := fakekcp.NewExport()
		export.Spec.PermissionClaims = fakekcp.NewBinding("", "secrets").Status.ExportPermissionClaims
		f.kcp.Put(fakekcp.Provider, export)
		f.kcp.Put("b", fakekcp.NewBinding("root:b", "secrets", "invented"))
		f.serve()

		var series fakekcp.Journal
		add := func(value float64, labels ...string) { series.Addf("%v %v", labels, value) }
		sup, _ := f.supervisorOf(fakekcp.Export)
		sup.reportReady(add)
		sup.reportEndpoints(add)
		sup.reportMissingClaims(add)
		series.Expect(t, "[widgets] 1", "[widgets "+fakekcp.EndpointURL+"] 1", "[widgets secrets] 1")
	})
}
