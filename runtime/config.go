package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/labels"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Config configures a Manager. Only Rest is required. By default the manager opens no port, does not use
// leader election, and has no client-side rate limit.
type Config struct {
	// Rest holds the provider's credentials. Required. Its transport wrappers apply to every request. Token
	// and certificate files that it names are read again when a request is refused.
	Rest *rest.Config
	// ReloadRest, if set, returns the latest credentials. It is called when the manager connects to a new
	// endpoint, and when a request is refused.
	ReloadRest func() (*rest.Config, error)
	// EndpointRest, if set, replaces Rest for the exports' endpoints, which are on kcp's shards. Use it if they
	// need another CA or other credentials than the front proxy. Its Host is ignored.
	EndpointRest *rest.Config
	// ReloadEndpointRest is to EndpointRest what ReloadRest is to Rest.
	ReloadEndpointRest func() (*rest.Config, error)
	// EndpointHosts maps the HOST[:PORT] in an endpoint's URL to the one to connect to. Shard, logs and metrics keep
	// the original.
	EndpointHosts map[string]string
	// ExportWorkspace is the path of the provider workspace, which holds the APIExports.
	// Default: the workspace in Rest.Host.
	ExportWorkspace string
	// Namespace is the namespace in the provider workspace for Bindery's own ConfigMaps and Leases.
	// Default: "default".
	Namespace string
	// AddToScheme registers Go types. Those of Kubernetes and kcp are registered already.
	AddToScheme []func(*kruntime.Scheme) error
	// Workspaces selects the tenants to serve by their workspace path. Default: all.
	// If it is set, each path is checked first, and a tenant whose path is unknown or false is not served.
	Workspaces func(path string) bool
	// ClusterOverrides overrides Workspaces for the cluster IDs in it: true serves the tenant, and false holds it back.
	ClusterOverrides map[logicalcluster.Name]bool
	// RequireConfirmedPaths holds back each tenant whose path the credentials cannot confirm, unless ClusterOverrides
	// serves it. By default, such a tenant is served under the first path that it showed.
	RequireConfirmedPaths bool
	// Log is the logger of the manager and its controllers. Default: slog.Default().
	Log *slog.Logger
	// TracerProvider, if set, gets a span for each reconcile, and one below it for each request to kcp or a backend.
	TracerProvider trace.TracerProvider

	// Workers, WorkersPerTenant and Timeout are the defaults for the Controller fields of the same names.
	Workers, WorkersPerTenant int
	Timeout                   time.Duration
	// GracePeriod is how long running reconciles may continue after the context of Start has ended.
	// Default: 15 s. If it is negative, they are cancelled at once.
	GracePeriod time.Duration
	// Cache limits which of the tenants' objects are cached.
	Cache []CacheRule
	// TenantCacheLimit is the most bytes that are cached for one tenant and kind, counted as JSON. Past it, only the
	// metadata of further objects is cached, and reads of them go to the server. Default: 64 MiB. A negative value means no limit.
	TenantCacheLimit int64
	// KeepAllEvents turns off the aggregation and spam filtering of Events.
	KeepAllEvents bool

	// Backends are ordinary Kubernetes clusters in which controllers can create children, by name.
	Backends map[string]*rest.Config
	// ReloadBackend, if set, returns a backend's latest credentials. It is called when a request to that backend fails.
	ReloadBackend func(name string) (*rest.Config, error)
	// Installation keeps this installation's namespaces apart from those of other installations that use the
	// same backend. It must never change. Default: the cluster ID of the provider workspace.
	Installation string
	// OrphanRetention is how long children and namespaces in a backend are held if their owner is gone although
	// Bindery did not see its deletion, as after a restore of kcp. Default: 7 days. If it is negative, they are
	// deleted at once.
	OrphanRetention time.Duration

	// MetricsBindAddress is the address for /metrics, such as ":8080". Default: not served.
	MetricsBindAddress string
	// MetricsCertDir, if set, holds a tls.crt and a tls.key with which /metrics is served over HTTPS. The
	// files may be replaced while the manager runs.
	MetricsCertDir string
	// MetricsAuthorize serves /metrics only to bearer tokens that RBAC in the provider workspace allows to
	// get that URL. It needs MetricsCertDir.
	MetricsAuthorize bool
	// HealthProbeBindAddress is the address for /healthz and /readyz. Default: not served.
	HealthProbeBindAddress string
	// PprofBindAddress is the address for /debug/pprof. Default: not served.
	PprofBindAddress string
	// Webhooks is required for RegisterWebhook. Its port is opened when the first webhook is registered.
	Webhooks *WebhookServer

	// LeaderElection, if set, lets several replicas run. A replica works only while it holds a Lease.
	LeaderElection *LeaderElection
	// Shard limits the manager to one kcp shard. It is the URL of that shard's virtual workspaces, such as
	// https://shard-2.example.com:6443. Only the host and port are compared.
	Shard string
	// Partition limits the manager to the APIExportEndpointSlices of the Partition with this name.
	Partition string
}

// A CacheRule limits which objects of one kind are cached. Without a rule, all objects of a kind are cached
// from its first read on. Secrets are the exception: they are cached only if something watches them.
type CacheRule struct {
	Kind schema.GroupKind
	// Never sends every read to the server.
	Never bool
	// Labels and Namespaces, if set, select the objects to cache. Other objects are missing from cached
	// lists and cause no events. A Get of such an object goes to the server.
	Labels     labels.Selector
	Namespaces []string
}

func (c Config) withDefaults() Config {
	c.Namespace = cmp.Or(c.Namespace, "default")
	c.Log = cmp.Or(c.Log, slog.Default())
	c.Workers = cmp.Or(c.Workers, 8)
	c.TenantCacheLimit = cmp.Or(c.TenantCacheLimit, 64<<20)
	c.Timeout = cmp.Or(c.Timeout, 2*time.Minute)
	c.GracePeriod = cmp.Or(c.GracePeriod, 15*time.Second)
	c.OrphanRetention = cmp.Or(c.OrphanRetention, 7*24*time.Hour)
	return c
}

// validate returns one line for each mistake.
func (c Config) validate() error {
	var errs []error
	invalid := func(format string, args ...any) {
		errs = append(errs, fmt.Errorf("runtime.Config."+format, args...))
	}
	if c.Rest == nil {
		invalid("Rest is missing; give it the credentials for the provider workspace")
	}
	if !isDNSLabel(c.Namespace) {
		invalid("Namespace: %q cannot name a namespace", c.Namespace)
	}
	if c.Workers < 0 || c.WorkersPerTenant < 0 || c.Timeout < 0 {
		invalid("Workers, WorkersPerTenant and Timeout cannot be negative; leave them 0 for the defaults")
	}
	if c.Shard != "" && kcpapi.HostOf(c.Shard) == "" {
		invalid("Shard is not a URL; use the form https://HOST:PORT")
	}
	if c.Shard != "" && c.Partition != "" {
		invalid("Shard and Partition are both set; choose one")
	}
	if c.Partition != "" && !isDNSSubdomain(c.Partition) {
		invalid("Partition: %q cannot name a Partition", c.Partition)
	}
	if c.MetricsAuthorize && c.MetricsCertDir == "" {
		invalid("MetricsAuthorize needs MetricsCertDir, or tokens would be sent unencrypted")
	}
	if err := (kcpclient.EndpointAccess{Hosts: c.EndpointHosts}).Validate(); err != nil {
		invalid("EndpointHosts: %w", err)
	}
	for name, cfg := range c.Backends {
		if name == "" || cfg == nil {
			invalid("Backends[%q] needs a name and a rest.Config", name)
		}
	}
	return errors.Join(append(errs, validateCacheRules(c.Cache)...)...)
}

func validateCacheRules(rules []CacheRule) []error {
	var errs []error
	seen := sets.New[schema.GroupKind]()
	for _, rule := range rules {
		if rule.Kind.Kind == "" || seen.Has(rule.Kind) {
			errs = append(errs, fmt.Errorf("runtime.Config.Cache needs a Kind in each rule, and one rule for each; check that for %q", rule.Kind))
		}
		if rule.Labels != nil && validateSelector(rule.Labels) != nil {
			errs = append(errs, fmt.Errorf("runtime.Config.Cache: the Labels for %s match nothing; use Never", rule.Kind))
		}
		seen.Insert(rule.Kind)
	}
	return errs
}

func (c Config) filter() tenant.Filter {
	return tenant.Filter{Paths: c.Workspaces, Clusters: c.ClusterOverrides}
}

func (c Config) pathPolicy() tenant.PathPolicy {
	return tenant.PathPolicy{CheckFirst: c.Workspaces != nil, RequireConfirmed: c.RequireConfirmedPaths, Exempt: c.ClusterOverrides}
}

func (c Config) cacheLimits() cache.Limits {
	limits := cache.Limits{Rules: c.cacheRules(), TenantBytes: max(0, c.TenantCacheLimit)}
	if c.LeaderElection != nil && c.LeaderElection.SplitCache {
		index, count := c.LeaderElection.ReplicaIndex, c.LeaderElection.ReplicaCount
		limits.IncludesCluster = func(cluster logicalcluster.Name) bool {
			return election.ReplicaOf(leases.BucketOf(cluster), count) == index
		}
	}
	return limits
}

func (c Config) cacheRules() map[schema.GroupKind]cache.Rule {
	byKind := map[schema.GroupKind]cache.Rule{}
	for _, rule := range c.Cache {
		converted := cache.Rule{Never: rule.Never, Namespaces: rule.Namespaces}
		if rule.Labels != nil {
			converted.Labels = rule.Labels.String()
		}
		byKind[rule.Kind] = converted
	}
	return byKind
}

func isDNSLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

func isDNSSubdomain(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
