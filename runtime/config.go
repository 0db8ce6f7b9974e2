package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// Config configures a Manager. With only Rest set, the manager opens no port,
// takes no lease and has no client-side rate limit.
type Config struct {
	// Rest has the provider's credentials. Required. Its transport wrappers apply to
	// every request. Files that it names are read again when a request is refused.
	Rest *rest.Config
	// ReloadRest, if set, is asked for a newer token or certificate for each new connection, and when a request is refused.
	ReloadRest func() (*rest.Config, error)
	// ExportWorkspace is the path of the provider workspace, which holds the APIExports.
	// Default: the workspace in Rest.Host.
	ExportWorkspace string
	// Namespace is where, in the provider workspace, Bindery keeps its records. Default: "default".
	Namespace string
	// AddToScheme registers Go types. Those of Kubernetes and kcp are there already.
	AddToScheme []func(*kruntime.Scheme) error
	// Workspaces says by path which tenants to serve. Default: all.
	// With a filter, a tenant whose path cannot be found is held back.
	Workspaces func(path string) bool
	// Log takes the lines of the manager and its controllers. Default: slog.Default().
	Log *slog.Logger

	// Workers, WorkersPerTenant and Timeout are for each controller that does not set its own.
	Workers, WorkersPerTenant int
	Timeout                   time.Duration
	// GracePeriod is how long reconciles in flight may go on after the context of
	// Start has ended. Default: 15 s. If it is negative, they are cancelled at once.
	GracePeriod time.Duration
	// Cache limits what is cached of tenants' objects.
	Cache []CacheRule
	// KeepAllEvents turns the aggregation and spam filtering of events off.
	KeepAllEvents bool

	// Backends are ordinary Kubernetes clusters for children, by name.
	Backends map[string]*rest.Config
	// Installation keeps this installation's namespaces in a backend apart from others'.
	// It must never change. Default: the cluster ID of the provider workspace.
	Installation string

	// MetricsBindAddress is where /metrics is served, such as ":8080". Default: nowhere.
	MetricsBindAddress string
	// MetricsCertDir, if set, has the tls.crt and tls.key with which /metrics is served. They may be replaced while running.
	MetricsCertDir string
	// MetricsAuthorize serves /metrics only to bearer tokens that may get that URL in the provider workspace. It needs MetricsCertDir.
	MetricsAuthorize bool
	// HealthProbeBindAddress is where /healthz and /readyz are served. Default: nowhere.
	HealthProbeBindAddress string
	// PprofBindAddress is where /debug/pprof is served. Default: nowhere.
	PprofBindAddress string
	// Webhooks is needed for RegisterWebhook. Its port opens with the first webhook.
	Webhooks *WebhookServer

	// LeaderElection, if set, lets only the replica that holds a Lease work.
	LeaderElection *LeaderElection
	// Shard limits the manager to one kcp shard, by the URL of its virtual workspaces,
	// such as https://shard-2.example.com:6443. Only host and port count.
	Shard string
	// Partition limits the manager to the endpoint slices of one Partition, by name.
	Partition string
}

// A CacheRule limits the cache of one kind. Without one, a kind is cached whole from
// its first read, except for Secrets, which are cached only if they are watched.
type CacheRule struct {
	Kind schema.GroupKind
	// Never sends every read to the server.
	Never bool
	// Labels and Namespaces keep other objects out of the cache, its lists and
	// its watches. A Get of such an object asks the server.
	Labels     labels.Selector
	Namespaces []string
}

func (c Config) withDefaults() Config {
	c.Namespace, c.Log = cmp.Or(c.Namespace, "default"), cmp.Or(c.Log, slog.Default())
	c.Workers, c.Timeout, c.GracePeriod = cmp.Or(c.Workers, 8), cmp.Or(c.Timeout, 2*time.Minute), cmp.Or(c.GracePeriod, 15*time.Second)
	return c
}

func (c Config) validate() error {
	var errs []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			errs = append(errs, fmt.Errorf("runtime.Config."+format, args...))
		}
	}
	refuse(c.Rest == nil, "Rest is missing; give it the credentials for the provider workspace")
	refuse(len(validation.IsDNS1123Label(c.Namespace)) > 0, "Namespace: %q cannot name a namespace", c.Namespace)
	refuse(c.Workers < 0 || c.WorkersPerTenant < 0 || c.Timeout < 0, "Workers, WorkersPerTenant and Timeout cannot be negative; leave them 0 for the defaults")
	refuse(c.Shard != "" && kcpapi.HostOf(c.Shard) == "", "Shard is not a URL; use the form https://HOST:PORT")
	refuse(c.Shard != "" && c.Partition != "", "Shard and Partition are both set; choose one")
	refuse(c.Partition != "" && len(validation.IsDNS1123Subdomain(c.Partition)) > 0, "Partition: %q cannot name a Partition", c.Partition)
	refuse(c.MetricsAuthorize && c.MetricsCertDir == "", "MetricsAuthorize needs MetricsCertDir, or tokens would travel in the clear")
	for name, cfg := range c.Backends {
		refuse(name == "" || cfg == nil, "Backends[%q] needs a name and a rest.Config", name)
	}
	ruled := map[schema.GroupKind]bool{}
	for _, rule := range c.Cache {
		refuse(rule.Kind.Kind == "" || ruled[rule.Kind], "Cache needs a Kind in each rule, and one rule for each; check that for %q", rule.Kind)
		refuse(rule.Labels != nil && checkSelector(rule.Labels) != nil, "Cache: the Labels for %s match nothing; use Never", rule.Kind)
		ruled[rule.Kind] = true
	}
	return errors.Join(errs...)
}

func (c Config) limits() map[schema.GroupKind]cache.Rule {
	limits := map[schema.GroupKind]cache.Rule{}
	for _, rule := range c.Cache {
		limit := cache.Rule{Never: rule.Never, Namespaces: rule.Namespaces}
		if rule.Labels != nil {
			limit.Labels = rule.Labels.String()
		}
		limits[rule.Kind] = limit
	}
	return limits
}
