package kcptest

import (
	"testing"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

// An Export is a published APIExport.
type Export struct {
	Name string
	// Provider is the workspace that holds it.
	Provider *Workspace
}

// Publish publishes an export in w, or updates it unless that would break it. Warnings go to the test's log.
func (w *Workspace) Publish(t testing.TB, export publish.Export) *Export {
	t.Helper()
	result, err := publish.Apply(timeoutContext(t), w.Config, export)
	check(t, err)
	for _, warning := range result.Warnings {
		t.Log(warning)
	}
	return &Export{Name: export.Name, Provider: w}
}

// Tenant makes a workspace that binds the export and accepts its claims.
func (e *Export) Tenant(t testing.TB) *Workspace {
	t.Helper()
	tenant := e.Provider.server.Workspace(t)
	tenant.Bind(t, e)
	return tenant
}

// Bind binds an export in w, accepts its claims, and waits until it can be used.
// The APIBinding is named after the export.
func (w *Workspace) Bind(t testing.TB, e *Export) {
	t.Helper()
	check(t, binding.Bind(timeoutContext(t), w.Config, binding.Ref{Path: e.Provider.Path, Name: e.Name}))
}
