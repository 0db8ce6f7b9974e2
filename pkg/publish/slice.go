package publish

import (
	"context"
	"fmt"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// applySlice makes sure that the export has an APIExportEndpointSlice for all shards. A manager finds the
// export's virtual workspaces in it, and kcp v0.26 does not create one.
func (p *publisher) applySlice(ctx context.Context) error {
	export := p.published
	if export == nil {
		p.addStep("create the endpoint slice %s", p.export.Name)
		return nil
	}

	// The second name is used if a slice for a partition, or for another export, has the first.
	names := []string{export.Name, export.Name + "-all"}
	for _, name := range names {
		slice := &apisv1alpha1.APIExportEndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: name}}
		slice.Spec.APIExport = apisv1alpha1.ExportBindingReference{Path: kcpapi.PathOf(export).String(), Name: export.Name}
		if err := p.getOrCreate(ctx, "endpoint slice", slice); err != nil {
			return fmt.Errorf("endpoint slice %q: %w", name, err)
		}
		if kcpapi.RefersTo(slice.Spec.APIExport, export) && slice.Spec.Partition == "" {
			return nil
		}
	}
	return fmt.Errorf("the endpoint slices %s exist, and are for a partition or another export; remove one",
		strings.Join(names, " and "))
}
