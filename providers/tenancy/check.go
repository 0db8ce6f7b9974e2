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

// checkParents is the provider's check for "bindery doctor".
// It fails if a workspace has a Tenant, but does not let the owner manage Workspaces.
func (o *options) checkParents(ctx context.Context, cfg *rest.Config) error {
	parents, err := publish.Count(ctx, cfg, v1alpha1.Export)
	if err != nil {
		return err
	}

	owners := &owner.Source{File: o.kubeconfig, MainConfig: cfg}
	var denied []string
	for _, parent := range parents {
		allowed, err := mayManageWorkspaces(ctx, owners, parent.Cluster.String())
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if !allowed {
			denied = append(denied, parent.Path.String())
		}
	}

	if len(denied) > 0 {
		return fmt.Errorf(`workspaces cannot be made in %s; an admin there must apply what `+
			`"bindery rbac --parent --user NAME" prints, for the user of --tenancy-kubeconfig`, strings.Join(denied, ", "))
	}
	return nil
}

// mayManageWorkspaces asks a parent whether the owner has all of workspaceVerbs there.
func mayManageWorkspaces(ctx context.Context, owners *owner.Source, parent string) (bool, error) {
	o, err := owners.Get(ctx, parent)
	if err != nil {
		return false, err
	}
	c, err := o.Client(parent)
	if err != nil {
		return false, err
	}

	for _, verb := range workspaceVerbs {
		review := &authorizationv1.SelfSubjectAccessReview{}
		review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Group:    tenancyv1alpha1.SchemeGroupVersion.Group,
			Resource: "workspaces",
			Verb:     verb,
		}
		if err := c.Create(ctx, review); err != nil {
			return false, err
		}
		if !review.Status.Allowed {
			return false, nil
		}
	}
	return true, nil
}
