package cache

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

const discoveryTimeout = 10 * time.Second

// locate finds the collection of the informer's kind. It asks discovery directly, because a REST mapper
// takes no context and never notices that a kind is gone.
func (i *Informer) locate(ctx context.Context) (listwatch.Collection, error) {
	groupVersionPath := path.Join(i.informers.PathPrefix, "apis", i.Kind.Group, i.Kind.Version)
	if i.Kind.Group == "" {
		groupVersionPath = path.Join(i.informers.PathPrefix, "api", i.Kind.Version)
	}
	resource, err := discoverResource(ctx, i.informers.Client, groupVersionPath, i.Kind.Kind)
	if err != nil {
		return listwatch.Collection{}, err
	}
	i.resource.Store(resource)

	parent := groupVersionPath
	if i.Kind.Namespace != "" {
		parent = path.Join(parent, "namespaces", i.Kind.Namespace)
	}
	return listwatch.Collection{
		Path:          path.Join(parent, resource.Name),
		LabelSelector: cmp.Or(i.Kind.Labels, i.rule.Labels),
	}, nil
}

// discoverResource returns the resource of a kind in one group version, or ErrNotServed.
func discoverResource(ctx context.Context, c *rest.RESTClient, groupVersionPath, kind string) (*metav1.APIResource, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	result := c.Get().AbsPath(groupVersionPath).MaxRetries(0).Do(ctx)
	if apierrors.IsNotFound(result.Error()) {
		return nil, ErrNotServed
	}
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, _ := result.Raw() // Its error is the one that was just checked.
	var list metav1.APIResourceList
	if err := json.Unmarshal(data, &list); err != nil {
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
