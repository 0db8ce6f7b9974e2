package tenantclient

import (
	"context"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/record"
	crcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Cluster returns a tenant as the cluster.Cluster that multicluster-runtime's controllers work with. Two
// results for the same tenant compare equal.
func Cluster(t *tenant.Tenant) cluster.Cluster { return tenantCluster{tenant: t} }

type tenantCluster struct{ tenant *tenant.Tenant }

func (c tenantCluster) cache() tenantCache { return tenantCache{tenant: c.tenant} }

func (c tenantCluster) GetHTTPClient() *http.Client          { return c.tenant.Endpoint.Pool.HTTP }
func (c tenantCluster) GetCache() crcache.Cache              { return c.cache() }
func (c tenantCluster) GetScheme() *runtime.Scheme           { return c.tenant.Endpoint.Scheme }
func (c tenantCluster) GetClient() client.Client             { return New(c.tenant) }
func (c tenantCluster) GetFieldIndexer() client.FieldIndexer { return c.cache() }
func (c tenantCluster) GetRESTMapper() meta.RESTMapper       { return c.GetClient().RESTMapper() }
func (c tenantCluster) GetAPIReader() client.Reader          { return APIReader(c.tenant) }
func (c tenantCluster) Start(ctx context.Context) error      { return c.cache().Start(ctx) }

func (c tenantCluster) GetConfig() *rest.Config {
	return c.tenant.Endpoint.ConfigAt(c.tenant.Cluster.Path().RequestPath())
}

func (c tenantCluster) GetEventRecorderFor(name string) record.EventRecorder {
	return Recorder(c.tenant, name)
}

func (c tenantCluster) GetEventRecorder(name string) events.EventRecorder {
	return eventsRecorder{core: recorder{tenant: c.tenant, component: name}}
}
