package transport

import (
	"net/http"
	"slices"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	clientgotransport "k8s.io/client-go/transport"
)

// An HTTP/2 connection that has been quiet for pingAfter is pinged, and closed if the answer takes longer
// than pingTimeout. With client-go's own settings, a dead connection looks healthy for 45 s.
const (
	pingAfter   = 4 * time.Second
	pingTimeout = 6 * time.Second
)

// baseTransport returns the transport that the user has configured, or else a new one.
func baseTransport(options *clientgotransport.Config) (http.RoundTripper, error) {
	if options.Transport != nil {
		return options.Transport, nil
	}
	tlsConfig, err := clientgotransport.TLSConfigFor(options)
	if err != nil {
		return nil, err
	}
	proxy := options.Proxy
	if proxy == nil {
		proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	protocols := options.TLS.NextProtos
	return &http.Transport{
		Proxy:               proxy,
		DialContext:         options.DialHolder.Dial,
		DisableCompression:  options.DisableCompression,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 25,
		ForceAttemptHTTP2:   len(protocols) == 0 || slices.Contains(protocols, "h2"),
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	}, nil
}
