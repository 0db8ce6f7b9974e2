package listwatch

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

func TestASilentServerTimesOut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/midway" {
			_, _ = io.WriteString(w, `{"items":[`)
			_ = http.NewResponseController(w).Flush()
		}
		<-r.Context().Done()
	}))
	defer server.Close()
	c, err := transport.NewPool(transport.Credentials{Config: &rest.Config{}}, server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	for path, first := range map[string]time.Duration{"/at-once": time.Millisecond, "/midway": time.Minute} {
		body, err := openStream(t.Context(), c.REST.Get().AbsPath(path), first, time.Millisecond)
		if err == nil {
			_, err = io.ReadAll(body)
			_ = body.Close()
		}
		if !errors.Is(err, idleTimeoutError{time.Millisecond}) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
