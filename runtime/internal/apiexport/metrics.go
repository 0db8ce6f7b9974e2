package apiexport

import (
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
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
	cachedBytes = telemetry.NewLazyGauge("bindery_tenant_cached_bytes",
		"Bytes of JSON that are cached of one kind, for the ten tenants with the most.",
		"export", "kind", "workspace")
)

// addGauges reports the supervisor's state in each scrape, until remove is called.
func (s *supervisor) addGauges() (remove func()) {
	removeReady := exportReady.AddSource(s.reportReady)
	removeUp := endpointUp.AddSource(s.reportEndpoints)
	removeClaims := claimsMissing.AddSource(s.reportMissingClaims)
	removeStuck := tenantsStuck.AddSource(s.reportStuck)
	removeCached := cachedBytes.AddSource(s.reportCachedBytes)
	removePaused := tenantsPaused.AddSource(s.reportPaused)
	return func() {
		removePaused()
		removeCached()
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

func (s *supervisor) reportCachedBytes(add telemetry.AddFunc) {
	// One kind can have several informers: one for each shard, version and form.
	informersByKind := map[schema.GroupKind][]*cache.Informer{}
	for _, shard := range s.currentShards() {
		for _, informer := range shard.Informers.All() {
			kind := informer.Kind.GroupKind()
			informersByKind[kind] = append(informersByKind[kind], informer)
		}
	}
	for kind, informers := range informersByKind {
		for _, largest := range largestClusters(informers) {
			workspace := largest.Workspace
			if t := s.parent.Table.Get(tenant.NameOf(s.export, logicalcluster.Name(workspace))); t != nil {
				workspace = t.Path.String()
			}
			add(largest.Value, s.export, kind.String(), workspace)
		}
	}
}

// largestClusters returns the IDs of the clusters that have the most bytes in the informers.
func largestClusters(informers []*cache.Informer) telemetry.TopTenants {
	// Only each informer's own largest are added up, which saves a map of all tenants in each scrape.
	sums := map[string]float64{}
	for _, informer := range informers {
		var top telemetry.TopTenants
		informer.ForEachSize(func(cluster logicalcluster.Name, bytes int64) { top.Offer(cluster.String(), float64(bytes)) })
		for _, largest := range top {
			sums[largest.Workspace] += largest.Value
		}
	}
	var top telemetry.TopTenants
	for cluster, bytes := range sums {
		top.Offer(cluster, bytes)
	}
	return top
}

func oneIfHealthy(health error) float64 {
	if health != nil {
		return 0
	}
	return 1
}
