package tenants

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// Defaults describe the Tenants of --default-tenants.
type Defaults struct {
	Names []string
	// Parent is the path of the workspace that has them. If it is empty, that is the provider workspace.
	Parent string
	Plan   string
}

// EnsureDefaults creates the default Tenants that are missing, and first binds the tenancy export in their parent
// if need be. It does not change a Tenant that exists.
func (c *Controller) EnsureDefaults(ctx context.Context, d Defaults) error {
	// At the very first start, the export that has the path is being published concurrently.
	var providerPath logicalcluster.Path
	err := pollWhile(ctx, apierrors.IsNotFound, func() error {
		var err error
		providerPath, err = c.providerPath(ctx)
		return err
	})
	if err != nil {
		return err
	}

	d.Parent = cmp.Or(d.Parent, providerPath.String())
	if err := c.createDefaults(ctx, d, providerPath); err != nil {
		return fmt.Errorf(`the default Tenants in %s: %w; that workspace must bind %s:%s, `+
			`and grant the rules of "bindery rbac --parent"`, d.Parent, err, providerPath, v1alpha1.Export)
	}
	return nil
}

func (c *Controller) createDefaults(ctx context.Context, d Defaults, providerPath logicalcluster.Path) error {
	o, err := c.Owners.Get(ctx, d.Parent)
	if err != nil {
		return err
	}
	parent, err := o.Client(d.Parent)
	if err != nil {
		return err
	}

	// An owner that may not bind can still create Tenants, if the parent's admin has bound the export.
	// So this error is reported only if the kind Tenant then turns out to be missing.
	bindErr := pollWhile(ctx, isProvisioning, func() error {
		return bindTenancyExport(ctx, parent, o.BindingKind(), providerPath)
	})

	for _, name := range d.Names {
		tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenantSpec{Plan: d.Plan}}
		err := client.IgnoreAlreadyExists(parent.Create(ctx, tenant))
		if apierrors.IsNotFound(err) && bindErr != nil {
			return bindErr
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// bindTenancyExport is ensureBinding for the tenancy export in a parent.
func bindTenancyExport(
	ctx context.Context, parent client.Client, kind schema.GroupVersionKind, providerPath logicalcluster.Path,
) error {
	b := v1alpha1.Binding{Path: providerPath.String(), Export: v1alpha1.Export, AcceptClaims: true}
	existing := &unstructured.Unstructured{}
	existing.SetGroupVersionKind(kind)
	err := parent.Get(ctx, client.ObjectKey{Name: v1alpha1.Export}, existing)
	if apierrors.IsNotFound(err) {
		return createBinding(ctx, parent, kind, b)
	}
	if err != nil {
		return err
	}
	return ensureBinding(ctx, parent, kind, b, existing)
}

// pollWhile repeats step for up to a minute, for as long as its error is retriable. It returns step's last error.
func pollWhile(ctx context.Context, retriable func(error) bool, step func() error) error {
	var lastErr error
	// The poll's own error only says that the time is up. lastErr says why.
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		lastErr = step()
		return !retriable(lastErr), nil
	})
	return lastErr
}
