package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/pathfilter"
	"github.com/bindery-kcp/bindery/internal/records"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// describersOf returns one Describer for all providers. reader reaches the provider workspace, and knows their types.
func describersOf(ctx context.Context, providers []provider.Provider, reader client.Reader) (provider.Describer, error) {
	var all []provider.Describer
	for _, p := range providers {
		if p.Describe == nil {
			continue
		}
		describe, err := p.Describe(ctx, reader)
		if apierrors.IsForbidden(err) || meta.IsNoMatchError(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("provider %q: %w", p.Name, err)
		}
		all = append(all, describe)
	}

	return func(export string, obj *unstructured.Unstructured) provider.Details {
		for _, describe := range all {
			if details := describe(export, obj); details != (provider.Details{}) {
				return details
			}
		}
		return provider.Details{}
	}, nil
}

// An objectReader reads tenants' objects, with what the providers and the manager's records say of them.
type objectReader struct {
	workspace *survey.Workspace
	describe  provider.Describer
	records   records.Snapshot
}

// openWithTypes is openSurvey for a workspace that knows the providers' types.
func (a *app) openWithTypes(ctx context.Context, connection *connectionFlags) (*survey.Workspace, error) {
	workspace, err := connection.openSurvey(ctx)
	if err != nil {
		return nil, err
	}
	for _, p := range a.providers {
		for _, addToScheme := range p.AddToScheme {
			if err := addToScheme(workspace.Scheme()); err != nil {
				return nil, err
			}
		}
	}
	return workspace, nil
}

// newObjectReader takes a workspace from openWithTypes. If cluster is set, the reader is for only that tenant's objects.
func (a *app) newObjectReader(
	ctx context.Context, workspace *survey.Workspace, namespace string, cluster logicalcluster.Name,
) (*objectReader, error) {
	r := &objectReader{workspace: workspace}
	var err error
	if r.describe, err = describersOf(ctx, a.providers, workspace); err != nil {
		return nil, err
	}
	// A service without placements and limits need not be allowed to list records.
	if r.records, err = records.Read(ctx, workspace, namespace, cluster); err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("reading the records of placements and limits: %w", err)
	}
	return r, nil
}

// each calls visit for each object of the exports, or of all exports if none is named. It goes on after an error.
func (r *objectReader) each(
	ctx context.Context, names, knownNames []string, filter pathfilter.TenantFilter,
	visit func(export string, obj survey.Object, readiness survey.Readiness),
) error {
	if len(names) == 0 {
		var err error
		if names, err = r.workspace.ExportNames(ctx, knownNames); err != nil {
			return err
		}
	}
	if len(names) == 0 {
		return errNoExport(r.workspace)
	}
	var errs []error
	for _, name := range sets.List(sets.New(names...)) {
		export, err := r.workspace.Export(ctx, name, knownNames...)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		export.ResolvePaths(ctx)
		err = export.Err()
		for _, schemaName := range export.Spec.LatestResourceSchemas {
			err = cmp.Or(export.EachWithReadiness(ctx, schemaName, func(obj survey.Object, readiness survey.Readiness) {
				if filter(obj.Tenant.String(), obj.Tenant.Cluster.String()) {
					visit(name, obj, readiness)
				}
			}), err)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("export %q: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// detailsOf returns an object's Details, with the backend from its placement if it has one.
func (r *objectReader) detailsOf(export string, obj survey.Object) provider.Details {
	details := r.describe(export, &obj.Unstructured)
	key := records.PlacementKey{Export: export, Cluster: obj.Tenant.Cluster, Namespace: obj.GetNamespace()}
	if placement, isPlaced := r.records.Placements[key]; isPlaced {
		details.Backend = strings.Join(placement.Backends, "+")
	}
	if limit, hasLimit := r.limitOf(export, obj); hasLimit && !limit.Admits(obj.GetUID()) {
		details.Backend = ""
	}
	return details
}

func (r *objectReader) limitOf(export string, obj survey.Object) (records.Limit, bool) {
	kind := obj.GroupVersionKind().GroupKind().String()
	return r.records.LimitOf(records.LimitKey{Export: export, Kind: kind, Cluster: obj.Tenant.Cluster})
}
