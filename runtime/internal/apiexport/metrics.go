package apiexport

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var (
	exportReady = telemetry.NewLazyGauge("bindery_export_ready",
		"1 if all tenants of an export can be served, and otherwise 0.",
		"export")
	endpointUp = telemetry.NewLazyGauge("bindery_endpoint_up",
		"1 if an endpoint's bindings and watched kinds are being followed, and otherwise 0.",
		"export", "endpoint")
	claimsMissing = telemetry.NewLazyGauge("bindery_claims_missing",
		"Tenants in which a claim of the export is not in force.",
		"export", "resource")
	tenantsStuck = telemetry.NewLazyGauge("bindery_tenants_stuck",
		"Tenants that kcp cannot give the export's current schemas, because of a naming conflict.",
		"export")
)

// addGauges reports the supervisor's state in each scrape, until remove is called.
func (s *supervisor) addGauges() (remove func()) {
	removeReady := exportReady.AddSource(s.reportReady)
	removeUp := endpointUp.AddSource(s.reportEndpoints)
	removeClaims := claimsMissing.AddSource(s.reportMissingClaims)
	removeStuck := tenantsStuck.AddSource(s.reportStuck)
	return func() {
		removeStuck()
		removeReady()
		removeUp()
		removeClaims()
	}
}

func (s *supervisor) reportReady(add telemetry.AddFunc) {
	add(oneIfHealthy(s.health()), s.export)
}

func (s *supervisor) reportEndpoints(add telemetry.AddFunc) {
	required := s.parent.kindsRequiredOf(s.export)
	for url, shard := range s.currentShards() {
		add(oneIfHealthy(shard.health(required)), s.export, url)
	}
}

// reportMissingClaims takes the resources from the export and not from the bindings. Tenants can write
// their bindings, and must not be able to create series.
func (s *supervisor) reportMissingClaims(add telemetry.AddFunc) {
	s.mu.Lock()
	claims := s.claims
	s.mu.Unlock()

	tenantsByGrants := map[tenant.Grants]int{}
	for _, t := range s.parent.Table.List(s.export) {
		tenantsByGrants[t.Grants()]++
	}
	for _, claim := range claims {
		resource := schema.GroupResource{Group: claim.Group, Resource: claim.Resource}
		missing := 0
		for grants, tenants := range tenantsByGrants {
			if !grants.IsInForce(resource) {
				missing += tenants
			}
		}
		add(float64(missing), s.export, resource.String())
	}
}

func (s *supervisor) reportStuck(add telemetry.AddFunc) {
	stuck := 0
	for _, t := range s.parent.Table.List(s.export) {
		if t.Grants().NamingConflict {
			stuck++
		}
	}
	add(float64(stuck), s.export)
}

func oneIfHealthy(health error) float64 {
	if health != nil {
		return 0
	}
	return 1
}
