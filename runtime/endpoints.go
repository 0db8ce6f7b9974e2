package runtime

import (
	"net/http"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// endpointAccess connects to the endpoints of exports, as Config.EndpointRest and Config.EndpointHosts say.
type endpointAccess struct {
	access kcpclient.EndpointAccess
	main   transport.Credentials
	// reload is Config.ReloadEndpointRest.
	reload func() (*rest.Config, error)
	// router serves the clients of ProviderConfig.
	router *kcpclient.EndpointRouter

	mu sync.Mutex
	// pools are those that router has opened.
	pools []*transport.Pool
}

func (m *Manager) newEndpointAccess(main transport.Credentials) *endpointAccess {
	e := &endpointAccess{
		access: kcpclient.EndpointAccess{Hosts: m.config.EndpointHosts},
		main:   main,
		reload: m.config.ReloadEndpointRest,
	}
	if m.config.EndpointRest != nil {
		e.access.Config = m.withClientDefaults(m.config.EndpointRest)
	}
	e.router = &kcpclient.EndpointRouter{Access: e.access, Open: e.openTransport}
	return e
}

// credentialsFor returns the credentials for an endpoint. Their Host is the URL to connect to.
func (e *endpointAccess) credentialsFor(url string) transport.Credentials {
	credentials := transport.Credentials{Config: e.access.ConfigFor(e.main.Config, url), Reload: e.main.Reload}
	if e.access.Config != nil {
		credentials.Reload = e.reload
	}
	return credentials
}

// wrap returns a transport for both kcp and the endpoints, given one for kcp.
func (e *endpointAccess) wrap(kcp http.RoundTripper) http.RoundTripper {
	if !e.access.NeedsOwnTransport(e.main.Config) {
		return kcp
	}
	return e.router.Wrap(kcp)
}

func (e *endpointAccess) openTransport(origin string) (http.RoundTripper, error) {
	credentials := e.credentialsFor(origin)
	pool, err := transport.NewPool(credentials, credentials.Config.Host)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pools = append(e.pools, pool)
	return pool.HTTP.Transport, nil
}

func (e *endpointAccess) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, pool := range e.pools {
		pool.Close()
	}
}
