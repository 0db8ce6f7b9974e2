package apiexport

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var (
	exportReady   = telemetry.NewLazyGauge("bindery_export_ready", "1 if all tenants of an export can be served, and otherwise 0.", "export")
	endpointUp    = telemetry.NewLazyGauge("bindery_endpoint_up", "1 if an endpoint's bindings and watched kinds are being followed, and otherwise 0.", "export", "endpoint")
	claimsMissing = telemetry.NewLazyGauge("bindery_claims_missing", "Tenants in which a claim of the export is not in force.", "export", "resource")
)

func oneIfNil(err error) float64 { return map[bool]float64{true: 1}[err == nil] }

// measure exports the supervisor's gauges until stop is called.
func (s *supervisor) measure() (stop func()) {
	removes := []func(){
		exportReady.AddSource(func(add func(float64, ...string)) { add(oneIfNil(s.health()), s.name) }),
		endpointUp.AddSource(func(add func(float64, ...string)) {
			s.mu.Lock()
			shards := s.shards
			s.mu.Unlock()
			for url, shard := range shards {
				add(oneIfNil(shard.health(s.set.wanted(s.name))), s.name, url)
			}
		}),
		claimsMissing.AddSource(s.countMissingClaims),
	}
	return func() {
		for _, remove := range removes {
			remove()
		}
	}
}

// countMissingClaims takes its resources from the export: a binding's are tenant input.
func (s *supervisor) countMissingClaims(add func(float64, ...string)) {
	s.mu.Lock()
	claims := s.claims
	s.mu.Unlock()
	byTerms := map[tenant.Grants]int{}
	for _, t := range s.set.Table.List(s.name) {
		byTerms[t.Grants()]++
	}
	for _, claim := range claims {
		resource, missing := schema.GroupResource{Group: claim.Group, Resource: claim.Resource}, 0
		for terms, n := range byTerms {
			if !terms.InForce(resource) {
				missing += n
			}
		}
		add(float64(missing), s.name, resource.String())
	}
}
