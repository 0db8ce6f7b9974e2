package runtime

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/backends"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	internalmulticluster "github.com/bindery-kcp/bindery/runtime/internal/multicluster"
	"github.com/bindery-kcp/bindery/runtime/internal/orphans"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// A Manager serves the APIExports of one provider workspace, and runs controllers, webhooks, hooks and tasks
// for their tenants. Its methods may be called from any goroutine, before or after Start.
type Manager struct {
	config Config
	log    logr.Logger
	scheme *kruntime.Scheme
	// kcp holds the connections to kcp itself, as opposed to its virtual workspaces.
	kcp       *transport.Pool
	endpoints *endpointAccess
	elector   *election.Elector
	// leasePool holds the connections to the server that has the Leases. It is nil without leader election.
	leasePool *transport.Pool

	exports *apiexport.Supervisors
	tenants tenant.Table
	// provider is the provider workspace. Its clients write on every replica.
	provider *tenant.Tenant
	// providerTable holds the provider workspace as its only tenant, with the global fence. Controllers and
	// watches of the provider workspace subscribe to it.
	providerTable tenant.Table

	backends *backends.Set
	placer   *backends.Placer
	// backendCredentials has the latest *rest.Config of each backend, by its name.
	backendCredentials sync.Map
	// backendsMu orders the changes of backends, and guards the two fields below.
	backendsMu sync.Mutex
	keepers    map[string]*orphans.Keeper
	// placedExports are the exports that have a controller with AnyBackend.
	placedExports sets.Set[string]

	controllers registry
	holds       exportHolds
	conversions conversions
	tasks       runnable.Runner
	// handlers runs the goroutines that call users' event handlers.
	handlers async.Group

	// These three run multicluster-runtime's controllers.
	coordinator  *internalmulticluster.Coordinator
	local        *localManager
	multicluster mcmanager.Manager

	probeListener net.Listener
	liveness      server.Checks
	readiness     server.Checks

	// schemeMu guards the scheme, which can be modified only before Start.
	schemeMu sync.RWMutex
	// ctx is nil before Start, and ends when the manager begins to stop.
	ctx atomic.Pointer[context.Context]
	// started is set once the BeforeStart tasks have passed and everything else has been started.
	started atomic.Bool
	// hasServed is set once /readyz/serving has passed.
	hasServed atomic.Bool
}

// NewManager returns a Manager, which does nothing until Start. NewManager sends no request.
func NewManager(config Config) (*Manager, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	m := &Manager{config: config, scheme: kcpclient.NewScheme()}
	m.log = telemetry.NewLogger(config.Log.Handler(), m.isStopping)

	cfg, workspace, err := kcpapi.WorkspaceConfig(m.withClientDefaults(config.Rest), config.ExportWorkspace)
	if err != nil {
		return nil, err
	}
	if err := m.AddToScheme(config.AddToScheme...); err != nil {
		return nil, err
	}
	shared := endpoint.Shared{
		Credentials:   transport.Credentials{Config: cfg, Reload: config.ReloadRest},
		Scheme:        m.scheme,
		Indexes:       &cache.FieldIndexes{},
		CacheLimits:   config.cacheLimits(),
		KeepAllEvents: config.KeepAllEvents,
		Handlers:      &m.handlers,
	}
	baseURL, _, _ := kcpapi.SplitServerURL(cfg.Host) // WorkspaceConfig has checked it.
	m.kcp, err = transport.NewPool(shared.Credentials, baseURL)
	if err != nil {
		return nil, fmt.Errorf("the credentials cannot be used: %w; fix the kubeconfig", err)
	}

	m.endpoints = m.newEndpointAccess(shared.Credentials)

	m.tasks.Log = m.log
	m.tasks.Table = &m.tenants
	m.tasks.Filter = config.filter()
	if err := m.setUpElection(cfg); err != nil {
		return nil, err
	}
	if err := m.openProviderWorkspace(shared, workspace); err != nil {
		return nil, err
	}
	m.exports = apiexport.NewSupervisors(apiexport.Options{
		Shared:         shared,
		CredentialsFor: m.endpoints.credentialsFor,
		Server:         m.kcp,
		Workspace:      workspace,
		Scope:          kcpapi.Scope{Host: kcpapi.HostOf(config.Shard), Partition: config.Partition},
		Table:          &m.tenants,
		Paths:          config.pathPolicy(),
		Log:            m.log,
	})
	if err := m.openBackends(); err != nil {
		return nil, err
	}
	if err := m.setUpMulticluster(shared); err != nil {
		return nil, err
	}
	if err := m.listenForProbes(); err != nil {
		return nil, err
	}
	return m, nil
}

// withClientDefaults returns a copy of cfg that suits kcp, logs the server's warnings, and is traced.
func (m *Manager) withClientDefaults(cfg *rest.Config) *rest.Config {
	cfg = kcpclient.WithDefaults(cfg)
	if cfg.WarningHandler == nil && cfg.WarningHandlerWithContext == nil {
		cfg.WarningHandlerWithContext = telemetry.NewWarningHandler(m.log)
	}
	if m.config.TracerProvider != nil {
		cfg.Wrap(m.traceRequests)
	}
	return cfg
}

func (m *Manager) openProviderWorkspace(shared endpoint.Shared, workspace logicalcluster.Path) error {
	// The workspace's cluster ID is not known without a request, so its path serves as the cluster's name.
	address := endpoint.Address{URL: shared.Config.Host, SingleCluster: logicalcluster.Name(workspace.String())}
	e, err := endpoint.Open(logr.NewContext(context.Background(), m.log), shared, address, nil)
	if err != nil {
		return err
	}
	m.provider = tenant.Standalone(e)
	m.providerTable.Put(tenant.Observation{
		Endpoint:  e,
		Cluster:   m.provider.Cluster,
		Path:      m.provider.Path,
		PathKnown: true,
		Grants:    &tenant.Grants{},
	})
	return nil
}

func (m *Manager) openBackends() error {
	m.backends = backends.NewSet()
	m.placer = &backends.Placer{Backends: m.backends, Provider: m.provider, Namespace: m.config.Namespace}
	m.keepers = map[string]*orphans.Keeper{}
	m.placedExports = sets.New[string]()
	for name, cfg := range m.config.Backends {
		if err := m.SetBackend(name, BackendConfig{Rest: cfg}); err != nil {
			return err
		}
	}
	return nil
}

// AddToScheme registers Go types. It returns an error after Start. Use unstructured objects for kinds that
// become known later.
func (m *Manager) AddToScheme(adders ...func(*kruntime.Scheme) error) error {
	m.schemeMu.Lock()
	defer m.schemeMu.Unlock()
	if m.ctx.Load() != nil {
		return errors.New("the scheme cannot change after Start; add types before it, or use unstructured objects")
	}
	for _, add := range adders {
		if add == nil {
			return errors.New("one of the AddToScheme functions is nil")
		}
		if err := add(m.scheme); err != nil {
			return fmt.Errorf("adding types to the scheme: %w", err)
		}
	}
	return nil
}
