package endpoint

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
)

// One client serves all tenants of an endpoint. It builds its URLs with clusterPlaceholder, and
// clusterTransport replaces that with the logical cluster from each request's context.
const clusterPlaceholder = "/clusters/TENANT"

type clusterContextKey struct{}

// WithCluster returns a context that directs the requests of Endpoint.Client to a logical cluster.
func WithCluster(ctx context.Context, cluster logicalcluster.Name) context.Context {
	return context.WithValue(ctx, clusterContextKey{}, cluster)
}

type clusterTransport struct{ next http.RoundTripper }

func (t clusterTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	cluster, ok := req.Context().Value(clusterContextKey{}).(logicalcluster.Name)
	if !ok {
		if req.Body != nil {
			_ = req.Body.Close() // A RoundTripper must close the body even when it fails.
		}
		return nil, errors.New("the request names no logical cluster")
	}

	// A RoundTripper must not modify the request, so the request and its URL are copied.
	clusterPath := cluster.Path().RequestPath()
	routedURL := *req.URL
	routedURL.Path = strings.Replace(routedURL.Path, clusterPlaceholder, clusterPath, 1)
	routedURL.RawPath = strings.Replace(routedURL.RawPath, clusterPlaceholder, clusterPath, 1)
	routed := *req
	routed.URL = &routedURL
	return t.next.RoundTrip(&routed)
}
