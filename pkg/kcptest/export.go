package kcptest

import (
	"testing"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// An Export is a published APIExport.
type Export struct {
	// Name is the name of the APIExport.
	Name string
	// Provider is the workspace that holds it.
	Provider *Workspace
}

// Publish creates or updates an export in w with publish.Apply, so a breaking change fails the test.
// Warnings go to the test's log.
func (w *Workspace) Publish(t testing.TB, export publish.Export) *Export {
	t.Helper()
	result, err := publish.Apply(timeoutContext(t), w.Config, export)
	must(t, err)
	for _, warning := range result.Warnings {
		t.Log(warning)
	}
	return &Export{Name: export.Name, Provider: w}
}

// PublishFor is like Publish, for an export with kinds that m converts. Their schemas get the address and the CA
// of m's webhook server. Call runtime.RegisterConversion first.
func (w *Workspace) PublishFor(t testing.TB, m *runtime.Manager, export publish.Export) *Export {
	t.Helper()
	crds, err := m.WithConversions(export.CRDs)
	must(t, err)
	export.CRDs = crds
	return w.Publish(t, export)
}

// Tenant creates a workspace that binds the export and accepts its claims.
func (e *Export) Tenant(t testing.TB) *Workspace {
	t.Helper()
	tenant := e.Provider.server.Workspace(t)
	tenant.Bind(t, e)
	return tenant
}

// Bind binds an export in w, accepts its claims, and waits until its kinds can be used.
// The APIBinding has the name of the export.
func (w *Workspace) Bind(t testing.TB, e *Export) {
	t.Helper()
	ref := binding.Ref{Path: e.Provider.Path, Name: e.Name}
	must(t, binding.Bind(timeoutContext(t), w.Config, ref))
}
