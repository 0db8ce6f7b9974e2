// Package kcpfake is an in-memory stand-in for kcp, for the unit tests of the commands and their packages.
// Only tests import it.
//
// It stores objects as JSON and serves discovery, get, list, create, update, merge patch and delete, directly
// and through one virtual workspace. It has no validation, authorization, conversion or controllers. A test
// supplies what it needs of those with Intercept and OnWrite. How the real kcp behaves is tested in test/e2e.
package kcpfake

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

const (
	// Provider is the path of the provider workspace. In this fake, a path is also its cluster's ID.
	Provider = "root:provider"
	// BaseURL is the server's address in Config. Nothing connects to it.
	BaseURL = "https://127.0.0.1:6443"
	// EndpointPath is the URL path of the virtual workspace, which shows every workspace but Provider.
	EndpointPath = "/services/apiexport/provider/widgets"
)

// A Request is a request for a resource.
type Request struct {
	// Verb is get, list, create, update, patch or delete.
	Verb string
	// Cluster is the workspace, or "*".
	Cluster   string
	Resource  schema.GroupVersionResource
	Namespace string
	Name      string
	DryRun    bool
}

// A Server is a fake kcp. Set its fields while no request is running.
type Server struct {
	// V1alpha2 adds apis.kcp.io/v1alpha2 to discovery. An object is served as it was stored, in either version.
	V1alpha2 bool
	// Intercept, if set, is called before each request for a resource. Its error becomes the response.
	Intercept func(Request) error
	// OnWrite, if set, can edit each object that a client is about to store, as a controller would.
	OnWrite func(*unstructured.Unstructured)

	mu      sync.Mutex
	objects map[objectKey]*unstructured.Unstructured
	version int
	writes  []string
}

type objectKey struct {
	cluster   string
	resource  schema.GroupResource
	namespace string
	name      string
}

// Config returns a config for a workspace. Its requests are served in the calling goroutine, without a
// network, so it works inside testing/synctest.
func (s *Server) Config(workspace string) *rest.Config {
	return &rest.Config{Host: BaseURL + "/clusters/" + workspace, Transport: s}
}

// Writes returns the successful writes since the last call, each as "<verb> <resource> <name>". Dry runs are left out.
func (s *Server) Writes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	writes := s.writes
	s.writes = nil
	return writes
}

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, err := s.respond(req)
	if err != nil {
		failure, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			failure = apierrors.NewInternalError(err)
		}
		status := failure.Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.WriteHeader(int(status.Code))
		body = status
	}
	_ = json.NewEncoder(w).Encode(body) // The client reports a broken response.
}

func (s *Server) respond(req *http.Request) (any, error) {
	_, below, _ := strings.Cut(req.URL.Path, "/clusters/")
	segments := strings.Split(below, "/")
	cluster, segments := segments[0], segments[1:]

	// The core group has no name, so its paths are one segment shorter.
	if len(segments) > 1 && segments[0] == "api" {
		segments = slices.Insert(segments, 1, "")
	}
	if len(segments) <= 3 {
		return s.discover(segments)
	}

	request := parseRequest(req, cluster, segments[1:])
	if s.Intercept != nil {
		if err := s.Intercept(request); err != nil {
			return nil, err
		}
	}
	var content map[string]any
	if req.Method != http.MethodGet && req.Body != nil {
		data, err := io.ReadAll(req.Body)
		if err != nil {
			return nil, err
		}
		if err := utiljson.Unmarshal(data, &content); err != nil {
			return nil, err
		}
	}
	return s.serve(request, content)
}

// parseRequest parses the segments GROUP/VERSION[/namespaces/NAMESPACE]/RESOURCE[/NAME].
func parseRequest(req *http.Request, cluster string, segments []string) Request {
	request := Request{Cluster: cluster, DryRun: req.URL.Query().Has("dryRun")}
	version := schema.GroupVersion{Group: segments[0], Version: segments[1]}
	segments = segments[2:]
	if len(segments) > 2 && segments[0] == "namespaces" {
		request.Namespace = segments[1]
		segments = segments[2:]
	}
	request.Resource = version.WithResource(segments[0])
	if len(segments) > 1 {
		request.Name = segments[1]
	}

	switch req.Method {
	case http.MethodPost:
		request.Verb = "create"
	case http.MethodPut:
		request.Verb = "update"
	default:
		request.Verb = strings.ToLower(req.Method)
	}
	if request.Verb == "get" && request.Name == "" {
		request.Verb = "list"
	}
	return request
}

// Deny returns an Intercept function that answers 403 to the given requests, each written as "<verb> <resource>".
func Deny(requests ...string) func(Request) error {
	return func(r Request) error {
		if slices.Contains(requests, r.Verb+" "+r.Resource.Resource) {
			return apierrors.NewForbidden(r.Resource.GroupResource(), r.Name, errors.New("denied by the test"))
		}
		return nil
	}
}
