package fakekcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// tokenFormat holds the resource version of a list's snapshot, and the number of objects that have been sent.
const tokenFormat = "%d-%d"

// list returns one page. All pages of a list show the same moment.
func (s *Server) list(req request) (*unstructured.UnstructuredList, error) {
	version, sent := len(s.history), 0
	if token := req.URL.Query().Get("continue"); token != "" {
		if _, err := fmt.Sscanf(token, tokenFormat, &version, &sent); err != nil || version > len(s.history) {
			return nil, statusError(http.StatusGone)
		}
	}
	objects := s.objectsAt(version)
	maps.DeleteFunc(objects, func(key objectKey, obj *unstructured.Unstructured) bool { return !req.selects(key, obj) })
	keys := slices.SortedFunc(maps.Keys(objects), compareKeys)[sent:]

	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(req.gvk.GroupVersion().WithKind(req.gvk.Kind + "List"))
	list.SetResourceVersion(strconv.Itoa(version))
	if limit, _ := strconv.Atoi(req.URL.Query().Get("limit")); limit > 0 && limit < len(keys) {
		keys = keys[:limit]
		list.SetContinue(fmt.Sprintf(tokenFormat, version, sent+limit))
	}
	for _, key := range keys {
		list.Items = append(list.Items, *req.inForm(objects[key]))
	}
	return list, nil
}

func (s *Server) objectsAt(version int) map[objectKey]*unstructured.Unstructured {
	objects := map[objectKey]*unstructured.Unstructured{}
	for _, c := range s.history[:version] {
		objects[c.key] = c.Object
		if c.Type == watch.Deleted {
			delete(objects, c.key)
		}
	}
	return objects
}

func compareKeys(a, b objectKey) int {
	return cmp.Or(cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

// serveWatch sends the history after the request's resource version, and then each change. It ends at the
// request's timeout, or when a failure matches it.
func (s *Server) serveWatch(w http.ResponseWriter, req request) {
	sent, _ := strconv.Atoi(req.URL.Query().Get("resourceVersion"))
	seconds, _ := strconv.Atoi(req.URL.Query().Get("timeoutSeconds"))
	timeout := time.After(time.Duration(cmp.Or(seconds, 3600)) * time.Second)
	for {
		s.mu.Lock()
		// Like kcp, the Server accepts a resource version that it has not reached yet.
		pending, changed, failing := s.history[min(sent, len(s.history)):], s.changed, s.failureFor(req.line) != 0
		s.mu.Unlock()
		if failing {
			return
		}
		for _, c := range pending {
			if event, isSeen := req.eventFor(c); isSeen {
				_ = json.NewEncoder(w).Encode(event) // If the client is gone, its context ends the watch.
			}
		}
		sent += len(pending)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-changed:
		case <-timeout:
			return
		case <-req.Context().Done():
			return
		}
	}
}

// eventFor returns a change as a watch shows it. An object that leaves the watch's selector looks deleted.
func (r request) eventFor(c change) (event change, isSeen bool) {
	if r.selects(c.key, c.Object) {
		return change{Type: c.Type, Object: r.inForm(c.Object)}, true
	}
	if c.old != nil && r.selects(c.key, c.old) {
		last := c.old.DeepCopy()
		last.SetResourceVersion(c.Object.GetResourceVersion())
		return change{Type: watch.Deleted, Object: r.inForm(last)}, true
	}
	return change{}, false
}

// inForm returns the object, or only its metadata if the request asks for that.
func (r request) inForm(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if !strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata") {
		return obj
	}
	partial := &unstructured.Unstructured{Object: map[string]any{"metadata": obj.Object["metadata"]}}
	partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
	return partial
}

// selects reports whether an object belongs to the collection of a list or watch.
func (r request) selects(key objectKey, obj *unstructured.Unstructured) bool {
	inCluster := r.key.cluster == "*" || r.key.cluster == key.cluster
	inNamespace := r.key.namespace == "" || r.key.namespace == key.namespace
	if !inCluster || !inNamespace || r.key.resource != key.resource {
		return false
	}
	byLabel, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil || !byLabel.Matches(labels.Set(obj.GetLabels())) {
		return false
	}
	byField, err := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	return err == nil && byField.Matches(fields.Set{"metadata.name": key.name})
}
