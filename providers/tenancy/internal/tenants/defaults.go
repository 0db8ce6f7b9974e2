package tenants

import (
	"cmp"
	"context"
	"errors"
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

// Defaults are Tenants that should exist from the start.
type Defaults struct {
	Names []string
	// Parent is the provider workspace if it is empty.
	Parent, Plan string
}

// EnsureDefaults creates those that are missing, and binds the export in their parent first if need be. It changes none that exists.
func (s *Controller) EnsureDefaults(ctx context.Context, d Defaults) error {
	// At a first start, the export is being published beside this.
	var home logicalcluster.Path
	var err error
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		home, err = s.Home(ctx)
		return !apierrors.IsNotFound(err), nil
	})
	if err != nil {
		return err
	}
	parent := cmp.Or(d.Parent, home.String())
	if err := s.createDefaults(ctx, d, parent, home); err != nil {
		return fmt.Errorf(`the default Tenants in %s: %w; that workspace must bind %s:%s, and grant the rules of "bindery rbac --parent"`, parent, err, home, v1alpha1.Export)
	}
	return nil
}

func (s *Controller) createDefaults(ctx context.Context, d Defaults, parent string, home logicalcluster.Path) error {
	o, err := s.Owners.Get(ctx, parent)
	if err != nil {
		return err
	}
	c, err := o.In(parent)
	if err != nil {
		return err
	}
	// Credentials that may not bind can still do the rest, in a parent that its admin has bound.
	errBind := bindSelf(ctx, c, o.Binding, home)
	for _, name := range d.Names {
		tenant := &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.TenantSpec{Plan: d.Plan}}
		if err := client.IgnoreAlreadyExists(c.Create(ctx, tenant)); apierrors.IsNotFound(err) {
			return cmp.Or(errBind, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func bindSelf(ctx context.Context, c client.Client, kind schema.GroupVersionKind, home logicalcluster.Path) (last error) {
	_ = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		stored := &unstructured.Unstructured{}
		stored.SetGroupVersionKind(kind)
		if last = c.Get(ctx, client.ObjectKey{Name: v1alpha1.Export}, stored); apierrors.IsNotFound(last) {
			stored, last = nil, nil
		}
		if last == nil {
			last = bind(ctx, c, kind, v1alpha1.Binding{Path: home.String(), Export: v1alpha1.Export, AcceptClaims: true}, stored)
		}
		known, _ := errors.AsType[notReadyError](last)
		return known.phase != v1alpha1.PhaseProvisioning, nil
	})
	return last
}
