package runtime

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// EachObject calls visit for each object of one of an export's kinds, in all tenants on all shards. Unlike List, it
// includes the tenants of other replicas, and it does not hold all objects in memory. visit must not modify them. An
// object past Config.TenantCacheLimit may have only its metadata.
//
// It returns an error while a shard is unreachable. If this replica does not cache every tenant, as with Config.Shard or
// SplitCache, it has to list all shards. wasCached is then false, and the caller should not call it often.
func (m *Manager) EachObject(
	ctx context.Context, export string, kind schema.GroupVersionKind, visit func(Tenant, *unstructured.Unstructured),
) (wasCached bool, err error) {
	splitsCache := m.config.LeaderElection != nil && m.config.LeaderElection.SplitCache
	wasCached = m.config.Shard == "" && m.config.Partition == "" && !splitsCache
	if wasCached {
		err = m.eachCachedObject(ctx, export, kind, visit)
	} else {
		err = m.eachLiveObject(ctx, export, kind, visit)
	}
	if err != nil {
		return wasCached, fmt.Errorf("reading the objects of export %q: %w", export, err)
	}
	return wasCached, nil
}

func (m *Manager) eachCachedObject(
	ctx context.Context, export string, kind schema.GroupVersionKind, visit func(Tenant, *unstructured.Unstructured),
) error {
	endpoints, err := m.exports.Endpoints(export)
	if err != nil {
		return err
	}
	reader := tenantclient.CrossTenantReader{Endpoints: endpoints, Table: &m.tenants, Filter: m.config.filter()}
	return reader.Each(ctx, export, cache.Kind{GroupVersionKind: kind, Form: cache.Unstructured}, func(t *tenant.Tenant, obj client.Object) {
		if content, ok := obj.(*unstructured.Unstructured); ok {
			visit(toPublicTenant(t), content)
		}
	})
}

func (m *Manager) eachLiveObject(
	ctx context.Context, name string, kind schema.GroupVersionKind, visit func(Tenant, *unstructured.Unstructured),
) error {
	workspace, err := survey.Open(m.ProviderConfig())
	if err != nil {
		return err
	}
	export, err := workspace.Export(ctx, name)
	if err != nil {
		return err
	}
	if err := export.ConfirmTenants(ctx); err != nil {
		return err
	}

	for _, schemaName := range export.Spec.LatestResourceSchemas {
		published, err := workspace.Schema(ctx, schemaName)
		if err != nil {
			return err
		}
		if published.Spec.Group != kind.Group || published.Spec.Names.Kind != kind.Kind {
			continue
		}
		return export.EachObject(ctx, kcpapi.ResourceOfSchema(schemaName).WithVersion(kind.Version), func(obj survey.Object) {
			path := cmp.Or(obj.Tenant.Path, obj.Tenant.Cluster.Path())
			visit(Tenant{Export: name, Cluster: obj.Tenant.Cluster, Path: path}, &obj.Unstructured)
		})
	}
	return fmt.Errorf("it has no kind %s", kind.GroupKind())
}
