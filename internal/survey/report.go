package survey

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/internal/pathfilter"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// concurrentExports is the number of exports that Report reads at once.
const concurrentExports = 4

// A Report is the output of the "status" command. Scripts read its JSON, so keys may only be added.
// All text in it is safe to print on a terminal.
type Report struct {
	Workspace string         `json:"workspace"`
	Exports   []ExportReport `json:"exports"`
	// Orphans are what is held in backends. The caller of Workspace.Report fills them in.
	Orphans []orphan.Orphan `json:"orphans,omitempty"`
	// Backends are those that the leader uses. The caller fills them in too.
	Backends []backendreport.Report `json:"backends,omitempty"`
	// Offers are the providers' own objects in the provider workspace. The caller fills them in too.
	Offers []Offer `json:"offers,omitempty"`
}

// An ExportReport describes one export. Error is set if the report is incomplete.
type ExportReport struct {
	Name      string           `json:"name"`
	Error     string           `json:"error,omitempty"`
	Endpoints []EndpointReport `json:"endpoints"`
	Tenants   []TenantReport   `json:"tenants"`
	Pauses    []PauseReport    `json:"pauses,omitempty"`
}

// An EndpointReport describes one endpoint. Error is set if its bindings could not be listed.
type EndpointReport struct {
	URL     string `json:"url"`
	Tenants int    `json:"tenants"`
	Error   string `json:"error,omitempty"`
}

// A TenantReport describes one tenant. Path is empty if it could not be resolved.
type TenantReport struct {
	Path              string   `json:"path"`
	Cluster           string   `json:"cluster"`
	Endpoint          string   `json:"endpoint"`
	Binding           State    `json:"binding"`
	Message           string   `json:"message,omitempty"`
	ClaimsNotAccepted []string `json:"claimsNotAccepted"`
	Objects           int      `json:"objects"`
	NotReady          int      `json:"notReady"`
}

// Report describes the named exports, or all of ExportNames if none is named. If filter is not nil, only
// the tenants that it selects are listed.
func (w *Workspace) Report(ctx context.Context, names, knownNames []string, filter pathfilter.TenantFilter) (Report, error) {
	if len(names) == 0 {
		all, err := w.ExportNames(ctx, knownNames)
		if err != nil {
			return Report{}, err
		}
		names = all
	}
	names = sets.List(sets.New(names...))

	report := Report{Workspace: w.Path.String(), Exports: make([]ExportReport, len(names))}
	var group errgroup.Group
	group.SetLimit(concurrentExports)
	for i, name := range names {
		group.Go(func() error {
			export, err := w.Export(ctx, name, knownNames...)
			if err != nil {
				return err
			}
			report.Exports[i] = export.report(ctx, filter)
			return nil
		})
	}
	err := group.Wait()
	return report, err
}

func (e *Export) report(ctx context.Context, filter pathfilter.TenantFilter) ExportReport {
	e.ResolvePaths(ctx)

	firstErr := e.Err()
	counts := objectCounts{all: map[*Tenant]int{}, notReady: map[*Tenant]int{}}
	for _, schemaName := range e.Spec.LatestResourceSchemas {
		err := e.countObjects(ctx, schemaName, counts)
		if firstErr == nil {
			firstErr = err
		}
	}

	// The lists are not nil, so that JSON has [] and not null.
	report := ExportReport{
		Name:      e.Name,
		Error:     errorText(firstErr),
		Endpoints: []EndpointReport{},
		Tenants:   []TenantReport{},
		Pauses:    PausesOf(e.APIExport),
	}
	for _, endpoint := range e.Endpoints {
		report.Endpoints = append(report.Endpoints, EndpointReport{
			URL:     terminal.Line(endpoint.URL),
			Tenants: len(endpoint.Tenants),
			Error:   errorText(endpoint.Err),
		})
	}
	for _, tenant := range e.Tenants() {
		if filter == nil || filter(tenant.String(), tenant.Cluster.String()) {
			report.Tenants = append(report.Tenants, tenant.report(counts))
		}
	}
	return report
}

func (t *Tenant) report(counts objectCounts) TenantReport {
	return TenantReport{
		Path:              terminal.Line(t.Path.String()),
		Cluster:           terminal.Line(t.Cluster.String()),
		Endpoint:          terminal.Line(t.Endpoint.URL),
		Binding:           t.State(),
		Message:           t.StuckReason(),
		ClaimsNotAccepted: append([]string{}, t.UnacceptedClaims()...),
		Objects:           counts.all[t],
		NotReady:          counts.notReady[t],
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return terminal.Line(err.Error())
}
