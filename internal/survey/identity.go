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
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// LookUpIdentity returns the identity hash that a claim on resource needs. It searches the exports that the
// workspace has or binds. The hash is empty if none of them offers the resource, as with a built-in one.
func (w *Workspace) LookUpIdentity(ctx context.Context, resource schema.GroupResource) (string, error) {
	if resource.Group == "" {
		return "", nil
	}

	// Credentials that claim only built-in resources need not be allowed to list either kind.
	var exports apisv1alpha1.APIExportList
	if err := w.List(ctx, &exports); err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	var bindings apisv1alpha1.APIBindingList
	if err := w.List(ctx, &bindings); err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}

	hashes := sets.New[string]()
	for _, export := range exports.Items {
		if slices.Contains(kcpapi.ExportedResources(&export), resource) {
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
	hashes.Delete("") // A new export has no identity yet.

	if hashes.Len() > 1 {
		return "", fmt.Errorf("several exports offer %s; name one in the claim", resource)
	}
	hash, _ := hashes.PopAny()
	return hash, nil
}

// IdentityOfExport returns the identity hash of an export in any workspace, which must offer resource.
func (w *Workspace) IdentityOfExport(ctx context.Context, ref binding.Ref, resource schema.GroupResource) (string, error) {
	cfg, _, err := kcpapi.WorkspaceConfig(w.Config, ref.Path.String())
	if err != nil {
		return "", err
	}
	export, err := w.getExport(ctx, cfg, ref.Name)
	if err != nil {
		return "", fmt.Errorf("cannot read the export %s: %w; check its name, or bind it in %s and leave it out of the claim",
			ref, apierror.Explain(err), w.Path)
	}

	offered := slices.Contains(kcpapi.ExportedResources(export), resource)
	if !offered || export.Status.IdentityHash == "" {
		return "", fmt.Errorf("the export %s does not offer %s", ref, resource)
	}
	return export.Status.IdentityHash, nil
}

func (w *Workspace) getExport(ctx context.Context, cfg *rest.Config, name string) (*apisv1alpha1.APIExport, error) {
	c, err := kcpclient.New(cfg, w.Scheme())
	if err != nil {
		return nil, err
	}
	export := &apisv1alpha1.APIExport{}
	return export, c.Get(ctx, client.ObjectKey{Name: name}, export)
}

// IdentitySecret returns the name of the Secret that holds an export's identity, or in which kcp will put it.
func IdentitySecret(export *apisv1alpha1.APIExport) client.ObjectKey {
	if identity := export.Spec.Identity; identity != nil && identity.SecretRef != nil {
		return client.ObjectKey{Namespace: identity.SecretRef.Namespace, Name: identity.SecretRef.Name}
	}
	return client.ObjectKey{Namespace: "kcp-system", Name: export.Name}
}

// IdentityHashOfSecret returns the identity hash that an export gets from the Secret at key.
func (w *Workspace) IdentityHashOfSecret(ctx context.Context, key client.ObjectKey) (string, error) {
	var secret corev1.Secret
	if err := w.Get(ctx, key, &secret); err != nil {
		return "", err
	}
	digest := sha256.Sum256(secret.Data[apisv1alpha1.SecretKeyAPIExportIdentity])
	return fmt.Sprintf("%x", digest), nil
}
