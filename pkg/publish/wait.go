package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

const (
	defaultWait = 5 * time.Minute
	// fallbackWait replaces the whole wait if the credentials may not list the bindings.
	fallbackWait = 10 * time.Second

	firstPollInterval = 100 * time.Millisecond
	maxPollInterval   = time.Second
)

var errOldSchema = errors.New("these tenants do not have its schemas yet")

// waitForTenants returns once every binding that is not stuck has the export's schemas and lists its claims.
// It adds the tenants that are stuck, or have new claims to accept, to the result.
func (p *publisher) waitForTenants(ctx context.Context) error {
	if p.published == nil {
		return nil
	}
	timeout := defaultWait
	if p.Wait > 0 {
		timeout = p.Wait
	}
	pollCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	if p.DryRun || p.Wait < 0 {
		export, err := p.checkTenants(pollCtx)
		return p.reportWithoutWaiting(ctx, export, err)
	}

	schemasChanged := p.plan.schemasChanged
	for interval := firstPollInterval; ; interval = min(2*interval, maxPollInterval) {
		start := time.Now()
		export, err := p.checkTenants(pollCtx)
		if apierrors.IsForbidden(err) {
			p.warnTenantsForbidden(err)
			return sleepIf(ctx, schemasChanged, fallbackWait)
		}
		if err == nil {
			p.reportTenants(ctx, export)
			return sleepIf(ctx, schemasChanged && len(export.Tenants()) > 0, survey.SchemaPropagationDelay)
		}

		// An earlier, interrupted call can have changed the schemas even if this one did not.
		if errors.Is(err, errOldSchema) {
			schemasChanged = true
		}
		// The longer a check takes, the longer the pause, so that polling does not load a large installation.
		if kcpclient.Sleep(pollCtx, max(interval, 2*time.Since(start))) != nil {
			return firstError(ctx.Err(), fmt.Errorf("%w: %w", ErrNotInForce, err))
		}
	}
}

// reportWithoutWaiting reports the outcome of one call of checkTenants. Tenants that are not up to date are no error.
func (p *publisher) reportWithoutWaiting(ctx context.Context, export *survey.Export, err error) error {
	if apierrors.IsForbidden(err) {
		p.warnTenantsForbidden(err)
		return nil
	}
	if export == nil {
		return err
	}
	p.reportTenants(ctx, export)
	return nil
}

// checkTenants returns an error unless all tenants are known and up to date. It returns the export whenever
// it could read it. The export is read again each time, because another publisher can change it.
func (p *publisher) checkTenants(ctx context.Context) (*survey.Export, error) {
	export, err := p.workspace.Export(ctx, p.export.Name)
	if err != nil {
		return nil, err
	}

	updating := export.TenantsWhere(func(t *survey.Tenant) bool { return t.State() == survey.Updating })
	if len(updating) > 0 {
		return export, fmt.Errorf("%w: %s", errOldSchema, terminal.Summarize(updating))
	}
	missingClaims := export.TenantsWhere(func(t *survey.Tenant) bool {
		return t.State() == survey.Bound && !t.ListsAllClaims()
	})
	if len(missingClaims) > 0 {
		return export, fmt.Errorf("the bindings of these tenants do not list its claims yet: %s",
			terminal.Summarize(missingClaims))
	}
	return export, export.Err()
}

func (p *publisher) warnTenantsForbidden(err error) {
	p.addWarning("cannot list the tenants: %v; grant list on apiexports/content", err)
}

func (p *publisher) reportTenants(ctx context.Context, export *survey.Export) {
	stuck := export.TenantsWhere(func(t *survey.Tenant) bool { return t.State() == survey.Stuck })
	if len(stuck) > 0 {
		p.addWarning("kcp cannot give these tenants its schemas: %s; the reason for the first is %s",
			terminal.Summarize(stuck), stuck[0].StuckReason())
	}
	if len(p.plan.changedClaims) == 0 {
		return
	}

	export.ResolvePaths(ctx)
	p.result.Unaccepted = map[string][]string{}
	for _, tenant := range export.Tenants() {
		for _, resource := range tenant.UnacceptedClaims() {
			if slices.Contains(p.plan.changedClaims, resource) {
				p.result.Unaccepted[resource] = append(p.result.Unaccepted[resource], tenant.String())
			}
		}
	}
}

func sleepIf(ctx context.Context, needed bool, d time.Duration) error {
	if !needed {
		return nil
	}
	return kcpclient.Sleep(ctx, d)
}
