package tenancy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// teamsPerPage is one more than the console shows, so that it says when there are more.
const teamsPerPage = 201

// readPage returns the console's page of teams.
func readPage(ctx context.Context, reader client.Reader) ([]provider.Section, error) {
	var records v1alpha1.WorkspaceRecordList
	if err := reader.List(ctx, &records, client.Limit(teamsPerPage)); err != nil {
		return nil, err
	}
	s := provider.Section{Columns: []string{"Workspace", "State", "Token expires", "Bindings"}}
	for _, r := range records.Items {
		workspace := provider.Cell{Text: r.Spec.ParentPath + ":" + r.Spec.Name, Tenant: logicalcluster.Name(r.Status.Cluster)}
		var expires provider.Cell
		if at := r.Status.Credentials.ExpiresAt; at != nil {
			expires.Text = at.UTC().Format(time.DateTime) + " UTC"
		}
		bindings := provider.Cell{Text: strings.Join(r.Status.Bindings, ", ")}
		s.Rows = append(s.Rows, []provider.Cell{workspace, stateCell(r.Status), expires, bindings})
	}
	slices.SortFunc(s.Rows, func(a, b []provider.Cell) int { return cmp.Compare(a[0].Text, b[0].Text) })
	if len(s.Rows) == 0 {
		s.Text = "No team has a workspace yet. Create a Tenant in a workspace that binds " + v1alpha1.Export + "."
	}
	return []provider.Section{s}, nil
}

func stateCell(status v1alpha1.WorkspaceRecordStatus) provider.Cell {
	switch {
	case status.State == v1alpha1.RecordRetained:
		return provider.Cell{Text: "Retained"}
	case status.State == v1alpha1.RecordEnding:
		return provider.Cell{Text: "Being deleted", State: provider.StateBusy}
	case status.Provisioned:
		return provider.Cell{Text: "Provisioned", State: provider.StateGood}
	default:
		return provider.Cell{Text: "Being set up", State: provider.StateBusy}
	}
}
