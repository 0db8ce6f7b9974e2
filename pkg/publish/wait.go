package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

const (
	// settling is how long kcp may still serve the old schema to a binding that has the new one.
	// Nothing that a provider may read shows when that is over.
	settling = 4 * time.Second
	// fallbackWait stands in for the whole wait if the bindings cannot be read.
	fallbackWait = 10 * time.Second
)

// awaitTenants returns once every binding that can has the export's schemas and lists its claims.
func (p *publisher) awaitTenants(ctx context.Context) error {
	if p.live == nil {
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, cmp.Or(max(p.Wait, 0), 5*time.Minute))
	defer cancel()
	waits, moving := !p.DryRun && p.Wait >= 0, p.plan.swapped
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		began := time.Now()
		// It is read again, since another publisher may have moved it on.
		export, err := p.client.Export(limited, p.export.Name)
		if err == nil {
			err = behind(export)
		}
		switch {
		case apierrors.IsForbidden(err):
			p.warn("cannot see the tenants: %v; grant list on apiexports/content", err)
			return pauseIf(ctx, waits && moving, fallbackWait)
		case export != nil && (err == nil || !waits):
			p.reportTenants(ctx, export)
			return pauseIf(ctx, waits && moving && len(export.Tenants()) > 0, settling)
		case !waits:
			return err
		}
		moving = moving || errors.Is(err, errOldSchema)
		// A large fleet is asked less often.
		if pauseIf(limited, true, max(pause, 2*time.Since(began))) != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrNotInForce, err))
		}
	}
}

var errOldSchema = errors.New("these tenants do not have its schemas yet")

func behind(export *survey.Export) error {
	old := slices.DeleteFunc(export.Tenants(), func(t *survey.Tenant) bool { return t.State() != survey.Updating })
	unasked := slices.DeleteFunc(export.Tenants(), func(t *survey.Tenant) bool { return t.State() != survey.Bound || t.ListsAllClaims() })
	switch {
	case len(old) > 0:
		return fmt.Errorf("%w: %s", errOldSchema, terminal.Summarize(old))
	case len(unasked) > 0:
		return fmt.Errorf("the bindings of these tenants do not list its claims yet: %s", terminal.Summarize(unasked))
	}
	return export.Err()
}

func (p *publisher) reportTenants(ctx context.Context, export *survey.Export) {
	stuck := slices.DeleteFunc(export.Tenants(), func(t *survey.Tenant) bool { return t.State() != survey.Stuck })
	if len(stuck) > 0 {
		p.warn("kcp cannot give these tenants its schemas: %s; of the first it says %s", terminal.Summarize(stuck), stuck[0].StuckReason())
	}
	if len(p.plan.addedClaims) == 0 {
		return
	}
	export.ResolvePaths(ctx)
	p.result.Unaccepted = map[string][]string{}
	for _, t := range export.Tenants() {
		for _, resource := range t.Unaccepted() {
			if slices.Contains(p.plan.addedClaims, resource) {
				p.result.Unaccepted[resource] = append(p.result.Unaccepted[resource], t.String())
			}
		}
	}
}

func pauseIf(ctx context.Context, needed bool, d time.Duration) error {
	if !needed {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
