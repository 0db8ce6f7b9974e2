package apiexport

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var (
	exportReady   = telemetry.NewGauge("bindery_export_ready", "1 if all tenants of an export can be served, and otherwise 0.", "export")
	endpointUp    = telemetry.NewGauge("bindery_endpoint_up", "1 if an endpoint's bindings and watched kinds are being followed, and otherwise 0.", "export", "endpoint")
	claimsMissing = telemetry.NewGauge("bindery_claims_missing", "Tenants in which a claim of the export is not in force.", "export", "resource")
)

func oneIfNil(err error) float64 { return map[bool]float64{true: 1}[err == nil] }

// measure exports the supervisor's gauges until stop is called.
func (s *supervisor) measure() (stop func()) {
	removes := []func(){
		exportReady.From(func(add func(float64, ...string)) { add(oneIfNil(s.health()), s.name) }),
		endpointUp.From(func(add func(float64, ...string)) {
			s.mu.Lock()
			shards := s.shards
			s.mu.Unlock()
			for url, shard := range shards {
				add(oneIfNil(shard.health(s.set.wanted(s.name))), s.name, url)
			}
		}),
		claimsMissing.From(s.countMissingClaims),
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
	byTerms := map[tenant.Terms]int{}
	for _, t := range s.set.Table.List(s.name) {
		byTerms[t.Terms()]++
	}
	for _, claim := range claims {
		resource, missing := schema.GroupResource{Group: claim.Group, Resource: claim.Resource}, 0
		for terms, n := range byTerms {
			if !terms.Accepts(resource) {
				missing += n
			}
		}
		add(float64(missing), s.name, resource.String())
	}
}
