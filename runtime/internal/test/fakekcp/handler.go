package fakekcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"
)

var pathPattern = regexp.MustCompile(`^(?:.*/clusters/([^/]+))?/(api|apis)(?:/(v1|[^/]+/v[^/]+)(?:/(.+))?)?$`)

// A request is an HTTP request for objects. The name in its key is empty for a collection.
type request struct {
	*http.Request
	// line is "METHOD /path?query", which Fail and Requests match against.
	line string
	key  objectKey
	gvk  schema.GroupVersionKind
	body []byte
}

func (s *Server) ServeHTTP(w http.ResponseWriter, httpReq *http.Request) {
	query, _ := url.QueryUnescape(httpReq.URL.RawQuery)
	req := request{Request: httpReq, line: httpReq.Method + " " + httpReq.URL.Path + "?" + query}
	req.body, _ = io.ReadAll(httpReq.Body) // A body that is cut short fails to decode later.
	w.Header().Set("Content-Type", "application/json")

	s.mu.Lock()
	s.requests = append(s.requests, req.line)
	code := s.failureFor(req.line)
	s.mu.Unlock()
	if code == 0 && strings.HasSuffix(httpReq.URL.Path, "/apis/"+WidgetKind.Group) {
		respond(w, &metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: WidgetKind.Version}}}, nil)
		return
	}
	match := pathPattern.FindStringSubmatch(httpReq.URL.Path)
	if code != 0 || match == nil {
		respond(w, nil, statusError(cmp.Or(code, http.StatusNotFound)))
		return
	}

	cluster, root, groupVersion, rest := match[1], match[2], match[3], match[4]
	if rest == "" {
		document, err := discovery(root, groupVersion)
		respond(w, document, err)
		return
	}
	req.key = parseKey(cmp.Or(logicalcluster.Name(cluster), SingleCluster), rest)
	req.gvk = kindOf(groupVersion, req.key.resource)
	if req.URL.Query().Get("watch") == "true" {
		s.serveWatch(w, req)
		return
	}
	answer, err := s.handle(req)
	respond(w, answer, err)
}

// parseKey reads "[namespaces/NAMESPACE/]RESOURCE[/NAME[/status]]". A write of the status may change all fields.
func parseKey(cluster logicalcluster.Name, path string) objectKey {
	key := objectKey{cluster: cluster}
	parts := strings.Split(path, "/")
	if parts[0] == "namespaces" && len(parts) > 2 {
		key.namespace = parts[1]
		parts = parts[2:]
	}
	key.resource = parts[0]
	if len(parts) > 1 {
		key.name = parts[1]
	}
	return key
}

func (s *Server) handle(req request) (answer any, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if req.Method == http.MethodPost {
		return s.create(req)
	}
	if req.key.name == "" {
		return s.list(req)
	}
	stored := s.objects[req.key]
	if stored == nil {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: req.key.resource}, req.key.name)
	}
	switch req.Method {
	case http.MethodGet:
		return stored, nil
	case http.MethodDelete:
		return stored, s.deleteIfPreconditionsHold(req, stored)
	default:
		return s.update(req, stored)
	}
}

func (s *Server) create(req request) (*unstructured.Unstructured, error) {
	obj, err := decode(req.body, req.gvk)
	if err != nil {
		return nil, err
	}
	key := req.key
	key.name = obj.GetName()
	if s.objects[key] != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: key.resource}, key.name)
	}
	// Only a plain cluster insists on namespaces, so that tests of workspaces need not create any.
	namespaceKey := objectKey{cluster: SingleCluster, resource: "namespaces", name: key.namespace}
	if key.cluster == SingleCluster && key.namespace != "" && s.objects[namespaceKey] == nil {
		return nil, statusError(http.StatusNotFound)
	}
	return s.store(key, obj), nil
}

// update handles a PUT or a merge patch.
func (s *Server) update(req request, stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	body := req.body
	if req.Method == http.MethodPatch {
		original, err := stored.MarshalJSON()
		if err != nil {
			return nil, err
		}
		body, err = jsonpatch.MergePatch(original, req.body)
		if err != nil {
			return nil, err
		}
	}
	obj, err := decode(body, req.gvk)
	if err != nil {
		return nil, err
	}
	if version := obj.GetResourceVersion(); version != "" && version != stored.GetResourceVersion() {
		return nil, conflict(req.key)
	}
	if req.URL.Query().Has("dryRun") {
		return obj, nil
	}
	return s.store(req.key, obj), nil
}

func (s *Server) deleteIfPreconditionsHold(req request, stored *unstructured.Unstructured) error {
	var options metav1.DeleteOptions
	if err := json.Unmarshal(req.body, &options); err != nil {
		return err
	}
	if p := options.Preconditions; p != nil && p.UID != nil && *p.UID != stored.GetUID() {
		return conflict(req.key)
	}
	if p := options.Preconditions; p != nil && p.ResourceVersion != nil && *p.ResourceVersion != stored.GetResourceVersion() {
		return conflict(req.key)
	}
	s.beginDeletion(req.key)
	return nil
}

func decode(body []byte, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(body, &obj.Object); err != nil {
		return nil, err
	}
	obj.SetGroupVersionKind(gvk)
	return obj, nil
}

// FillingCache is a code for Fail. It stands for the 429 that a server sends while it fills a kind's watch cache.
const FillingCache = -1

func statusError(code int) error {
	if code == FillingCache {
		return apierrors.NewTooManyRequests("storage is (re)initializing", 0)
	}
	return apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
}

func conflict(key objectKey) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: key.resource}, key.name, errors.New("the object has changed"))
}

func respond(w http.ResponseWriter, answer any, err error) {
	if err != nil {
		failure, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			failure = apierrors.NewBadRequest(err.Error())
		}
		failure.ErrStatus.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.WriteHeader(int(failure.ErrStatus.Code))
		answer = failure.ErrStatus
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may be gone.
}
