package children

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// Report keeps the backend's report in the provider workspace current, until ctx ends or a request fails.
// Only the leader may run it.
func (h *Health) Report(ctx context.Context, provider client.Client, namespace string) error {
	reports, err := backendreport.List(ctx, provider, namespace)
	if err != nil {
		return err
	}
	var stored backendreport.Report
	if index := slices.IndexFunc(reports, func(r backendreport.Report) bool { return r.Name == h.Name }); index >= 0 {
		stored = reports[index]
	}

	for async.Sleep(ctx, healthPeriod) {
		current, isDue := h.nextReport(stored)
		if !isDue {
			continue
		}
		err := provider.Update(ctx, current.ConfigMap(namespace))
		if apierrors.IsNotFound(err) {
			err = provider.Create(ctx, current.ConfigMap(namespace))
		}
		if err != nil {
			return err
		}
		stored = current
	}
	return nil
}

// nextReport returns the current report, and whether it should replace the stored one.
func (h *Health) nextReport(stored backendreport.Report) (current backendreport.Report, isDue bool) {
	now := time.Now().UTC().Truncate(time.Second)
	current = backendreport.Report{Name: h.Name, Since: stored.Since, CheckedAt: now}
	h.Describe(&current)
	err := h.Err()
	if err != nil {
		current.Error = err.Error()
	} else if h.watchErr() != nil {
		return stored, false // A new leader must not report a backend as up that it has yet to reach.
	}

	hasChanged := stored.Since.IsZero() || (stored.Error == "") != (err == nil)
	if hasChanged {
		current.Since = now
	}
	hasNewSettings := current.Cordoned != stored.Cordoned || current.Labels != stored.Labels
	return current, hasChanged || hasNewSettings || now.Sub(stored.CheckedAt) >= backendreport.RenewPeriod
}
