package survey

import (
	"context"
	"errors"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// ErrNoSuchTenant means that a workspace does not bind an export.
var ErrNoSuchTenant = errors.New("it is not a tenant")

// FindTenant returns the tenant that has a path or a cluster ID. Tenants can forge their paths, so it asks kcp about
// each that shows this one, and refuses to choose among several. Call ResolvePaths first.
func (e *Export) FindTenant(ctx context.Context, pathOrID string) (*Tenant, error) {
	if byID := e.TenantsWhere(func(t *Tenant) bool { return t.Cluster.String() == pathOrID }); len(byID) > 0 {
		return byID[0], nil
	}
	server, err := e.workspace.ServerClient()
	if err != nil {
		return nil, err
	}

	var unconfirmed []*Tenant
	var clusters []logicalcluster.Name
	for _, t := range e.TenantsWhere(func(t *Tenant) bool { return t.Path.String() == pathOrID }) {
		trust, err := kcpclient.CheckPath(ctx, server, t.Path, t.Cluster)
		if err != nil || trust == kcpapi.PathConfirmed {
			return t, err
		}
		if trust != kcpapi.PathRefuted {
			unconfirmed = append(unconfirmed, t)
			clusters = append(clusters, t.Cluster)
		}
	}

	switch {
	case len(unconfirmed) == 1:
		return unconfirmed[0], nil
	case len(unconfirmed) > 1:
		return nil, fmt.Errorf("several tenants of export %q show the path %s; name one by its cluster ID: %s",
			e.Name, pathOrID, terminal.Summarize(clusters))
	case e.Err() != nil:
		return nil, fmt.Errorf("export %q: %w", e.Name, e.Err()) // The tenant may be behind an endpoint that did not answer.
	default:
		return nil, fmt.Errorf("%q: %w of export %q", pathOrID, ErrNoSuchTenant, e.Name)
	}
}
