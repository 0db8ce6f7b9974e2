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
	// decisionTTL is how long kcp's answer for a token is reused.
	decisionTTL = 30 * time.Second
	// outageTTL is how long a token stays allowed while kcp cannot be asked, which is when metrics matter most.
	outageTTL        = time.Hour
	rememberedTokens = 256
	// Tokens that are not known to be allowed cause at most reviewsPerSecond requests to kcp.
	reviewsPerSecond = 5
	reviewBurst      = 20
)

// MetricsFilter returns a filter that admits a request if its bearer token may get the request's URL in the
// workspace of cfg. It sends a SelfSubjectAccessReview with that token, so cfg needs no credentials, and
// the provider needs no permission to review other users.
func MetricsFilter(cfg *rest.Config) (metricsserver.Filter, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.RateLimiter = nil
	cfg.QPS = -1
	cfg.Timeout = checkTimeout
	c, err := authorizationclient.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	a := &authorizer{
		client:  c.RESTClient(),
		allowed: lru.New(rememberedTokens),
		denied:  lru.New(rememberedTokens),
		limiter: rate.NewLimiter(reviewsPerSecond, reviewBurst),
	}
	return a.filter, nil
}

type authorizer struct {
	client rest.Interface
	// These two caches of decisions are separate, so that a flood of bad tokens cannot evict the good ones.
	allowed *lru.Cache
	denied  *lru.Cache
	limiter *rate.Limiter
}

// A decision is kcp's answer for one token and URL, as an HTTP status code.
type decision struct {
	code int
	at   time.Time
}

func (a *authorizer) filter(_ logr.Logger, next http.Handler) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if code := a.authorize(req); code != http.StatusOK {
			http.Error(w, http.StatusText(code), code)
			return
		}
		next.ServeHTTP(w, req)
	}), nil
}

// authorize returns http.StatusOK if a request is allowed, and otherwise the status code to answer with.
func (a *authorizer) authorize(req *http.Request) int {
	header := req.Header.Get("Authorization")
	if !strings.HasPrefix(header, "Bearer ") {
		return http.StatusUnauthorized
	}
	key := sha256.Sum256([]byte(req.URL.Path + " " + header))
	previous := a.previousDecision(key)
	wasAllowed := previous.code == http.StatusOK
	if time.Since(previous.at) < decisionTTL {
		return previous.code
	}
	if !wasAllowed && !a.limiter.Allow() {
		return http.StatusTooManyRequests
	}

	code := a.review(req.Context(), header, req.URL.Path)
	switch code {
	case http.StatusOK:
		a.allowed.Add(key, decision{code: code, at: time.Now()})
	case http.StatusServiceUnavailable:
		if wasAllowed && time.Since(previous.at) < outageTTL {
			return http.StatusOK
		}
	default:
		a.allowed.Remove(key)
		a.denied.Add(key, decision{code: code, at: time.Now()})
	}
	return code
}

// previousDecision returns the zero decision if there is none.
func (a *authorizer) previousDecision(key [sha256.Size]byte) decision {
	cached, found := a.allowed.Get(key)
	if !found {
		cached, _ = a.denied.Get(key)
	}
	previous, _ := cached.(decision)
	return previous
}

// review asks kcp whether the user with the given Authorization header may get a URL path.
func (a *authorizer) review(ctx context.Context, header, path string) (code int) {
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: "get", Path: path}
	err := a.client.Post().
		Resource("selfsubjectaccessreviews").
		SetHeader("Authorization", header).
		Body(review).
		MaxRetries(0).
		Do(ctx).
		Into(review)
	switch {
	case apierrors.IsUnauthorized(err):
		return http.StatusUnauthorized
	case apierror.IsOutage(err):
		return http.StatusServiceUnavailable
	case err != nil || !review.Status.Allowed:
		return http.StatusForbidden
	default:
		return http.StatusOK
	}
}
