package rollout

import (
	"fmt"
	"strings"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// DescribeChange returns a text such as "1.0.0 to 2.0.0".
func DescribeChange(status *v1alpha1.RolloutStatus) string {
	if status.From == status.To {
		return Describe(status.To)
	}
	return Describe(status.From) + " to " + Describe(status.To)
}

// StateOfWave returns one or two words for how far a wave has got.
func StateOfWave(status *v1alpha1.RolloutStatus, w v1alpha1.WaveStatus) string {
	switch {
	case status.Phase == v1alpha1.RolloutRolledBack && w.StartedAt != nil:
		return "Rolled back"
	case w.CompletedAt != nil || status.Phase == v1alpha1.RolloutComplete:
		return "Complete"
	case w.Name != status.Wave || HasEnded(status):
		return "Not started"
	case status.Phase == v1alpha1.RolloutAwaitingApproval:
		return "Awaiting approval"
	case status.Phase != v1alpha1.RolloutProgressing:
		return string(status.Phase)
	case w.UpgradedAt != nil:
		return "Soaking"
	default:
		return "Upgrading"
	}
}

// DescribeExcluded returns a text such as "2 pinned, 1 stopped", or "".
func DescribeExcluded(excluded v1alpha1.ExcludedInstances) string {
	var parts []string
	describe := func(count int32, reason string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, reason))
		}
	}
	describe(excluded.Broken, "broken for another reason")
	describe(excluded.Pinned, "pinned")
	describe(excluded.Paused, "paused")
	describe(excluded.Stopped, "stopped")
	describe(excluded.Skipped, "skipped")
	describe(excluded.Unreachable, "unreachable")
	describe(excluded.Irreversible, "at an irreversible version")
	return strings.Join(parts, ", ")
}

// NextCommands returns the arguments of the commands with which an operator can move a rollout on.
func NextCommands(blueprint string, status *v1alpha1.RolloutStatus) []string {
	command := func(verb string) string { return "rollout " + verb + " " + blueprint }
	switch status.Phase {
	case v1alpha1.RolloutAwaitingApproval:
		return []string{command("approve"), command("undo")}
	case v1alpha1.RolloutPaused:
		return []string{command("resume"), command("undo")}
	case v1alpha1.RolloutRolledBack:
		return []string{command("resume")}
	case v1alpha1.RolloutHalted:
		commands := []string{command("undo"), command("resume")}
		if len(status.Failures) > 0 {
			// kcp chooses the cluster ID, so it is safe in a shell.
			commands = append(commands, command("skip")+" --tenant "+status.Failures[0].Cluster)
		}
		return commands
	default:
		return nil
	}
}
