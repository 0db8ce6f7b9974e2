package kcpclient

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// virtualWorkspacePath is in the URL of every export's endpoint.
const virtualWorkspacePath = "/services/apiexport/"

// An EndpointAccess says how to reach the endpoints of exports. Those are on kcp's shards, which can need other
// credentials, another CA or another address than the front proxy does. The zero value uses the main credentials.
type EndpointAccess struct {
	// Config, if set, has the credentials and TLS settings for all endpoints. Its Host is ignored.
	Config *rest.Config
	// Hosts maps the "host:port" in an endpoint's URL to the one to connect to.
	Hosts map[string]string
}

// Validate returns an error unless each entry of Hosts has the form HOST[:PORT] on both sides.
func (a EndpointAccess) Validate() error {
	for from, to := range a.Hosts {
		for _, host := range []string{from, to} {
			if parsed, err := url.Parse("https://" + host); err != nil || host == "" || parsed.Host != host {
				return fmt.Errorf("%q is not HOST or HOST:PORT", kcpapi.RedactURL(host))
			}
		}
	}
	return nil
}

// ConfigFor returns a config whose Host is the URL at which an endpoint is reached. main is that of kcp itself.
func (a EndpointAccess) ConfigFor(main *rest.Config, endpointURL string) *rest.Config {
	endpointURL = a.rewrite(endpointURL)
	if a.Config != nil {
		cfg := rest.CopyConfig(a.Config)
		cfg.Host = endpointURL
		return cfg
	}

	cfg := rest.CopyConfig(main)
	cfg.Host = endpointURL
	// tls-server-name is about the server in the kubeconfig. A shard elsewhere has a certificate for its own name.
	if mainURL, _, _ := kcpapi.SplitServerURL(main.Host); kcpapi.HostOf(mainURL) != kcpapi.HostOf(endpointURL) {
		cfg.ServerName = ""
	}
	return cfg
}

func (a EndpointAccess) rewrite(endpointURL string) string {
	parsed, err := url.Parse(endpointURL)
	if err != nil {
		return endpointURL
	}
	for from, to := range a.Hosts {
		if kcpapi.HostOf("https://"+from) == kcpapi.HostOf(endpointURL) {
			parsed.Host = to
			return parsed.String()
		}
	}
	return endpointURL
}

// NeedsOwnTransport reports whether a client of main cannot simply be pointed at an endpoint's URL.
func (a EndpointAccess) NeedsOwnTransport(main *rest.Config) bool {
	return a.Config != nil || len(a.Hosts) > 0 || main.ServerName != ""
}

// Apply returns a copy of main whose clients also work for the endpoints' URLs.
func (a EndpointAccess) Apply(main *rest.Config) *rest.Config {
	routed := rest.CopyConfig(main)
	if !a.NeedsOwnTransport(main) {
		return routed
	}
	router := &EndpointRouter{Access: a, Open: func(origin string) (http.RoundTripper, error) {
		return rest.TransportFor(a.ConfigFor(main, origin))
	}}
	routed.Wrap(router.Wrap)
	return routed
}

// An EndpointRouter takes the requests for exports' endpoints out of a transport for kcp itself. It lets code that
// is given one rest.Config, such as package publish, reach both.
type EndpointRouter struct {
	Access EndpointAccess
	// Open returns the transport for the endpoints at "scheme://host:port". It is called once for each.
	Open func(origin string) (http.RoundTripper, error)

	mu       sync.Mutex
	byOrigin map[string]http.RoundTripper
}

// Wrap returns a transport that passes all other requests to next.
func (r *EndpointRouter) Wrap(next http.RoundTripper) http.RoundTripper {
	return routingTransport{router: r, next: next}
}

func (r *EndpointRouter) transportFor(origin string) (http.RoundTripper, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.byOrigin[origin]; known != nil {
		return known, nil
	}
	opened, err := r.Open(origin)
	if err != nil {
		return nil, err
	}
	if r.byOrigin == nil {
		r.byOrigin = map[string]http.RoundTripper{}
	}
	r.byOrigin[origin] = opened
	return opened, nil
}

type routingTransport struct {
	router *EndpointRouter
	next   http.RoundTripper
}

func (t routingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	prefix, _, _ := strings.Cut(req.URL.Path, "/clusters/")
	if !strings.Contains(prefix, virtualWorkspacePath) {
		return t.next.RoundTrip(req)
	}
	origin := req.URL.Scheme + "://" + req.URL.Host
	endpoints, err := t.router.transportFor(origin)
	if err != nil {
		return nil, err
	}

	routed := req.Clone(req.Context())
	routed.Host = ""
	_, routed.URL.Host, _ = strings.Cut(t.router.Access.rewrite(origin), "://")
	// The main credentials may have been added already, and must not reach a shard that has its own.
	for name := range routed.Header {
		if name == "Authorization" || strings.HasPrefix(name, "Impersonate-") {
			routed.Header.Del(name)
		}
	}
	return endpoints.RoundTrip(routed)
}
