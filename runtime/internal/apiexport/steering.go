package apiexport

import (
	"context"
	"slices"

	"github.com/go-logr/logr"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"

	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

var tenantsPaused = telemetry.NewLazyGauge("bindery_tenants_paused",
	"Tenants that an operator has paused, by themselves or with their export.",
	"export")

// steer passes on what operators have asked for since the last state of the export.
func (s *supervisor) steer(ctx context.Context, export *apisv1alpha1.APIExport) {
	before := s.steeredBy
	if export == before {
		return
	}
	s.steeredBy = export
	log := logr.FromContextOrDiscard(ctx)

	if before == nil || before.Annotations[steering.PausesAnnotation] != export.Annotations[steering.PausesAnnotation] {
		pauses := steering.PausesOf(export)
		s.parent.Table.SetPauses(s.export, pauses)
		if !pauses.IsEmpty() {
			telemetry.Warn(log, "Some tenants are paused", "wholeExport", pauses.All != nil, "tenants", len(pauses.Tenants))
		} else if before != nil {
			log.Info("No tenant is paused any more")
		}
	}

	if before == nil {
		return // Every object is about to be reconciled anyway.
	}
	known := steering.RetriesOf(before)
	for _, retry := range steering.RetriesOf(export) {
		if !slices.Contains(known, retry) {
			log.Info("An operator has asked for reconciles", "request", retry.ID)
			s.parent.Table.RequestRetry(s.export, retry)
		}
	}
}

func (s *supervisor) reportPaused(add telemetry.AddFunc) {
	paused := 0
	for _, t := range s.parent.Table.List(s.export) {
		if t.IsPaused() {
			paused++
		}
	}
	add(float64(paused), s.export)
}
