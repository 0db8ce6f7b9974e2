// Package migration rewrites tenants' objects so that kcp stores them in their schema's storage version, and
// records that on the export. The "migrate" command runs it, and package publish reads the record before it
// lets a version be dropped.
package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A Migration moves the objects of one resource to its storage version.
type Migration struct {
	Resource schema.GroupResource
	// Version is the storage version.
	Version string

	workspace *survey.Workspace
	export    *survey.Export
	schema    *apisv1alpha1.APIResourceSchema
	record    Record
}

// A Result counts the objects that a migration had to rewrite.
type Result struct {
	Pending   int
	Rewritten int
	// Failures has the first error of each tenant in which an object could not be rewritten.
	Failures []error
}

// New returns the migration of the resource that one of an export's schemas describes.
func New(ctx context.Context, workspace *survey.Workspace, export *survey.Export, schemaName string) (*Migration, error) {
	published, err := workspace.Schema(ctx, schemaName)
	if err != nil {
		return nil, err
	}
	resource := kcpapi.ResourceOfSchema(schemaName)
	return &Migration{
		Resource:  resource,
		Version:   compat.StorageVersion(&published.Spec),
		workspace: workspace,
		export:    export,
		schema:    published,
		record:    RecordsOf(export).For(resource.String(), schemaName),
	}, nil
}

// IsNeeded reports whether objects may be stored in another version than the storage version.
func (m *Migration) IsNeeded() bool {
	return len(m.schema.Spec.Versions) > 1 && !m.record.Done
}

// DryRun counts the objects that Run would rewrite.
func (m *Migration) DryRun(ctx context.Context) (Result, error) {
	errTenants := m.export.ConfirmTenants(ctx)
	pending, err := m.listPending(ctx)
	return Result{Pending: len(pending)}, cmp.Or(errTenants, err, m.checkNobodyBehind())
}

// Run rewrites the objects, and returns nil once it has recorded that all are migrated. A tenant or a shard that
// fails does not stop the others. A later run continues with the objects that are left.
func (m *Migration) Run(ctx context.Context) (Result, error) {
	errTenants := m.export.ConfirmTenants(ctx)
	// The bindings may have got the schema only just now, and until it is in force, kcp writes the old version.
	if err := kcpclient.Sleep(ctx, survey.SchemaPropagationDelay); err != nil {
		return Result{}, err
	}
	pending, errList := m.listPending(ctx)

	// An object that a failed list has left out may be newer than all others, and would later pass for rewritten.
	if errList == nil {
		m.markStart(pending)
	}
	if err := m.saveRecord(ctx); err != nil {
		return Result{Pending: len(pending)}, err
	}

	result := rewriteFairly(ctx, pending)
	if err := cmp.Or(ctx.Err(), errTenants, errList, m.checkNobodyBehind()); err != nil {
		return result, err
	}
	if result.Rewritten < result.Pending {
		return result, errors.New("some objects could not be rewritten")
	}
	m.record = Record{Schema: m.schema.Name, Done: true}
	return result, m.saveRecord(ctx)
}

// listPending returns the objects that have not been written since the migration started. It leaves out those of
// tenants that have another schema, because kcp would store them in that schema's version.
func (m *Migration) listPending(ctx context.Context) ([]survey.Object, error) {
	// Writing in the storage version converts an object once. Any other version could lack some of its fields.
	if !compat.Serves(&m.schema.Spec, m.Version) {
		return nil, fmt.Errorf("the storage version %s is not served; publish it with \"served: true\"", m.Version)
	}

	behind := sets.New(m.export.TenantsBehind(m.schema.Name)...)
	var pending []survey.Object
	err := m.export.EachObject(ctx, m.Resource.WithVersion(""), func(obj survey.Object) {
		isRewritten := isNewer(obj.GetResourceVersion(), m.record.StartedAt[obj.Tenant.Endpoint.URL])
		if isRewritten || behind.Has(obj.Tenant) {
			return
		}
		obj.Resource.Version = m.Version
		pending = append(pending, obj.Reference())
	})
	return pending, err
}

// markStart adds the endpoints that the record lacks to its StartedAt. It leaves out an endpoint with a tenant
// that has another schema, because a new write there can still be in an old version.
func (m *Migration) markStart(pending []survey.Object) {
	startedAt := map[string]string{}
	for _, obj := range pending {
		url := obj.Tenant.Endpoint.URL
		if startedAt[url] == "" || isNewer(obj.GetResourceVersion(), startedAt[url]) {
			startedAt[url] = obj.GetResourceVersion()
		}
	}
	for _, tenant := range m.export.TenantsBehind(m.schema.Name) {
		delete(startedAt, tenant.Endpoint.URL)
	}
	maps.Copy(startedAt, m.record.StartedAt)
	m.record.StartedAt = startedAt
}

// isNewer reports whether a is a later resource version than b. It is false if either is missing.
func isNewer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

func (m *Migration) checkNobodyBehind() error {
	if behind := m.export.TenantsBehind(m.schema.Name); len(behind) > 0 {
		return fmt.Errorf("these tenants do not have the export's schema yet: %s", terminal.Summarize(behind))
	}
	return nil
}

func (m *Migration) saveRecord(ctx context.Context) error {
	err := m.workspace.EditExport(ctx, m.export.Name, func(export *unstructured.Unstructured) error {
		if !survey.HasSchema(export, m.schema.Name) {
			return errors.New("it has got another schema in the meantime")
		}
		records := RecordsOf(export)
		records[m.Resource.String()] = m.record
		return records.WriteTo(export)
	})
	if err != nil {
		return fmt.Errorf("recording the progress on the export: %w", err)
	}
	return nil
}
