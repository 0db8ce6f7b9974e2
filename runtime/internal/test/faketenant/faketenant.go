// Package faketenant sets up an endpoint and a tenant table on a fakekcp.Server, for the unit tests of the
// packages above package tenant.
package faketenant

import (
	"context"
	"testing"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// An Env is one export's endpoint. Its tenants are engaged by hand, and share one fence, which is open.
type Env struct {
	Server   *fakekcp.Server
	Endpoint *endpoint.Endpoint
	Table    *tenant.Table
	Fence    *election.Fence
	Log      *fakekcp.Journal

	t testing.TB
}

// New returns an Env, which is closed when the test ends. Call it inside a synctest bubble.
func New(t testing.TB) *Env { return NewWithCacheLimits(t, cache.Limits{}) }

// NewWithCacheLimits is New for an endpoint that does not cache everything.
func NewWithCacheLimits(t testing.TB, limits cache.Limits) *Env {
	t.Helper()
	e := &Env{Server: fakekcp.New(t), Table: &tenant.Table{}, Log: &fakekcp.Journal{}, t: t}
	e.Fence = election.NewFence(e.Table.NotifyFenceChanged)
	e.Fence.Open()
	e.Table.FenceOf = func(logicalcluster.Name) *election.Fence { return e.Fence }

	shared := endpoint.Shared{
		Credentials: transport.Credentials{Config: e.Server.Config()},
		Scheme:      fakekcp.Scheme,
		Indexes:     &cache.FieldIndexes{},
		CacheLimits: limits,
		Handlers:    &async.Group{},
	}
	e.Endpoint = e.open(shared, endpoint.Address{URL: fakekcp.EndpointURL, Export: fakekcp.Export, ExportCluster: fakekcp.Provider})
	t.Cleanup(func() {
		for _, engaged := range e.Table.List("") {
			e.Disengage(engaged.Cluster)
		}
	})
	return e
}

func (e *Env) open(shared endpoint.Shared, address endpoint.Address) *endpoint.Endpoint {
	e.t.Helper()
	opened, err := endpoint.Open(logr.NewContext(context.Background(), e.Log.Logger()), shared, address, nil)
	if err != nil {
		e.t.Fatal(err)
	}
	e.t.Cleanup(opened.Close)
	return opened
}

// Engage puts a cluster into the table, with the path "root:<cluster>" and no claims.
func (e *Env) Engage(cluster logicalcluster.Name) *tenant.Tenant {
	return e.EngageWithGrants(cluster, tenant.Grants{})
}

// EngageWithGrants is like Engage. It also changes the grants of a tenant that is engaged already.
func (e *Env) EngageWithGrants(cluster logicalcluster.Name, grants tenant.Grants) *tenant.Tenant {
	e.Table.Put(tenant.Observation{
		Endpoint:  e.Endpoint,
		Cluster:   cluster,
		Path:      logicalcluster.NewPath("root:" + cluster.String()),
		PathKnown: true,
		Trust:     kcpapi.PathConfirmed,
		Grants:    &grants,
	})
	return e.Table.Get(tenant.NameOf(fakekcp.Export, cluster))
}

// Disengage removes a cluster from the table.
func (e *Env) Disengage(cluster logicalcluster.Name) { e.Table.Remove(e.Endpoint, cluster) }

// Provider returns the provider workspace as a standalone tenant.
func (e *Env) Provider() *tenant.Tenant {
	address := endpoint.Address{URL: fakekcp.URL + "/clusters/" + fakekcp.Provider, SingleCluster: fakekcp.Provider}
	return tenant.Standalone(e.open(e.Endpoint.Shared, address))
}

// Backend returns the Server's fakekcp.SingleCluster as a standalone tenant.
func (e *Env) Backend() *tenant.Tenant {
	return tenant.Standalone(e.open(e.Endpoint.Shared, endpoint.Address{URL: fakekcp.URL, SingleCluster: fakekcp.SingleCluster}))
}
