package publish

import (
	"context"
	"fmt"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

func (p *publisher) applySlice(ctx context.Context) error {
	export := p.live
	if export == nil {
		p.did("create the endpoint slice %s", p.export.Name)
		return nil
	}
	// The second name is for when a slice of a partition, or of another export, has the first.
	names := []string{export.Name, export.Name + "-all"}
	for _, name := range names {
		slice := &apisv1alpha1.APIExportEndpointSlice{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: apisv1alpha1.APIExportEndpointSliceSpec{APIExport: apisv1alpha1.ExportBindingReference{
				Path: kcpapi.PathOf(export).String(), Name: export.Name,
			}},
		}
		if err := p.ensure(ctx, "endpoint slice", slice); err != nil {
			return fmt.Errorf("endpoint slice %q: %w", name, err)
		}
		if kcpapi.RefersTo(slice.Spec.APIExport, export) && slice.Spec.Partition == "" {
			return nil
		}
	}
	return fmt.Errorf("the endpoint slices %s exist and are for something else; remove one", strings.Join(names, " and "))
}

// ensure creates obj, or replaces it with the object of that name if there is one.
func (p *publisher) ensure(ctx context.Context, what string, obj client.Object) error {
	key := client.ObjectKeyFromObject(obj)
	err := p.client.Get(ctx, key, obj)
	if !apierrors.IsNotFound(err) {
		return err
	}
	if err = nil; !p.DryRun {
		err = p.client.Create(ctx, obj)
	}
	if apierrors.IsAlreadyExists(err) {
		return p.client.Get(ctx, key, obj)
	}
	if err == nil {
		p.did("create the %s %s", what, key.Name)
	}
	return err
}
