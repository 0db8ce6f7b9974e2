package blueprint

import (
	"context"
	"fmt"
	"path"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
)

// readRollouts returns the console's page of rollouts.
func readRollouts(ctx context.Context, reader client.Reader) ([]provider.Section, error) {
	var blueprints v1alpha1.BlueprintList
	if err := reader.List(ctx, &blueprints); err != nil {
		return nil, err
	}
	if len(blueprints.Items) == 0 {
		return []provider.Section{{Text: "There is no Blueprint yet. Apply one with spec.rollout in the provider workspace."}}, nil
	}

	var sections []provider.Section
	for _, b := range blueprints.Items {
		status := b.Status.Rollout
		if status == nil {
			sections = append(sections, instancesSection(b))
			continue
		}
		sections = append(sections, wavesSection(b.Name, status))
		if len(status.Failures) > 0 {
			sections = append(sections, namedSection("Failed instances of "+b.Name, status.Failures))
		}
		if len(status.WaitingFor) > 0 {
			sections = append(sections, namedSection("Instances of "+b.Name+" that it waits for", status.WaitingFor))
		}
	}
	return sections, nil
}

func instancesSection(b v1alpha1.Blueprint) provider.Section {
	s := provider.Section{
		Title:   b.Name,
		Text:    "Each new version reaches all tenants at once. To stage it, add spec.rollout to the Blueprint.",
		Columns: []string{"Version", "Health", "Instances"},
	}
	for _, count := range b.Status.Instances {
		s.Rows = append(s.Rows, []provider.Cell{{Text: count.Version}, healthCell(string(count.Health)), {Text: fmt.Sprint(count.Count)}})
	}
	return s
}

func wavesSection(name string, status *v1alpha1.RolloutStatus) provider.Section {
	s := provider.Section{
		Title:    name + ": " + rollout.DescribeChange(status),
		Status:   stepCell(string(status.Phase)),
		Text:     status.Message,
		Columns:  []string{"Wave", "Updated", "State", "Upgrading", "Failed", "Excluded"},
		Commands: rollout.NextCommands(name, status),
	}
	if excluded := rollout.DescribeExcluded(status.Excluded); excluded != "" {
		s.Text += " Excluded: " + excluded + "."
	}
	for _, w := range status.Waves {
		state := stepCell(rollout.StateOfWave(status, w))
		bar := provider.Cell{Text: fmt.Sprintf("%d of %d", w.Updated, w.Instances), Done: int(w.Updated), Total: int(w.Instances)}
		if w.Instances > 0 {
			bar.State = state.State
		}
		failed := provider.Cell{Text: fmt.Sprint(w.Failed)}
		if w.Failed > 0 {
			failed.State = provider.StateBad
		}
		s.Rows = append(s.Rows, []provider.Cell{
			{Text: w.Name},
			bar,
			state,
			{Text: fmt.Sprint(w.Upgrading + w.Relapsed)},
			failed,
			{Text: fmt.Sprint(w.Excluded)},
		})
	}
	return s
}

// stepCell takes the phase of a rollout, or the state of a wave.
func stepCell(step string) provider.Cell {
	switch step {
	case "Not started":
		return provider.Cell{Text: step}
	case "Complete":
		return provider.Cell{Text: step, State: provider.StateGood}
	case "Halted", "RolledBack", "Rolled back":
		return provider.Cell{Text: step, State: provider.StateBad}
	default:
		return provider.Cell{Text: step, State: provider.StateBusy}
	}
}

func namedSection(title string, instances []v1alpha1.RolloutInstance) provider.Section {
	s := provider.Section{Title: title, Columns: []string{"Tenant", "Instance", "Why"}}
	for _, i := range instances {
		tenant := provider.Cell{Text: i.Workspace, Tenant: logicalcluster.Name(i.Cluster)}
		s.Rows = append(s.Rows, []provider.Cell{tenant, {Text: path.Join(i.Namespace, i.Name)}, {Text: i.Message}})
	}
	return s
}
