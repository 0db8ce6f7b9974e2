package kcptest

import (
	"testing"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/pkg/publish"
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
