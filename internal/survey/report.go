package survey

import (
	"cmp"
	"context"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A Report is what "status" prints. Its JSON is part of the command's contract. No text in it can act on a terminal.
type Report struct {
	Workspace string         `json:"workspace"`
	Exports   []ExportReport `json:"exports"`
}

// An ExportReport has an Error if it is not complete.
type ExportReport struct {
	Name      string           `json:"name"`
	Error     string           `json:"error,omitempty"`
	Endpoints []EndpointReport `json:"endpoints"`
	Tenants   []TenantReport   `json:"tenants"`
}

// An EndpointReport has an Error if the endpoint gave no list of bindings.
type EndpointReport struct {
	URL     string `json:"url"`
	Tenants int    `json:"tenants"`
	Error   string `json:"error,omitempty"`
}

// A TenantReport has no Path if that is not known.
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

func text(err error) string {
	if err == nil {
		return ""
	}
	return terminal.Line(err.Error())
}

// Report is about the named exports, or else those of Names, and the tenants that a filter admits. That may be nil.
func (p *Workspace) Report(ctx context.Context, names, knownNames []string, filter func(path string) bool) (report Report, err error) {
	if len(names) == 0 {
		if names, err = p.Names(ctx, knownNames); err != nil {
			return report, err
		}
	}
	names = sets.List(sets.New(names...))
	report = Report{Workspace: p.Path.String(), Exports: make([]ExportReport, len(names))}
	var group errgroup.Group
	group.SetLimit(4)
	for i, name := range names {
		group.Go(func() error {
			export, err := p.Export(ctx, name, knownNames...)
			if err == nil {
				report.Exports[i] = export.report(ctx, filter)
			}
			return err
		})
	}
	return report, group.Wait()
}

func (e *Export) report(ctx context.Context, filter func(path string) bool) ExportReport {
	e.ResolvePaths(ctx)
	objects, notReady, errs := map[*Tenant]int{}, map[*Tenant]int{}, []error{e.Err()}
	for _, resource := range Resources(e.APIExport) {
		waiting, speaks := map[*Tenant]int{}, false
		errs = append(errs, e.Objects(ctx, resource.WithVersion(""), func(obj Object) {
			objects[obj.Tenant]++
			state := readinessOf(obj)
			if speaks = speaks || state != silent; state == unready {
				notReady[obj.Tenant]++
			} else if state == silent {
				waiting[obj.Tenant]++
			}
		}))
		// An object without Ready has not been reconciled, unless its kind has no conditions.
		if len(waiting) > 0 && (speaks || e.mayHaveConditions(ctx, resource)) {
			for t, n := range waiting {
				notReady[t] += n
			}
		}
	}
	report := ExportReport{Name: e.Name, Error: text(cmp.Or(errs...)), Endpoints: []EndpointReport{}, Tenants: []TenantReport{}}
	for _, endpoint := range e.Endpoints {
		report.Endpoints = append(report.Endpoints, EndpointReport{terminal.Line(endpoint.URL), len(endpoint.Tenants), text(endpoint.Err)})
	}
	for _, t := range e.Tenants() {
		if filter == nil || filter(t.String()) {
			report.Tenants = append(report.Tenants, TenantReport{
				Path: terminal.Line(t.Path.String()), Cluster: terminal.Line(t.Cluster.String()), Endpoint: terminal.Line(t.Endpoint.URL), Binding: t.State(), Message: t.StuckReason(),
				ClaimsNotAccepted: append([]string{}, t.Unaccepted()...), Objects: objects[t], NotReady: notReady[t],
			})
		}
	}
	return report
}

// A readiness is what an object says of itself.
type readiness int

const (
	silent readiness = iota
	ready
	unready
)

func readinessOf(obj Object) readiness {
	conditions, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	items, _ := conditions.([]any)
	for _, item := range items {
		if c, _ := item.(map[string]any); c["type"] == "Ready" {
			if seen, ok := c["observedGeneration"].(int64); c["status"] != "True" || ok && seen < obj.GetGeneration() {
				return unready
			}
			return ready
		}
	}
	return silent
}

// mayHaveConditions is also true if the credentials may not read the schema.
func (e *Export) mayHaveConditions(ctx context.Context, resource schema.GroupResource) bool {
	var stored apisv1alpha1.APIResourceSchema
	name := e.Spec.LatestResourceSchemas[slices.Index(Resources(e.APIExport), resource)]
	return e.provider.Get(ctx, client.ObjectKey{Name: name}, &stored) != nil || slices.ContainsFunc(stored.Spec.Versions, func(v apisv1alpha1.APIResourceVersion) bool {
		fields, _ := v.GetSchema()
		return fields != nil && fields.Properties["status"].Properties["conditions"].Type != ""
	})
}
