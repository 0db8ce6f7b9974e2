package kcpfake

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

// Put stores objects, given as YAML, in a workspace. It replaces those of the same name, does not call
// OnWrite, and panics on invalid YAML.
func (s *Server) Put(workspace string, manifests ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, manifest := range manifests {
		obj := Parse(manifest)
		resource := schema.GroupResource{Group: obj.GroupVersionKind().Group, Resource: plural(obj.GetKind())}
		s.store(objectKey{cluster: workspace, resource: resource, namespace: obj.GetNamespace(), name: obj.GetName()}, obj)
	}
}

// Get returns a copy of an object in a workspace, by its kind and name. It returns nil if there is none.
func (s *Server) Get(workspace, kind, name string) *unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, obj := range s.objects {
		if key.cluster == workspace && key.resource.Resource == plural(kind) && key.name == name {
			return obj.DeepCopy()
		}
	}
	return nil
}

// Delete removes an object from a workspace, by its kind and name.
func (s *Server) Delete(workspace, kind, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.objects, func(key objectKey, _ *unstructured.Unstructured) bool {
		return key.cluster == workspace && key.resource.Resource == plural(kind) && key.name == name
	})
}

// Parse parses a YAML mapping, and panics if it is invalid.
func Parse(manifest string) *unstructured.Unstructured {
	data, err := yaml.YAMLToJSON([]byte(manifest))
	utilruntime.Must(err)
	obj := &unstructured.Unstructured{}
	utilruntime.Must(utiljson.Unmarshal(data, &obj.Object))
	return obj
}

func (s *Server) store(key objectKey, obj *unstructured.Unstructured) {
	s.version++
	obj.SetResourceVersion(strconv.Itoa(s.version))
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{logicalcluster.AnnotationKey: key.cluster}))
	if s.objects == nil {
		s.objects = map[objectKey]*unstructured.Unstructured{}
	}
	s.objects[key] = obj.DeepCopy()
}

func (s *Server) serve(r Request, content map[string]any) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.Verb == "list" {
		return s.list(r), nil
	}

	given := &unstructured.Unstructured{Object: content}
	key := objectKey{cluster: r.Cluster, resource: r.Resource.GroupResource(), namespace: r.Namespace, name: r.Name}
	if r.Verb == "create" {
		key.name = given.GetName()
		if s.objects[key] != nil {
			return nil, apierrors.NewAlreadyExists(key.resource, key.name)
		}
		given.SetCreationTimestamp(metav1.Now())
		return s.write(r, key, given), nil
	}

	stored := s.objects[key].DeepCopy()
	if stored == nil {
		return nil, apierrors.NewNotFound(key.resource, key.name)
	}
	if version := given.GetResourceVersion(); version != "" && version != stored.GetResourceVersion() {
		return nil, apierrors.NewConflict(key.resource, key.name, errors.New("the object has been modified"))
	}
	switch r.Verb {
	case "update":
		return s.write(r, key, given), nil
	case "patch":
		mergePatch(stored.Object, content)
		return s.write(r, key, stored), nil
	case "delete":
		delete(s.objects, key)
		s.recordWrite(r, key)
	}
	return inVersionOf(r, stored), nil
}

func (s *Server) write(r Request, key objectKey, obj *unstructured.Unstructured) map[string]any {
	if r.DryRun {
		return obj.Object
	}
	if s.OnWrite != nil {
		s.OnWrite(obj)
	}
	// An object without a name is a review, which is answered and not stored.
	if key.name != "" {
		s.store(key, obj)
		s.recordWrite(r, key)
	}
	return obj.Object
}

func (s *Server) recordWrite(r Request, key objectKey) {
	s.writes = append(s.writes, r.Verb+" "+key.resource.Resource+" "+key.name)
}

func (s *Server) list(r Request) map[string]any {
	var found []*unstructured.Unstructured
	for key, obj := range s.objects {
		inWildcard := r.Cluster == "*" && key.cluster != Provider
		if key.resource == r.Resource.GroupResource() && (key.cluster == r.Cluster || inWildcard) {
			found = append(found, obj.DeepCopy())
		}
	}
	slices.SortFunc(found, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(logicalcluster.From(a), logicalcluster.From(b)), cmp.Compare(a.GetName(), b.GetName()))
	})

	items := []any{}
	for _, obj := range found {
		items = append(items, inVersionOf(r, obj))
	}
	groupVersion := r.Resource.GroupVersion().String()
	list := map[string]any{"apiVersion": groupVersion, "items": items}
	for _, kind := range kinds[groupVersion] {
		if plural(kind) == r.Resource.Resource {
			list["kind"] = kind + "List"
		}
	}
	return list
}

// inVersionOf labels an object with the API version of a request. It converts no fields.
func inVersionOf(r Request, obj *unstructured.Unstructured) map[string]any {
	obj.SetAPIVersion(r.Resource.GroupVersion().String())
	return obj.Object
}

// mergePatch applies a JSON merge patch.
func mergePatch(target, patch map[string]any) {
	for key, value := range patch {
		innerTarget, targetIsMap := target[key].(map[string]any)
		innerPatch, patchIsMap := value.(map[string]any)
		switch {
		case value == nil:
			delete(target, key)
		case targetIsMap && patchIsMap:
			mergePatch(innerTarget, innerPatch)
		default:
			target[key] = value
		}
	}
}
