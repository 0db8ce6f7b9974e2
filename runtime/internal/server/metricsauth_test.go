package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

// A reviewServer answers access reviews without a network. It allows only the token "good".
type reviewServer struct {
	down    bool
	revoked bool
	reviews int
}

func (s *reviewServer) RoundTrip(req *http.Request) (*http.Response, error) {
	s.reviews++
	if s.down {
		return nil, errors.New("connection refused")
	}
	allowed := req.Header.Get("Authorization") == "Bearer good" && !s.revoked
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"status":{"allowed":%t}}`, allowed)
	return w.Result(), nil
}

func newScraper(t *testing.T, kcp *reviewServer) (scrape func(token string) int) {
	t.Helper()
	filter, err := MetricsFilter(&rest.Config{Host: fakekcp.URL, Transport: kcp})
	if err != nil {
		t.Fatal(err)
	}
	h, err := filter(logr.Discard(), http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	if err != nil {
		t.Fatal(err)
	}
	return func(token string) int {
		req, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil), httptest.NewRecorder()
		if token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
		h.ServeHTTP(w, req)
		return w.Code
	}
}

func TestMetricsAfterAnAllowedScrape(t *testing.T) {
	for reason, c := range map[string]struct {
		kcp   reviewServer
		after time.Duration
		token string
		want  int
	}{
		"no token":                    {want: http.StatusUnauthorized},
		"another token":               {token: "bad", want: http.StatusForbidden},
		"a revocation takes a moment": {kcp: reviewServer{revoked: true}, token: "good", want: http.StatusOK},
		"and then counts": {
			kcp:   reviewServer{revoked: true},
			after: decisionTTL,
			token: "good",
			want:  http.StatusForbidden,
		},
		"a known token works during an outage": {kcp: reviewServer{down: true}, after: decisionTTL, token: "good", want: http.StatusOK},
		"but not for ever": {
			kcp:   reviewServer{down: true},
			after: outageTTL,
			token: "good",
			want:  http.StatusServiceUnavailable,
		},
		"an unknown token fails during an outage": {kcp: reviewServer{down: true}, token: "new", want: http.StatusServiceUnavailable},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				kcp := &reviewServer{}
				scrape := newScraper(t, kcp)
				scrape("good")
				*kcp = c.kcp
				fakekcp.Advance(c.after)
				if got := scrape(c.token); got != c.want {
					t.Errorf("got %d, want %d", got, c.want)
				}
			})
		})
	}
}

func TestAFloodOfTokensNeitherReachesKcpNorLocksOutAGoodOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kcp := &reviewServer{}
		scrape := newScraper(t, kcp)
		scrape("good")
		fakekcp.Advance(decisionTTL)
		for i := range 1000 {
			scrape(strconv.Itoa(i))
		}
		if got := scrape("good"); got != http.StatusOK || kcp.reviews != reviewBurst+2 {
			t.Errorf("got %d, after %d reviews", got, kcp.reviews)
		}
	})
}
