package endpoint

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

const discoveryTimeout = 10 * time.Second

var retriesTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_endpoint_retries_total",
	Help: "Lists and watches that have failed at an endpoint, each of which is retried. " +
		"The export is empty for the provider workspace and for backends.",
}, []string{"export", "endpoint"})

// Shared is what all endpoints of a manager have in common.
type Shared struct {
	transport.Credentials
	Scheme      *runtime.Scheme
	Indexes     *cache.FieldIndexes
	CacheLimits cache.Limits
	// KeepAllEvents turns off the aggregation and spam filtering of Events.
	KeepAllEvents bool
	// Handlers runs the goroutines that call users' event handlers.
	Handlers *async.Group
}

// An Address says what an Endpoint connects to.
type Address struct {
	URL string
	// DialURL, if set, is used in place of URL to connect.
	DialURL string
	// Export and ExportCluster are set for a virtual workspace, and identify its APIExport.
	Export        string
	ExportCluster logicalcluster.Name
	// SingleCluster is set for the provider workspace and for a backend, and names its one cluster.
	SingleCluster logicalcluster.Name
}

// IsVirtualWorkspace returns false for the provider workspace and for a backend.
func (a Address) IsVirtualWorkspace() bool { return a.SingleCluster == "" }

// ExportID identifies the APIExport of a virtual workspace.
func (a Address) ExportID() kcpapi.ExportID {
	return kcpapi.ExportID{Cluster: a.ExportCluster, Name: a.Export}
}

// An Endpoint is one export's virtual workspace on one shard, or a server with a single cluster.
type Endpoint struct {
	Shared
	Address
	Log  logr.Logger
	Pool *transport.Pool
	// Client has no cache. In a virtual workspace, each call needs a context from WithCluster.
	Client    client.Client
	Informers *cache.Informers
	// Retries counts the lists and watches that fail.
	Retries prometheus.Counter

	events     eventWriter
	mappings   mappingCache
	goroutines async.Group
	ctx        context.Context
	cancel     context.CancelFunc
}

// Open returns an Endpoint, which logs to the logger in ctx and runs until ctx ends or Close is called.
// It sends no request. changed, which may be nil, is notified when the health of an informer may have changed.
func Open(ctx context.Context, shared Shared, address Address, changed async.Signal) (*Endpoint, error) {
	address.URL = strings.TrimRight(address.URL, "/")
	pool, err := transport.NewPool(shared.Credentials, strings.TrimRight(cmp.Or(address.DialURL, address.URL), "/"))
	if err != nil {
		return nil, err
	}
	pool.ReachesTenants = address.IsVirtualWorkspace()
	if !address.IsVirtualWorkspace() {
		shared.CacheLimits = cache.Limits{} // The limits are about tenants' objects.
	}
	redactedURL := kcpapi.RedactURL(address.URL)
	e := &Endpoint{
		Shared:  shared,
		Address: address,
		Log:     logr.FromContextOrDiscard(ctx).WithValues("endpoint", redactedURL),
		Pool:    pool,
	}
	e.Client, err = e.newClient()
	if err != nil {
		return nil, err
	}

	e.ctx, e.cancel = context.WithCancel(logr.NewContext(ctx, e.Log))
	e.Retries = retriesTotal.WithLabelValues(address.Export, redactedURL)
	e.Informers = cache.NewInformers(e.ctx, cache.InformerOptions{
		Client:        pool.REST,
		PathPrefix:    e.allClustersPrefix(),
		Export:        address.Export,
		SingleCluster: address.SingleCluster,
		Limits:        shared.CacheLimits,
		Scheme:        shared.Scheme,
		Log:           e.Log,
		Retries:       e.Retries,
		Changed:       changed,
	})
	return e, nil
}

// allClustersPrefix returns the URL path under which discovery, lists and watches span all clusters.
func (e *Endpoint) allClustersPrefix() string {
	if e.IsVirtualWorkspace() {
		return logicalcluster.Wildcard.RequestPath()
	}
	return ""
}

func (e *Endpoint) newClient() (client.Client, error) {
	discoveryClient := &http.Client{Transport: e.Pool.HTTP.Transport, Timeout: discoveryTimeout}
	mapper, err := apiutil.NewDynamicRESTMapper(e.ConfigAt(e.allClustersPrefix()), discoveryClient)
	if err != nil {
		return nil, err
	}

	prefix := ""
	httpClient := &http.Client{Transport: e.Pool.HTTP.Transport, Timeout: e.Pool.HTTP.Timeout}
	if e.IsVirtualWorkspace() {
		prefix = clusterPlaceholder
		httpClient.Transport = clusterTransport{next: httpClient.Transport}
	}
	return client.New(e.ConfigAt(prefix), client.Options{HTTPClient: httpClient, Scheme: e.Scheme, Mapper: mapper})
}

// ConfigAt returns a rest.Config for a URL path below the endpoint.
func (e *Endpoint) ConfigAt(path string) *rest.Config {
	cfg := rest.CopyConfig(e.Pool.Config)
	cfg.Host += path
	return cfg
}

// CacheRule returns the rule for reads of a kind.
func (e *Endpoint) CacheRule(kind cache.Kind) cache.Rule {
	if rule, ok := e.CacheLimits.Rules[kind.GroupKind()]; ok {
		return rule
	}
	// Reading one Secret must not load all Secrets of all tenants. Without a rule, they are read from the
	// cache only if a watch has started their informer anyway.
	isSecret := kind.GroupKind() == schema.GroupKind{Kind: "Secret"}
	return cache.Rule{Never: isSecret && e.Informers.Get(kind) == nil}
}

// WatchErr returns an error if an informer that has handlers is failing.
func (e *Endpoint) WatchErr() error {
	for _, informer := range e.Informers.All() {
		if err := informer.Err(); err != nil && informer.HasHandlers() {
			return fmt.Errorf("kind %s: %w", informer.Kind, err)
		}
	}
	return nil
}

// Context returns a context that ends when the endpoint is closed.
func (e *Endpoint) Context() context.Context { return e.ctx }

// Go runs f in a goroutine. Close cancels its context and waits for it.
func (e *Endpoint) Go(f func(context.Context)) {
	e.goroutines.Go(func() { f(e.ctx) })
}

// Close stops the endpoint's goroutines and informers, and waits for them.
func (e *Endpoint) Close() {
	e.cancel()
	e.Pool.Close()
	e.goroutines.Close()
	e.Informers.Wait()
}
