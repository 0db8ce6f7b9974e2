// Package simulator stands in for a kcp with more tenants than one machine can
// hold. It speaks real discovery, list and watch, over HTTP/2 with TLS on
// loopback, and its objects have the fields that kcp v0.26 gives the real fleet's.
package simulator

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/test/bench/api"
)

// A Simulator serves a fleet that starts out unedited for every list.
type Simulator struct {
	tenants int
	server  *httptest.Server
	closing chan struct{}

	mu       sync.Mutex
	version  int
	watchers map[http.ResponseWriter]struct{}
}

// Start serves a fleet of the given size.
func Start(tenants int) *Simulator {
	s := &Simulator{tenants: tenants, version: listVersion, closing: make(chan struct{}), watchers: map[http.ResponseWriter]struct{}{}}
	s.server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.server.EnableHTTP2 = true
	s.server.StartTLS()
	return s
}

// Access returns a config for the provider workspace, and the URL of the export's virtual workspace.
func (s *Simulator) Access() (*rest.Config, string) {
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.server.Certificate().Raw})
	return &rest.Config{Host: s.server.URL + "/clusters/root:provider", TLSClientConfig: rest.TLSClientConfig{CAData: ca}}, s.endpoint()
}

func (s *Simulator) endpoint() string {
	return s.server.URL + "/services/apiexport/" + providerCluster + "/" + api.Export
}

// Edit sends the watchers the nth Widget, stamped with the time.
func (s *Simulator) Edit(_ context.Context, n int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	event := fmt.Sprintf(`{"type":"MODIFIED","object":%s}`+"\n", widget(n, s.version, time.Now().UnixNano()))
	for w := range s.watchers {
		// A watcher that has gone is taken out by its own handler.
		_, _ = io.WriteString(w, event)
		_ = http.NewResponseController(w).Flush()
	}
	return nil
}

// ClusterOf returns the logical cluster of the nth Widget.
func (*Simulator) ClusterOf(n int) logicalcluster.Name {
	return logicalcluster.Name(cluster(n / api.ObjectsPerTenant))
}

// Close stops the server.
func (s *Simulator) Close() {
	close(s.closing)
	s.server.CloseClientConnections()
	s.server.Close()
}

func (s *Simulator) serve(w http.ResponseWriter, r *http.Request) {
	_, inCluster, _ := strings.Cut(r.URL.Path, "/clusters/")
	_, path, _ := strings.Cut(inCluster, "/")
	w.Header().Set("Content-Type", "application/json")
	if document, ok := discovery[path]; ok {
		_, _ = io.WriteString(w, document)
		return
	}
	if strings.HasPrefix(path, "apis/coordination.k8s.io/v1/") {
		grantLease(w, r)
		return
	}
	c, ok := s.collections()[path]
	switch query := r.URL.Query(); {
	case !ok || r.Method != http.MethodGet:
		refuse(w, http.StatusNotFound, "NotFound")
	case query.Has("sendInitialEvents"):
		refuse(w, http.StatusUnprocessableEntity, "Invalid") // As kcp v0.26 does.
	case query.Get("watch") == "true":
		s.watch(w, r, c.kind == "Widget")
	case query.Get("limit") == "1":
		c.list(w, r, s.currentVersion())
	default:
		c.list(w, r, listVersion)
	}
}

func (s *Simulator) currentVersion() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version
}

// grantLease finds no Lease and accepts every write of one. Only one subject runs at a time.
func grantLease(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		refuse(w, http.StatusNotFound, "NotFound")
		return
	}
	_, _ = io.Copy(w, r.Body)
}

func refuse(w http.ResponseWriter, code int, reason string) {
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","reason":%q,"code":%d}`, reason, code)
}

func (s *Simulator) watch(w http.ResponseWriter, r *http.Request, widgets bool) {
	s.mu.Lock()
	if widgets {
		s.watchers[w] = struct{}{}
	}
	_ = http.NewResponseController(w).Flush()
	s.mu.Unlock()
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(r.URL.Query().Get("timeoutSeconds")); err == nil {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}
	select {
	case <-timeout:
	case <-r.Context().Done():
	case <-s.closing:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.watchers, w)
}

type collection struct {
	apiVersion, kind string
	size             int
	item             func(n int) string
}

func (s *Simulator) collections() map[string]collection {
	const kcp = "apis.kcp.io/v1alpha1"
	return map[string]collection{
		"apis/" + kcp + "/apiexports":                    {kcp, "APIExport", 1, func(int) string { return export() }},
		"apis/" + kcp + "/apiexportendpointslices":       {kcp, "APIExportEndpointSlice", 1, func(int) string { return slice(s.endpoint()) }},
		"apis/" + kcp + "/apibindings":                   {kcp, "APIBinding", s.tenants, binding},
		"apis/" + api.GroupVersion.String() + "/widgets": {api.GroupVersion.String(), "Widget", s.tenants * api.ObjectsPerTenant, func(n int) string { return widget(n, 1000+n, 0) }},
	}
}

// page returns the range of the items that a list asks for. Like kcp, it ignores the limit with resourceVersion=0.
func (c collection) page(query url.Values) (first, end int) {
	first, _ = strconv.Atoi(query.Get("continue"))
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil || query.Get("resourceVersion") == "0" {
		return first, c.size
	}
	return first, min(first+limit, c.size)
}

// list compresses, as an API server does with a large answer.
func (c collection) list(w http.ResponseWriter, r *http.Request, version int) {
	first, end := c.page(r.URL.Query())
	var body io.Writer = w
	if end-first > 1 && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		frames := bufio.NewWriterSize(w, 64<<10)
		defer frames.Flush()
		packed, _ := gzip.NewWriterLevel(frames, gzip.BestSpeed) // The level is valid.
		defer packed.Close()
		body = packed
	}
	fmt.Fprintf(body, `{"apiVersion":%q,"items":[`, c.apiVersion)
	for n := first; n < end && r.Context().Err() == nil; n++ {
		if n > first {
			fmt.Fprint(body, ",")
		}
		fmt.Fprint(body, c.item(n))
	}
	token := ""
	if end < c.size {
		token = strconv.Itoa(end)
	}
	fmt.Fprintf(body, `],"kind":"%sList","metadata":{"continue":%q,"resourceVersion":"%d"}}`+"\n", c.kind, token, version)
}
