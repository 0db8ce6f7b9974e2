// Package endpoint holds what all tenants behind one virtual workspace URL
// share: one HTTP client, one REST mapper, one client and one informer per kind.
package endpoint

import (
	"context"
	"errors"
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

// Wildcard is the path prefix that spans all clusters.
const Wildcard = "/clusters/*"

// placeholder stands for the cluster in the shared client's URLs until a request is sent.
const placeholder = "/clusters/TENANT"

var retries = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_endpoint_retries_total",
	Help: "Lists and watches that have failed at an endpoint, each of which is retried. The export is empty for the provider workspace and for backends.",
}, []string{"export", "endpoint"})

// Shared is what all endpoints of a manager have in common.
type Shared struct {
	transport.Credentials
	Scheme        *runtime.Scheme
	Indexes       *cache.FieldIndexes
	CacheRules    map[schema.GroupKind]cache.Rule
	KeepAllEvents bool
	// Tasks holds the goroutines that run users' event handlers.
	Handlers *async.Group
}

// An Endpoint is one export's virtual workspace on one shard, or a server with a single cluster.
type Endpoint struct {
	Shared
	Address
	Log  logr.Logger
	Pool *transport.Pool
	// Client reaches the cluster that In has put into the request's context. It has no cache.
	Client    client.Client
	Informers *cache.Informers
	Retries   prometheus.Counter

	events   eventWriter
	mappings mappings
	running  async.Group
	ctx      context.Context
	cancel   context.CancelFunc
}

// An Address says what an Endpoint reaches.
type Address struct {
	URL string
	// Export and ExportCluster name the APIExport of a virtual workspace.
	Export        string
	ExportCluster logicalcluster.Name
	// Only is set for the provider workspace and for a backend, and names its one cluster.
	SingleCluster logicalcluster.Name
}

// Open prepares an endpoint. It sends no request. changed is raised when the
// health of one of its informers may have changed.
func Open(ctx context.Context, shared Shared, at Address, changed async.Signal) (*Endpoint, error) {
	at.URL = strings.TrimRight(at.URL, "/")
	c, err := transport.NewPool(shared.Credentials, at.URL)
	if err != nil {
		return nil, err
	}
	e := &Endpoint{Shared: shared, Address: at, Pool: c, Log: logr.FromContextOrDiscard(ctx).WithValues("endpoint", kcpapi.RedactURL(at.URL))}
	all, one, roundTripper := Wildcard, placeholder, http.RoundTripper(clusterTransport{c.HTTP.Transport})
	if at.SingleCluster != "" {
		all, one, roundTripper, e.CacheRules = "", "", c.HTTP.Transport, nil
	}
	mapper, err := apiutil.NewDynamicRESTMapper(e.ConfigAt(all), &http.Client{Transport: c.HTTP.Transport, Timeout: 10 * time.Second})
	if err != nil {
		return nil, err
	}
	routed := &http.Client{Transport: roundTripper, Timeout: c.HTTP.Timeout}
	if e.Client, err = client.New(e.ConfigAt(one), client.Options{HTTPClient: routed, Scheme: shared.Scheme, Mapper: mapper}); err != nil {
		return nil, err
	}
	e.ctx, e.cancel = context.WithCancel(logr.NewContext(ctx, e.Log))
	e.Retries = retries.WithLabelValues(at.Export, kcpapi.RedactURL(at.URL))
	e.Informers = cache.NewInformers(e.ctx, cache.InformerOptions{
		Client: c.REST, Prefix: all, Export: at.Export, SingleCluster: at.SingleCluster, Rules: e.CacheRules, Scheme: shared.Scheme, Log: e.Log, Retries: e.Retries, Changed: changed,
	})
	return e, nil
}

// Caching says how much of a kind is cached. All the Secrets of all tenants are
// too much to hold for a read, so they are cached only for a watch or by a rule.
func (e *Endpoint) CacheRule(kind cache.Kind) cache.Rule {
	limit, ruled := e.CacheRules[kind.GroupKind()]
	limit.Never = limit.Never || !ruled && kind.GroupKind() == schema.GroupKind{Kind: "Secret"} && e.Informers.Get(kind) == nil
	return limit
}

// WatchErr names a kind that is watched and cannot be followed.
func (e *Endpoint) WatchErr() error {
	for _, i := range e.Informers.All() {
		if err := i.Err(); err != nil && i.HasHandlers() {
			return fmt.Errorf("kind %s: %w", i.Kind, err)
		}
	}
	return nil
}

// Context ends when the endpoint is closed.
func (e *Endpoint) Context() context.Context { return e.ctx }

// Go runs f in a goroutine that Close waits for.
func (e *Endpoint) Go(f func(context.Context)) { e.running.Go(func() { f(e.ctx) }) }

// Close stops all that the endpoint runs, and waits for it.
func (e *Endpoint) Close() {
	e.cancel()
	e.Pool.Close()
	e.running.Close()
	e.Informers.Wait()
}

// ConfigAt returns a config for a path below the endpoint.
func (e *Endpoint) ConfigAt(path string) *rest.Config {
	cfg := rest.CopyConfig(e.Pool.Config)
	cfg.Host += path
	return cfg
}

type clusterKey struct{}

// In directs the requests that Client makes with the returned context to a cluster.
func WithCluster(ctx context.Context, cluster logicalcluster.Name) context.Context {
	return context.WithValue(ctx, clusterKey{}, cluster)
}

type clusterTransport struct{ next http.RoundTripper }

func (t clusterTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	cluster, ok := req.Context().Value(clusterKey{}).(logicalcluster.Name)
	if !ok {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, errors.New("the request names no logical cluster")
	}
	url, routed := *req.URL, *req
	url.Path = strings.Replace(url.Path, placeholder, cluster.Path().RequestPath(), 1)
	url.RawPath = strings.Replace(url.RawPath, placeholder, cluster.Path().RequestPath(), 1)
	routed.URL = &url
	return t.next.RoundTrip(&routed)
}
