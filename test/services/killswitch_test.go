package services

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// A killSwitch kills a replica before each of its writes, and again after that write, without the answer.
type killSwitch struct {
	t          *testing.T
	newReplica func() *program.Daemon
	replica    *program.Daemon
	// kills gets a channel for each kill that is due, which is closed when the replica is dead.
	kills chan chan struct{}

	mu sync.Mutex
	// attempts counts the attempts at each write.
	attempts map[string]int
}

func newKillSwitch(t *testing.T) *killSwitch {
	return &killSwitch{t: t, kills: make(chan chan struct{}), attempts: map[string]int{}}
}

// before puts the switch before a server, and returns the credentials that stand for those in cfg.
func (k *killSwitch) before(cfg *rest.Config) *rest.Config {
	k.t.Helper()
	const token = "through-the-switch"
	forward := k.proxyTo(cfg)
	// A new token is tried through the same address, and must arrive as itself.
	forwardAsItIs := k.proxyTo(rest.AnonymousClientConfig(cfg))
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			forwardAsItIs.ServeHTTP(w, r)
			return
		}
		r.Header.Del("Authorization")
		switch k.countAttempt(r) {
		case 1:
			k.kill(r)
		case 2:
			forward.ServeHTTP(httptest.NewRecorder(), r)
			k.kill(r)
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	k.t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{Host: server.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
}

func (k *killSwitch) proxyTo(cfg *rest.Config) http.Handler {
	target, err := url.Parse(cfg.Host)
	must(k.t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host})
	proxy.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	proxy.Transport, err = rest.TransportFor(cfg)
	must(k.t, err)
	return proxy
}

// countAttempt returns 0 for a read, and for an event, whose name is new each time.
func (k *killSwitch) countAttempt(r *http.Request) int {
	if r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/events") {
		return 0
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var obj metav1.PartialObjectMetadata
	_ = json.Unmarshal(body, &obj) // Only a create has its name in the body.
	write := fmt.Sprint(r.Method, " ", path.Base(r.URL.Path), " ", obj.Name)

	k.mu.Lock()
	defer k.mu.Unlock()
	k.attempts[write]++
	return k.attempts[write]
}

func (k *killSwitch) kill(r *http.Request) {
	dead := make(chan struct{})
	select {
	case k.kills <- dead:
		<-dead
	case <-r.Context().Done():
	}
}

func (k *killSwitch) start(newReplica func() *program.Daemon) {
	k.newReplica = newReplica
	k.replica = newReplica()
}

// killUntil kills and restarts the replica until done returns nil, and returns the number of kills. After that, each
// write counts as new again.
func (k *killSwitch) killUntil(done func() error) (killed int) {
	k.t.Helper()
	// Each kill gets a new deadline.
	for last := -1; last != killed; {
		last = killed
		kcptest.Eventually(k.t, func() error {
			select {
			case dead := <-k.kills:
				k.replica.Stop(0)
				close(dead)
				k.replica = k.newReplica()
				killed++
				return nil
			default:
				return done()
			}
		})
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.attempts)
	return killed
}
