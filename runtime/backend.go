package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/runtime/internal/backends"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

const (
	// AnyBackend stands for the backend that Controller.Placement chooses, as a key of OwnsIn and as a Watch's Backend.
	AnyBackend = "*"
	// BackendNameLabel is a label that every backend has. Its value is the backend's name.
	BackendNameLabel = "bindery.dev/name"
)

// discoveryTimeout limits each request of a discovery client, whose methods take no context.
const discoveryTimeout = 30 * time.Second

// A BackendConfig describes a backend for SetBackend.
type BackendConfig struct {
	// Rest has the backend's address and credentials. Required.
	Rest *rest.Config
	// Labels are what the selectors of Controller.Placement match.
	Labels map[string]string
	// Cordoned keeps new namespaces of tenants from being placed in the backend. Those that it has are served as before.
	Cordoned bool
}

// Backends returns the names of the backends, sorted.
func (m *Manager) Backends() []string {
	var names []string
	for _, b := range m.backends.All() {
		names = append(names, b.Name)
	}
	return names
}

// ReachableBackends returns the names of the backends whose labels match a selector, sorted. It leaves out those that are down.
func (m *Manager) ReachableBackends(selector labels.Selector) []string {
	var names []string
	for _, b := range m.backends.All() {
		if selector.Matches(b.Labels) && b.Health.Err() == nil {
			names = append(names, b.Name)
		}
	}
	return names
}

// BackendClient returns a client for all namespaces of a backend, or nil if there is none of that name. The
// client has no cache, and writes on every replica.
func (m *Manager) BackendClient(name string) client.Client {
	b, exists := m.backends.Get(name)
	if !exists {
		return nil
	}
	return tenantclient.NewLive(b.Cluster)
}

// BackendDiscovery returns a client for a backend's discovery. It has no cache.
func (m *Manager) BackendDiscovery(name string) (discovery.DiscoveryInterface, error) {
	b, err := m.backend(name)
	if err != nil {
		return nil, err
	}
	pool := b.Cluster.Endpoint.Pool
	return discovery.NewDiscoveryClientForConfigAndClient(pool.Config, &http.Client{Transport: pool.HTTP.Transport, Timeout: discoveryTimeout})
}

func (m *Manager) backend(name string) (backends.Backend, error) {
	b, exists := m.backends.Get(name)
	if !exists {
		return b, fmt.Errorf("there is no backend %q; add it to Config.Backends, or pass --backend %s=KUBECONFIG", name, name)
	}
	return b, nil
}

// SetBackend adds a backend or changes one, before or after Start. Call it on every replica. New credentials are used
// as soon as the backend refuses the old ones, unless Config.ReloadBackend supplies them. The address cannot be changed.
func (m *Manager) SetBackend(name string, config BackendConfig) error {
	if err := m.setBackend(name, config); err != nil {
		return fmt.Errorf("backend %q: %w", name, err)
	}
	return nil
}

func (m *Manager) setBackend(name string, config BackendConfig) error {
	if name == "" || name == AnyBackend || config.Rest == nil {
		return errors.New("it needs a name and a rest.Config")
	}
	if err := metavalidation.ValidateLabels(config.Labels, field.NewPath("labels")).ToAggregate(); err != nil {
		return err
	}
	if m.isStopping() {
		return errStopped
	}
	m.backendsMu.Lock()
	defer m.backendsMu.Unlock()

	b, exists := m.backends.Get(name)
	if exists && b.Cluster.Endpoint.URL != strings.TrimRight(config.Rest.Host, "/") {
		return errors.New("its server address has changed; restart the program to use the new one")
	}
	m.backendCredentials.Store(name, config.Rest)
	if !exists {
		var err error
		if b, err = m.openBackend(name, config.Rest); err != nil {
			return fmt.Errorf("the credentials cannot be used: %w; fix its kubeconfig", err)
		}
	}
	b.Labels = labels.Merge(config.Labels, labels.Set{BackendNameLabel: name})
	b.Cordoned = config.Cordoned
	m.backends.Put(b)
	if exists {
		return nil
	}

	var errs []error
	for export := range m.placedExports {
		errs = append(errs, m.keepOrphans(export, b))
	}
	return errors.Join(errs...)
}

// openBackend expects backendsMu to be held.
func (m *Manager) openBackend(name string, cfg *rest.Config) (backends.Backend, error) {
	shared := m.provider.Endpoint.Shared
	shared.Credentials = transport.Credentials{
		Config: m.withClientDefaults(cfg),
		Reload: func() (*rest.Config, error) { return m.reloadBackend(name) },
	}
	ctx := logr.NewContext(context.Background(), m.log.WithValues("backend", name))
	e, err := endpoint.Open(ctx, shared, endpoint.Address{URL: cfg.Host, SingleCluster: logicalcluster.Name(name)}, nil)
	if err != nil {
		return backends.Backend{}, err
	}

	cluster := tenant.Standalone(e)
	m.keepers[name] = m.newKeeper(name, cluster)
	return backends.Backend{
		Name:        name,
		Cluster:     cluster,
		Health:      &children.Health{Name: name, Endpoint: e, Describe: m.describeBackend},
		HeldChanged: m.keepers[name].Changed,
		Table:       backends.NewTable(),
	}, nil
}

func (m *Manager) reloadBackend(name string) (*rest.Config, error) {
	if m.config.ReloadBackend != nil {
		return m.config.ReloadBackend(name)
	}
	stored, _ := m.backendCredentials.Load(name)
	cfg, _ := stored.(*rest.Config) // SetBackend has stored them before it opened the backend.
	return cfg, nil
}

func (m *Manager) describeBackend(report *backendreport.Report) {
	b, _ := m.backends.Get(report.Name)
	own := maps.Clone(b.Labels)
	delete(own, BackendNameLabel)
	report.Labels = own.String()
	report.Cordoned = b.Cordoned
}

// RemoveBackend removes a backend, and deletes nothing in it. It returns an error, and keeps the backend, if a
// controller's OwnsIn names that, or if it has children of objects that were placed there.
func (m *Manager) RemoveBackend(ctx context.Context, name string) error {
	if err := m.removeBackend(ctx, name); err != nil {
		return fmt.Errorf("backend %q cannot be removed: %w", name, err)
	}
	return nil
}

func (m *Manager) removeBackend(ctx context.Context, name string) error {
	m.backendsMu.Lock()
	defer m.backendsMu.Unlock()
	b, exists := m.backends.Get(name)
	if !exists {
		return nil
	}
	if controller := m.controllers.withChildrenIn(name); controller != "" {
		return fmt.Errorf("the controller %q names it", controller)
	}
	if len(m.placedExports) > 0 {
		if err := m.placer.Vacate(ctx, name); err != nil {
			return err
		}
	}

	err := m.stopKeepingOrphans(ctx, name)
	m.backends.Remove(b)
	return err
}

// backendsFor converts the entries of a Controller's OwnsIn that name a backend.
func (m *Manager) backendsFor(ownsIn map[string][]client.Object) ([]children.Backend, error) {
	var named []children.Backend
	for _, name := range slices.Sorted(maps.Keys(ownsIn)) {
		if name == AnyBackend {
			continue
		}
		b, err := m.backend(name)
		if err != nil {
			return nil, err
		}
		kinds, err := m.kindsOf(ownsIn[name])
		if err != nil {
			return nil, err
		}
		named = append(named, b.For(kinds))
	}
	return named, nil
}
