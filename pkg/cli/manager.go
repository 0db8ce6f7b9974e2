package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/pathfilter"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/settings"
	"github.com/bindery-kcp/bindery/runtime"
)

// managerOptions are the flags that "serve" and "dev" share.
type managerOptions struct {
	selection
	config               runtime.Config
	logFormat, logLevel  string
	workspaces, backends []string
	qps                  float32
	burst                int
	allowBreaking        bool

	level slog.Level
}

func (o *managerOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.logFormat, "log-format", "text", "`format` of the log: text or json")
	flags.StringVar(&o.logLevel, "log-level", "info", "lowest `level` that is logged: debug, info, warn or error")
	flags.IntVar(&o.config.Workers, "workers", 8, "reconciles at once, for each controller that does not set its own")
	flags.IntVar(&o.config.WorkersPerTenant, "workers-per-tenant", 0, "most workers that one tenant may hold (default: three quarters)")
	flags.DurationVar(&o.config.Timeout, "reconcile-timeout", 2*time.Minute, "longest that a reconcile, a hook or a periodic task may take")
	flags.Float32Var(&o.qps, "qps", 0, "most requests to kcp per second (default: no limit)")
	flags.IntVar(&o.burst, "burst", 0, "requests that may go at once under --qps (default: twice that)")
	flags.StringSliceVar(&o.workspaces, "workspaces", nil, "serve only tenants whose paths match these `patterns`: * is part of a name, ** any names, and a leading ! excludes")
	flags.StringSliceVar(&o.backends, "backend", nil, "a Kubernetes cluster for children, as `NAME=KUBECONFIG`; can be repeated")
	flags.StringVar(&o.config.Installation, "installation", "", "`name` that keeps this installation's namespaces in a backend apart (default: the provider workspace's cluster ID)")
	flags.BoolVar(&o.config.KeepAllEvents, "keep-all-events", false, "turn the aggregation and spam filtering of events off")
	flags.StringVar(&o.config.PprofBindAddress, "pprof-bind-address", "0", "`address` of /debug/pprof; 0 turns it off")
	flags.BoolVar(&o.allowBreaking, "allow-breaking", false, "publish changes of the providers' APIs that lose data or invalidate stored objects")
	o.selection.addFlags(flags)
}

// mistakes collects what is wrong with some settings.
type mistakes []error

func (m *mistakes) add(errs ...error) { *m = append(*m, errs...) }

func (m *mistakes) addIf(wrong bool, format string, args ...any) {
	if wrong {
		m.add(fmt.Errorf(format, args...))
	}
}

func (m *mistakes) checkAddress(flag, address string) {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	m.addIf(err != nil && address != "0" && address != "", "--%s %q is not HOST:PORT, :PORT or 0", flag, address)
}

func (o *managerOptions) check() error {
	var found mistakes
	found.add(o.choose())
	found.addIf(o.logFormat != "text" && o.logFormat != "json", "--log-format %q is not text or json", o.logFormat)
	found.addIf(o.level.UnmarshalText([]byte(o.logLevel)) != nil, "--log-level %q is not debug, info, warn or error", o.logLevel)
	found.addIf(o.config.Workers < 1 || o.config.Workers > 10_000, "--workers must be from 1 to 10000")
	found.addIf(o.config.WorkersPerTenant < 0, "--workers-per-tenant cannot be negative")
	found.addIf(o.config.Timeout <= 0, "--reconcile-timeout must be above zero")
	found.addIf(!(o.qps >= 0 && o.qps <= 1e6) || o.burst < 0, "--qps must be from 0 to a million, and --burst cannot be negative")
	found.checkAddress("pprof-bind-address", o.config.PprofBindAddress)
	var err error
	if o.config.Workspaces, err = pathfilter.Compile(o.workspaces); err != nil {
		found.add(fmt.Errorf("--workspaces: %w", err))
	}
	o.config.Backends = map[string]*rest.Config{}
	for _, given := range o.backends {
		name, file, _ := strings.Cut(strings.TrimSpace(given), "=")
		if name == "" || file == "" {
			found.add(fmt.Errorf("--backend %q is not NAME=KUBECONFIG", given))
		} else if o.config.Backends[name], err = kcpclient.LoadKubeconfig(file, "--backend"); err != nil {
			found.add(fmt.Errorf("backend %q: %w", name, err))
		}
	}
	return errors.Join(found...)
}

// startLog makes the log, leads the process-wide loggers into it, and says what is about to run.
func (o *managerOptions) startLog(out io.Writer, flags *pflag.FlagSet) {
	options := &slog.HandlerOptions{Level: o.level}
	var handler slog.Handler = slog.NewTextHandler(out, options)
	if o.logFormat == "json" {
		handler = slog.NewJSONHandler(out, options)
	}
	o.config.Log = slog.New(handler)
	slog.SetDefault(o.config.Log)
	klog.SetSlogLogger(o.config.Log)
	crlog.SetLogger(logr.FromSlogHandler(handler))
	o.config.Log.Info("Starting", "version", version(), slog.Group("settings", settings.Effective(flags)...))
}

func (o *managerOptions) newManager(ctx context.Context, cfg *rest.Config) (*runtime.Manager, error) {
	config := o.config
	if config.Rest = rest.CopyConfig(cfg); o.qps > 0 {
		// One limiter for all clients: each would otherwise make its own from QPS.
		config.Rest.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(o.qps, cmp.Or(o.burst, int(math.Ceil(2*float64(o.qps)))))
	}
	for _, p := range o.chosen {
		config.AddToScheme, config.Cache = append(config.AddToScheme, p.AddToScheme...), append(config.Cache, p.Cache...)
	}
	m, err := runtime.NewManager(config)
	if err != nil {
		return nil, err
	}
	for _, export := range exportsOf(o.chosen) {
		if err := m.Serve(export.Name); err != nil {
			return nil, err
		}
	}
	for _, p := range o.chosen {
		if p.Setup == nil {
			continue
		}
		if err := p.Setup(ctx, m); err != nil {
			return nil, fmt.Errorf("provider %q: %w", p.Name, err)
		}
	}
	return m, nil
}
