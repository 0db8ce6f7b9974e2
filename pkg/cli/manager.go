package cli

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bindery-kcp/bindery/internal/pathfilter"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/settings"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/tracing"
	"github.com/bindery-kcp/bindery/pkg/internal/setup"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	maxWorkers    = 10_000
	maxQPS        = 1e6
	maxCacheLimit = 1 << 40
)

// managerFlags configure the manager that "serve" and "dev" run.
type managerFlags struct {
	providers providerFlags
	backends  backendFlags
	// config is set by flags, directly or through validate.
	config runtime.Config

	logFormat     string
	logLevel      string
	workspaces    []string
	cacheLimit    byteSize
	qps           float32
	burst         int
	allowBreaking bool
	accept        []string

	// level is parsed from logLevel.
	level slog.Level
}

func (f *managerFlags) addFlags(flags *pflag.FlagSet, providers []provider.Provider) {
	flags.StringVar(&f.logFormat, "log-format", "text", "`format` of the log: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "lowest `level` that is logged: debug, info, warn or error")
	flags.IntVar(&f.config.Workers, "workers", 8, "concurrent reconciles of each controller that does not set its own number")
	flags.IntVar(&f.config.WorkersPerTenant, "workers-per-tenant", 0,
		"most workers of a controller that one tenant can occupy (default: three quarters)")
	flags.DurationVar(&f.config.Timeout, "reconcile-timeout", 2*time.Minute,
		"time limit of a reconcile, a tenant hook or a periodic task")
	flags.Float32Var(&f.qps, "qps", 0, "most requests to kcp per second (default: no limit)")
	flags.IntVar(&f.burst, "burst", 0, "most requests in a burst above --qps (default: twice --qps)")
	flags.StringSliceVar(&f.workspaces, "workspaces", nil, "serve only tenants whose paths match these "+patternsHelp)
	flags.BoolVar(&f.config.RequireConfirmedPaths, "require-confirmed-paths", false,
		"hold back each tenant whose workspace path the credentials cannot confirm")
	f.backends.addFlags(flags)
	flags.StringVar(&f.config.Installation, "installation", "",
		"`name` that separates this installation's namespaces in a backend from those of others "+
			"(default: the provider workspace's cluster ID)")
	flags.DurationVar(&f.config.OrphanRetention, "orphan-retention", 7*24*time.Hour,
		"how long to hold what an object or a tenant leaves in a backend if its deletion was not seen; 0 deletes it at once")
	f.cacheLimit.Quantity = resource.MustParse("64Mi")
	flags.Var(&f.cacheLimit, "tenant-cache-limit",
		"most `bytes` that are cached for one tenant and kind; further objects are read from kcp; 0 for no limit")
	flags.BoolVar(&f.config.KeepAllEvents, "keep-all-events", false, "turn off the aggregation and spam filtering of events")
	flags.StringVar(&f.config.PprofBindAddress, "pprof-bind-address", "0", "`address` of /debug/pprof; 0 turns it off")
	flags.BoolVar(&f.allowBreaking, "allow-breaking", false,
		"publish changes to the providers' APIs even if they lose data or invalidate stored objects")
	addAcceptFlag(flags, &f.accept)
	f.providers.addFlags(flags, providers)
}

// patternsHelp ends the help text of each flag that takes patterns of workspace paths.
const patternsHelp = "`patterns`: * matches within one name, ** across names, " +
	"a leading ! excludes, and a single name is a cluster ID"

func (f *managerFlags) validate() error {
	errs := errorList{f.providers.validate()}
	if f.logFormat != "text" && f.logFormat != "json" {
		errs.addf("--log-format %q is not text or json", f.logFormat)
	}
	if err := f.level.UnmarshalText([]byte(f.logLevel)); err != nil {
		errs.addf("--log-level %q is not debug, info, warn or error", f.logLevel)
	}
	if f.config.Workers < 1 || f.config.Workers > maxWorkers {
		errs.addf("--workers must be from 1 to %d", maxWorkers)
	}
	if f.config.WorkersPerTenant < 0 {
		errs.addf("--workers-per-tenant cannot be negative")
	}
	if f.config.Timeout <= 0 {
		errs.addf("--reconcile-timeout must be above zero")
	}
	if f.config.OrphanRetention < 0 {
		errs.addf("--orphan-retention cannot be negative")
	}
	if f.cacheLimit.Sign() < 0 || f.cacheLimit.CmpInt64(maxCacheLimit) > 0 {
		errs.addf("--tenant-cache-limit must be from 0 to 1Ti")
	}
	qpsInRange := f.qps >= 0 && f.qps <= maxQPS // This is false for NaN.
	if !qpsInRange || f.burst < 0 {
		errs.addf("--qps must be from 0 to a million, and --burst cannot be negative")
	}
	errs.add(validateAddress("pprof-bind-address", f.config.PprofBindAddress))

	filter, err := pathfilter.Compile(f.workspaces)
	if err != nil {
		errs.addf("--workspaces: %w", err)
	}
	f.config.Workspaces = filter
	f.config.ClusterOverrides = pathfilter.Clusters(f.workspaces)

	errs.add(f.backends.applyTo(&f.config))
	return errs.join()
}

func (f *managerFlags) newLogHandler(out io.Writer, level slog.Level) slog.Handler {
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat == "json" {
		return slog.NewJSONHandler(out, options)
	}
	return slog.NewTextHandler(out, options)
}

// setUpLogging creates the logger, makes it the process-wide one, and logs the version and the settings.
func (f *managerFlags) setUpLogging(handler slog.Handler, flags *pflag.FlagSet) {
	log := slog.New(handler)

	f.config.Log = log
	slog.SetDefault(log)
	klog.SetSlogLogger(log)
	crlog.SetLogger(logr.FromSlogHandler(handler))

	log.Info("Starting", "version", version(), slog.Group("settings", settings.Effective(flags)...))
}

// setUpTracing turns tracing on if the OTEL_* variables ask for it. flush exports the remaining spans.
func (f *managerFlags) setUpTracing(ctx context.Context, program string) (flush func(), err error) {
	f.config.TracerProvider, flush, err = tracing.FromEnvironment(ctx, program, version(), f.config.Log)
	return flush, err
}

// newManager returns a manager, not yet started, on which the chosen providers are set up.
func (f *managerFlags) newManager(ctx context.Context, cfg *rest.Config) (*runtime.Manager, error) {
	excludesPaths := func(pattern string) bool { return strings.Contains(pattern, "!") && strings.ContainsAny(pattern, ":*") }
	if slices.ContainsFunc(f.workspaces, excludesPaths) && !f.config.RequireConfirmedPaths {
		f.config.Log.Warn("A tenant can escape an exclusion in --workspaces by showing a path that cannot be confirmed",
			"remedy", "pass --require-confirmed-paths, or exclude its cluster ID")
	}

	config := f.config
	config.Rest = rest.CopyConfig(cfg)
	// In runtime.Config, zero means the default, and a negative value means none.
	config.OrphanRetention = cmp.Or(config.OrphanRetention, -1)
	config.TenantCacheLimit = cmp.Or(f.cacheLimit.Value(), -1)
	if f.qps > 0 {
		// All clients share this limiter. With rest.Config.QPS, each would have its own.
		burst := cmp.Or(f.burst, int(math.Ceil(2*float64(f.qps))))
		config.Rest.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(f.qps, burst)
		if config.EndpointRest != nil {
			config.EndpointRest.RateLimiter = config.Rest.RateLimiter
		}
	}

	m, err := setup.NewManager(config, f.providers.chosen)
	if err != nil {
		return nil, err
	}
	if err := f.backends.followFile(ctx, m); err != nil {
		return nil, err
	}
	return m, setup.Providers(ctx, m, f.providers.chosen)
}
