package survey

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// Identity returns the hash under which a resource of some export can be claimed: that of
// the export from, or else of one that the workspace has or binds. It is empty if none is found.
func (p *Workspace) Identity(ctx context.Context, resource schema.GroupResource, from binding.Ref) (string, error) {
	if from.Name != "" {
		return p.identityFrom(ctx, resource, from)
	}
	if resource.Group == "" {
		return "", nil
	}
	var exports apisv1alpha1.APIExportList
	var bindings apisv1alpha1.APIBindingList
	for _, list := range []client.ObjectList{&exports, &bindings} {
		if err := p.List(ctx, list); err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
	}
	hashes := sets.New[string]()
	for _, export := range exports.Items {
		if slices.Contains(Resources(&export), resource) {
			hashes.Insert(export.Status.IdentityHash)
		}
	}
	for _, b := range bindings.Items {
		for _, bound := range b.Status.BoundResources {
			if bound.Group == resource.Group && bound.Resource == resource.Resource {
				hashes.Insert(bound.Schema.IdentityHash)
			}
		}
	}
	if hashes.Delete("").Len() > 1 {
		return "", fmt.Errorf("several exports offer %s; name one in the claim", resource)
	}
	hash, _ := hashes.PopAny()
	return hash, nil
}

func (p *Workspace) identityFrom(ctx context.Context, resource schema.GroupResource, from binding.Ref) (string, error) {
	cfg, _, err := kcpapi.WorkspaceConfig(p.Config, from.Path.String())
	if err != nil {
		return "", err
	}
	c, err := kcpclient.New(cfg, p.Scheme())
	var export apisv1alpha1.APIExport
	if err == nil {
		err = c.Get(ctx, client.ObjectKey{Name: from.Name}, &export)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("cannot read the export %s: %w; check its name, or bind it in %s and leave it out of the claim", from, apierror.Explain(err), p.Path)
	case !slices.Contains(Resources(&export), resource) || export.Status.IdentityHash == "":
		return "", fmt.Errorf("the export %s does not offer %s", from, resource)
	}
	return export.Status.IdentityHash, nil
}

// IdentitySecret returns where an export's identity is, or will be.
func IdentitySecret(export *apisv1alpha1.APIExport) client.ObjectKey {
	if id := export.Spec.Identity; id != nil && id.SecretRef != nil {
		return client.ObjectKey{Namespace: id.SecretRef.Namespace, Name: id.SecretRef.Name}
	}
	return client.ObjectKey{Namespace: "kcp-system", Name: export.Name}
}

// IdentityHashOfSecret returns the identity hash that a Secret gives an export.
func (p *Workspace) IdentityHashOfSecret(ctx context.Context, key client.ObjectKey) (string, error) {
	var secret corev1.Secret
	err := p.Get(ctx, key, &secret)
	return fmt.Sprintf("%x", sha256.Sum256(secret.Data[apisv1alpha1.SecretKeyAPIExportIdentity])), err
}
