package publish

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/compat"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/migration"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// kcp cannot read an object that is stored in a version which its schema lacks. One such object makes every
// wildcard list fail, and so takes the service down for all tenants. No option lets that happen.

// drops reports whether the move takes a version away. If the live schema is lost, it may have had any version.
func (m move) drops(version string) bool {
	hadVersion := m.from == nil || compat.HasVersion(&m.from.Spec, version)
	return hadVersion && !compat.HasVersion(&m.to.Spec, version)
}

func (m move) mayDropVersion() bool {
	if m.from == nil {
		return true
	}
	return slices.ContainsFunc(m.from.Spec.Versions, func(v apisv1alpha1.APIResourceVersion) bool { return m.drops(v.Name) })
}

// checkStoredVersions returns ErrVersionInUse if the plan drops a version in which objects may be stored.
func (p *publisher) checkStoredVersions(ctx context.Context, export *survey.Export) error {
	for _, m := range p.plan.moves {
		p.warnOfBlockedUnbinding(export, m)
		if !m.mayDropVersion() {
			continue
		}
		stored, err := p.storedVersions(ctx, export, m)
		if err != nil {
			return err
		}
		inUse := slices.DeleteFunc(sets.List(stored), func(version string) bool { return !m.drops(version) })
		if len(inUse) == 0 {
			continue
		}
		// kcp deletes a tenant's objects when it unbinds, so without tenants nothing is stored.
		if export.ConfirmTenants(ctx) != nil || len(export.Tenants()) > 0 {
			return versionInUse(m, inUse, p.export.Name)
		}
	}
	return nil
}

// storedVersions returns the versions in which objects of a resource may be stored before a move. A tenant can
// write its binding, so the bindings only add to what the provider workspace says.
func (p *publisher) storedVersions(ctx context.Context, export *survey.Export, m move) (sets.Set[string], error) {
	resource := kcpapi.ResourceOfSchema(m.to.Name)
	stored := sets.New[string]()
	if m.from != nil {
		stored.Insert(compat.StorageVersion(&m.from.Spec))
		if migration.RecordsOf(export).For(resource.String(), m.from.Name).Done {
			return stored, nil
		}
	}

	past, err := p.pastSchemas(ctx)
	if err != nil {
		return nil, err
	}
	for _, schema := range past {
		if resourceOf(&schema) == resource.String() {
			stored.Insert(compat.StorageVersion(&schema.Spec))
		}
	}
	// Only the bindings know of the schemas that another tool has published.
	for _, tenant := range export.Tenants() {
		bound, _ := tenant.BoundResource(resource)
		stored.Insert(bound.StorageVersions...)
	}
	return stored.Delete(""), nil
}

// versionInUse returns the refusal of a move that drops versions in which objects may be stored.
func versionInUse(m move, versions []string, export string) error {
	names := terminal.Summarize(versions)
	remedy := fmt.Sprintf("run \"bindery migrate --export %s\" first", export)
	if m.from == nil || slices.Contains(versions, compat.StorageVersion(&m.from.Spec)) {
		remedy = fmt.Sprintf("first publish a CRD that keeps %s and has another storage version, "+
			"and run \"bindery migrate --export %s\"", names, export)
	}
	return fmt.Errorf("%w: %w: %s %s; %s", ErrBreaking, ErrVersionInUse, resourceOf(m.to), names, remedy)
}

// warnOfBlockedUnbinding names the tenants whose bindings list a storage version that the move stops serving.
// To delete a binding, kcp lists its objects in each of those versions, and gives up at a 404.
func (p *publisher) warnOfBlockedUnbinding(export *survey.Export, m move) {
	if m.from == nil {
		return
	}
	resource := kcpapi.ResourceOfSchema(m.to.Name)
	isWithdrawn := func(version string) bool {
		return compat.Serves(&m.from.Spec, version) && !compat.Serves(&m.to.Spec, version)
	}
	blocked := export.TenantsWhere(func(t *survey.Tenant) bool {
		bound, _ := t.BoundResource(resource)
		return slices.ContainsFunc(bound.StorageVersions, isWithdrawn)
	})
	if len(blocked) > 0 {
		p.addWarning("kcp deletes a binding only while every version in which it has ever stored %s is served, "+
			"so these tenants cannot unbind until you serve that version again: %s",
			resource, terminal.Summarize(blocked))
	}
}

// updateMigrations keeps the export's records of migrations true for the plan. A record passes to a new schema
// that has the same storage version, and is otherwise removed.
func (p *publisher) updateMigrations(export *unstructured.Unstructured) error {
	records := migration.RecordsOf(export)
	for _, m := range p.plan.moves {
		resource := resourceOf(m.to)
		record := records[resource]
		isCurrent := m.from != nil && record.Schema == m.from.Name
		if isCurrent && compat.StorageVersion(&m.from.Spec) == compat.StorageVersion(&m.to.Spec) {
			record.Schema = m.to.Name
			records[resource] = record
		}
	}
	maps.DeleteFunc(records, func(_ string, record migration.Record) bool { return !survey.HasSchema(export, record.Schema) })
	return records.WriteTo(export)
}
