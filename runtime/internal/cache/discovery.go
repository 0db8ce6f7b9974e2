package cache

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

const discoveryTimeout = 10 * time.Second

// maxPageSizes has the kinds in which tenants often store a megabyte. kcp allocates about 15 times the size of a page.
var maxPageSizes = map[schema.GroupKind]int{{Kind: "Secret"}: 100, {Kind: "ConfigMap"}: 100}

// locate finds the collection of the informer's kind. It asks discovery directly, because a REST mapper
// takes no context and never notices that a kind is gone.
func (i *Informer) locate(ctx context.Context) (listwatch.Collection, error) {
	groupVersionPath := i.informers.pathOf(i.Kind.GroupVersion())
	resource, err := discoverResource(ctx, i.informers.Client, groupVersionPath, i.Kind.Kind)
	if err != nil {
		return listwatch.Collection{}, err
	}
	i.resource.Store(resource)

	parent := groupVersionPath
	if i.Kind.Namespace != "" {
		parent = path.Join(parent, "namespaces", i.Kind.Namespace)
	}
	return i.Kind.collectionAt(path.Join(parent, resource.Name), i.rule.SelectorFor(i.Kind)), nil
}

func (k Kind) collectionAt(path, labelSelector string) listwatch.Collection {
	return listwatch.Collection{
		Path:          path,
		LabelSelector: labelSelector,
		MetadataOnly:  k.Form == Metadata,
		MaxPageSize:   maxPageSizes[k.GroupKind()],
	}
}

// discoverResource returns the resource of a kind in one group version, or ErrNotServed.
func discoverResource(ctx context.Context, c *rest.RESTClient, groupVersionPath, kind string) (*metav1.APIResource, error) {
	var list metav1.APIResourceList
	if err := getDiscovery(ctx, c, groupVersionPath, &list); err != nil {
		return nil, err
	}
	for _, resource := range list.APIResources {
		isSubresource := strings.Contains(resource.Name, "/")
		if resource.Kind == kind && !isSubresource {
			return &resource, nil
		}
	}
	return nil, ErrNotServed
}

// ServedVersion returns a version in which the server serves a kind now, or ErrNotServed if it has none.
func (s *Informers) ServedVersion(ctx context.Context, kind schema.GroupKind) (schema.GroupVersionKind, error) {
	group := metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}
	if kind.Group != "" {
		if err := getDiscovery(ctx, s.Client, s.pathOf(schema.GroupVersion{Group: kind.Group}), &group); err != nil {
			return schema.GroupVersionKind{}, err
		}
	}
	for _, version := range group.Versions {
		gvk := kind.WithVersion(version.Version)
		_, err := discoverResource(ctx, s.Client, s.pathOf(gvk.GroupVersion()), kind.Kind)
		if !errors.Is(err, ErrNotServed) {
			return gvk, err
		}
	}
	return schema.GroupVersionKind{}, ErrNotServed
}

// CheckServed returns ErrNotServed if a resource of a named group is in no version of the server's discovery.
func (s *Informers) CheckServed(ctx context.Context, resource schema.GroupResource) error {
	var group metav1.APIGroup
	if err := getDiscovery(ctx, s.Client, s.pathOf(schema.GroupVersion{Group: resource.Group}), &group); err != nil {
		return err
	}
	for _, version := range group.Versions {
		var list metav1.APIResourceList
		if err := getDiscovery(ctx, s.Client, s.pathOf(resource.WithVersion(version.Version).GroupVersion()), &list); err != nil {
			return err
		}
		if slices.ContainsFunc(list.APIResources, func(served metav1.APIResource) bool { return served.Name == resource.Resource }) {
			return nil
		}
	}
	return ErrNotServed
}

func (s *Informers) pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return path.Join(s.PathPrefix, "api", gv.Version)
	}
	return path.Join(s.PathPrefix, "apis", gv.Group, gv.Version)
}

// getDiscovery reads one discovery document. It returns ErrNotServed if there is none at that path.
func getDiscovery[T metav1.APIGroup | metav1.APIResourceList](ctx context.Context, c *rest.RESTClient, path string, into *T) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	result := c.Get().AbsPath(path).MaxRetries(0).Do(ctx)
	if apierrors.IsNotFound(result.Error()) {
		return ErrNotServed
	}
	if err := result.Error(); err != nil {
		return err
	}
	data, _ := result.Raw() // Its error is the one that was just checked.
	return json.Unmarshal(data, into)
}
