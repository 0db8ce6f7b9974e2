package transport

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	clientgotransport "k8s.io/client-go/transport"
)

// minReloadInterval limits how often failing requests cause the credentials to be read again.
const minReloadInterval = 250 * time.Millisecond

// Credentials are a rest.Config, and optionally a way to get a newer one.
type Credentials struct {
	Config *rest.Config
	// Reload may be nil. The token and certificate files that Config names are read again either way.
	Reload func() (*rest.Config, error)
}

// A reloadingTransport reads the credentials again when a request fails, and reconnects if they have
// changed. client-go alone takes a minute to notice a new token, and five for a new certificate.
type reloadingTransport struct {
	pool         *Pool
	reloadConfig func() (*rest.Config, error)
	current      atomic.Pointer[authenticatedTransport]
	throttle     rate.Sometimes
}

// An authenticatedTransport sends requests with one set of credentials.
type authenticatedTransport struct {
	http.RoundTripper
	fingerprint [sha256.Size]byte
}

func newReloadingTransport(pool *Pool, reloadConfig func() (*rest.Config, error)) (*reloadingTransport, error) {
	t := &reloadingTransport{
		pool:         pool,
		reloadConfig: reloadConfig,
		throttle:     rate.Sometimes{Interval: minReloadInterval},
	}
	// A pool can be opened long after the start, so the latest credentials are tried first.
	t.reload()
	if t.current.Load() != nil {
		return t, nil
	}
	return t, t.switchTo(pool.Config)
}

func (t *reloadingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.pool.traceRoundTrip(t.current.Load(), req)
	if mayBeCredentialFailure(req, resp, err) {
		t.throttle.Do(t.reload)
	}
	return resp, err
}

func mayBeCredentialFailure(req *http.Request, resp *http.Response, err error) bool {
	if err != nil {
		// An expired certificate fails the TLS handshake, so any failure counts unless the caller gave up.
		return req.Context().Err() == nil
	}
	return resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden
}

// reload switches to the latest credentials if they differ from the current ones. It ignores credentials
// that cannot be loaded, since their file may be half written. The failed request reports its own error.
func (t *reloadingTransport) reload() {
	cfg := rest.CopyConfig(t.pool.Config)
	if t.reloadConfig != nil {
		latest, err := t.reloadConfig()
		if err != nil {
			return
		}
		cfg.TLSClientConfig = latest.TLSClientConfig
		cfg.ServerName = t.pool.Config.ServerName // Like the address, the server's name stays as it was.
		cfg.BearerToken = latest.BearerToken
		cfg.BearerTokenFile = latest.BearerTokenFile
	}

	if current := t.current.Load(); current != nil && current.fingerprint == fingerprint(cfg) {
		return
	}
	if err := t.switchTo(cfg); err != nil {
		return
	}
	// Open connections and watches were authenticated with the old credentials.
	t.pool.dialer.CloseAll()
}

// switchTo makes all later requests use the credentials in cfg.
func (t *reloadingTransport) switchTo(cfg *rest.Config) error {
	next := &authenticatedTransport{fingerprint: fingerprint(cfg)}
	cfg = t.pool.WithDialer(cfg)
	// BearerToken holds what the token file contained when cfg was loaded. Clearing it makes client-go
	// read the file now.
	if token, err := os.ReadFile(cfg.BearerTokenFile); err == nil && len(token) > 0 {
		cfg.BearerToken = ""
	}

	options, err := cfg.TransportConfig()
	if err != nil {
		return err
	}
	base, err := baseTransport(options)
	if err != nil {
		return err
	}
	next.RoundTripper, err = clientgotransport.HTTPWrappersForConfig(options, base)
	if err != nil {
		return err
	}
	t.current.Store(next)
	return nil
}

// fingerprint hashes the credentials in cfg, including the contents of the files that it names.
func fingerprint(cfg *rest.Config) [sha256.Size]byte {
	parts := [][]byte{[]byte(cfg.BearerToken), cfg.CertData, cfg.KeyData, cfg.CAData}
	for _, file := range []string{cfg.BearerTokenFile, cfg.CertFile, cfg.KeyFile, cfg.CAFile} {
		content, _ := os.ReadFile(file) // A missing file counts as empty.
		parts = append(parts, content)
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q", parts))
}
