package transport

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestARefusedRequestReloadsTheTokenFile(t *testing.T) {
	for reason, c := range map[string]struct {
		code int
		want string
	}{
		"an expired token gets 401":            {code: http.StatusUnauthorized, want: "Bearer new"},
		"a token without permissions gets 403": {code: http.StatusForbidden, want: "Bearer new"},
		"a 404 says nothing about credentials": {code: http.StatusNotFound, want: "Bearer old"},
	} {
		t.Run(reason, func(t *testing.T) {
			var header atomic.Value
			apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				header.Store(req.Header.Get("Authorization"))
				w.WriteHeader(c.code)
			}))
			defer apiServer.Close()
			file := filepath.Join(t.TempDir(), "token")
			fakekcp.ExpectError(t, os.WriteFile(file, []byte("old"), 0o600), "")
			pool, err := NewPool(Credentials{Config: &rest.Config{BearerToken: "old", BearerTokenFile: file}}, apiServer.URL)
			if err != nil {
				t.Fatal(err)
			}
			defer pool.Close()

			// client-go reads the token file when the transport is built, and then not for a minute.
			fakekcp.ExpectError(t, os.WriteFile(file, []byte("new"), 0o600), "")
			pool.REST.Get().Do(t.Context())
			pool.REST.Get().Do(t.Context())
			if got := header.Load(); got != c.want {
				t.Errorf("the second request had %q, want %q", got, c.want)
			}
		})
	}
}

func TestAClosedPoolOpensNoConnection(t *testing.T) {
	kcp := fakekcp.New(t)
	pool, err := NewPool(Credentials{Config: kcp.Config()}, fakekcp.URL)
	if err != nil {
		t.Fatal(err)
	}
	pool.Close()
	if err := pool.REST.Get().AbsPath("/api").Do(t.Context()).Error(); err == nil || len(kcp.Requests()) > 0 {
		t.Errorf("got %v after %q", err, kcp.Requests())
	}
}
