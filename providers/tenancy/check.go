package tenancy

import (
	"context"
	"fmt"
	"strings"

	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/owner"
)

// checkParents asks, in each workspace that has a Tenant, whether the owner may manage workspaces.
func (o *options) checkParents(ctx context.Context, cfg *rest.Config) error {
	parents, err := publish.Count(ctx, cfg, v1alpha1.Export)
	if err != nil {
		return err
	}
	source, lacking := &owner.Source{File: o.kubeconfig, Main: cfg}, []string(nil)
	for _, parent := range parents {
		if allowed, err := mayManage(ctx, source, parent.Cluster.String()); err != nil && !apierrors.IsForbidden(err) {
			return err
		} else if !allowed {
			lacking = append(lacking, parent.Path.String())
		}
	}
	if len(lacking) > 0 {
		return fmt.Errorf(`workspaces cannot be made in %s; an admin there must apply what "bindery rbac --parent --user NAME" prints, for the user of --tenancy-kubeconfig`, strings.Join(lacking, ", "))
	}
	return nil
}

func mayManage(ctx context.Context, source *owner.Source, cluster string) (bool, error) {
	o, err := source.Get(ctx, cluster)
	if err != nil {
		return false, err
	}
	c, err := o.In(cluster)
	if err != nil {
		return false, err
	}
	for _, verb := range workspaceVerbs {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Group: tenancyv1alpha1.SchemeGroupVersion.Group, Resource: "workspaces", Verb: verb,
		}}}
		if err := c.Create(ctx, review); err != nil || !review.Status.Allowed {
			return false, err
		}
	}
	return true, nil
}
