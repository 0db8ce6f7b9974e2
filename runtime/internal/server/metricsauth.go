package server

import (
	"context"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/bindery-kcp/bindery/internal/apierror"
)

const (
	// A verdict is trusted for fresh. While kcp cannot be asked, which is when metrics matter most, a yes lasts for stale.
	fresh, stale = 30 * time.Second, time.Hour
	// Unknown tokens cause at most reviewRate requests a second.
	reviewRate, reviewBurst = 5, 20
)

type verdict struct {
	code int
	at   time.Time
}

// Authorize lets a request through if its bearer token may get the URL in the workspace of cfg. It asks
// with the caller's token, so cfg needs no credentials, and the provider no right to review others.
func MetricsFilter(cfg *rest.Config) (metricsserver.Filter, error) {
	cfg.RateLimiter, cfg.QPS, cfg.Timeout = nil, -1, checkTimeout
	server, err := authorizationclient.NewForConfig(cfg)
	allowed, refused, limiter := lru.New(256), lru.New(256), rate.NewLimiter(reviewRate, reviewBurst)
	judge := func(req *http.Request) int {
		header := req.Header.Get("Authorization")
		if !strings.HasPrefix(header, "Bearer ") {
			return http.StatusUnauthorized
		}
		key := sha256.Sum256([]byte(req.URL.Path + " " + header))
		found, known := allowed.Get(key)
		if !known {
			found, _ = refused.Get(key)
		}
		last, _ := found.(verdict)
		switch {
		case time.Since(last.at) < fresh:
			return last.code
		case !known && !limiter.Allow():
			return http.StatusTooManyRequests
		}
		code := review(req.Context(), server.RESTClient(), header, req.URL.Path)
		switch {
		case code == http.StatusOK:
			allowed.Add(key, verdict{code, time.Now()})
		case code != http.StatusServiceUnavailable:
			allowed.Remove(key)
			refused.Add(key, verdict{code, time.Now()})
		case known && time.Since(last.at) < stale:
			return http.StatusOK
		}
		return code
	}
	return func(_ logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if code := judge(req); code == http.StatusOK {
				next.ServeHTTP(w, req)
			} else {
				http.Error(w, http.StatusText(code), code)
			}
		}), nil
	}, err
}

func review(ctx context.Context, server rest.Interface, header, path string) (code int) {
	asked := &authorizationv1.SelfSubjectAccessReview{}
	asked.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: "get", Path: path}
	err := server.Post().Resource("selfsubjectaccessreviews").SetHeader("Authorization", header).Body(asked).MaxRetries(0).Do(ctx).Into(asked)
	switch {
	case apierrors.IsUnauthorized(err):
		return http.StatusUnauthorized
	case apierror.IsOutage(err):
		return http.StatusServiceUnavailable
	case err != nil || !asked.Status.Allowed:
		return http.StatusForbidden
	}
	return http.StatusOK
}
