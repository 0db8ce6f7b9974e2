package transport

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	clientgotransport "k8s.io/client-go/transport"
)

// A connection that has been quiet for pingAfter is pinged, and closed if the answer takes
// longer than pingTimeout. With client-go's own settings, a silent one looks healthy for 45 s.
const pingAfter, pingTimeout = 4 * time.Second, 6 * time.Second

// Credentials are a config, and the way to its successor.
type Credentials struct {
	Config *rest.Config
	// Reload may be nil. The files that Config names are read again either way.
	Reload func() (*rest.Config, error)
}

// A renewing transport starts over when a request fails and the credentials have changed
// on disk. client-go alone takes a minute to notice a token, and five for a certificate.
type reloadingTransport struct {
	conn    *Pool
	reload  func() (*rest.Config, error)
	current atomic.Pointer[generation]
	checks  rate.Sometimes
}

type generation struct {
	http.RoundTripper
	fingerprint [sha256.Size]byte
}

func (r *reloadingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.current.Load().RoundTrip(req)
	if err != nil && req.Context().Err() == nil || err == nil && (resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden) {
		r.checks.Do(r.renew)
	}
	return resp, err
}

// renew keeps quiet about credentials that are half written: the request's own error is reported.
func (r *reloadingTransport) renew() {
	cfg := rest.CopyConfig(r.conn.Config)
	if r.reload != nil {
		fresh, err := r.reload()
		if err != nil {
			return
		}
		cfg.TLSClientConfig, cfg.BearerToken, cfg.BearerTokenFile = fresh.TLSClientConfig, fresh.BearerToken, fresh.BearerTokenFile
	}
	if last := r.current.Load(); (last == nil || fingerprint(cfg) != last.fingerprint) && r.use(cfg) == nil {
		r.conn.dialer.CloseAll()
	}
}

func (r *reloadingTransport) use(cfg *rest.Config) error {
	next := &generation{fingerprint: fingerprint(cfg)}
	cfg = r.conn.WithDialer(cfg)
	if token, err := os.ReadFile(cfg.BearerTokenFile); err == nil && len(token) > 0 {
		cfg.BearerToken = "" // It is what the file held at the start.
	}
	options, err := cfg.TransportConfig()
	if err != nil {
		return err
	}
	base := options.Transport
	if base == nil {
		if base, err = newTransport(options); err != nil {
			return err
		}
	}
	if next.RoundTripper, err = clientgotransport.HTTPWrappersForConfig(options, base); err == nil {
		r.current.Store(next)
	}
	return err
}

func newTransport(options *clientgotransport.Config) (http.RoundTripper, error) {
	tlsConfig, err := clientgotransport.TLSConfigFor(options)
	if err != nil {
		return nil, err
	}
	proxy := options.Proxy
	if proxy == nil {
		proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	return &http.Transport{
		Proxy: proxy, DialContext: options.DialHolder.Dial, DisableCompression: options.DisableCompression,
		TLSClientConfig: tlsConfig, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: 90 * time.Second, MaxIdleConnsPerHost: 25,
		ForceAttemptHTTP2: len(options.TLS.NextProtos) == 0 || slices.Contains(options.TLS.NextProtos, "h2"),
		HTTP2:             &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	}, nil
}

func fingerprint(cfg *rest.Config) [sha256.Size]byte {
	parts := [][]byte{[]byte(cfg.BearerToken), cfg.CertData, cfg.KeyData, cfg.CAData}
	for _, file := range []string{cfg.BearerTokenFile, cfg.CertFile, cfg.KeyFile, cfg.CAFile} {
		content, _ := os.ReadFile(file) // One that is missing counts as empty.
		parts = append(parts, content)
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q", parts))
}
