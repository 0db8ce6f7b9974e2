package runtime

import (
	"cmp"
	"log/slog"

	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
)

// Config configures a Manager. With only Rest set, the manager opens no port,
// takes no lease and has no client-side rate limit.
type Config struct {
	// Rest has the provider's credentials. Required. Its transport wrappers apply to every request.
	Rest *rest.Config
	// ExportWorkspace is the path of the workspace that holds the APIExports.
	// Default: the workspace in Rest.Host.
	ExportWorkspace string
	// AddToScheme registers Go types. Those of Kubernetes and kcp are there already.
	AddToScheme []func(*kruntime.Scheme) error
	// Workspaces says by path which tenants to serve. Default: all.
	// With a filter, a tenant whose path cannot be found is held back.
	Workspaces func(path string) bool
	// Log takes the lines of the manager and its controllers. Default: slog.Default().
	Log *slog.Logger

	// MetricsBindAddress is where /metrics is served, such as ":8080". Default: nowhere.
	MetricsBindAddress string
	// HealthProbeBindAddress is where /healthz and /readyz are served. Default: nowhere.
	HealthProbeBindAddress string
	// LeaderElection, if set, lets only the replica that holds a Lease reconcile.
	LeaderElection *LeaderElection
}

// LeaderElection names a Lease in the provider workspace.
type LeaderElection struct {
	// Name is the name of the Lease. Default: "bindery".
	Name string
	// Namespace is the namespace of the Lease. Default: "default".
	Namespace string
}

func (l LeaderElection) withDefaults() LeaderElection {
	l.Name, l.Namespace = cmp.Or(l.Name, "bindery"), cmp.Or(l.Namespace, "default")
	return l
}
