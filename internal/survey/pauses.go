package survey

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

// A PauseReport describes one pause. Path and Cluster are empty if it is for the whole export.
type PauseReport struct {
	Path    string    `json:"path,omitempty"`
	Cluster string    `json:"cluster,omitempty"`
	Since   time.Time `json:"since"`
	Note    string    `json:"note,omitempty"`
}

// Subject says what is paused.
func (p PauseReport) Subject() string { return cmp.Or(p.Path, p.Cluster, "all tenants") }

// ResumeFlags returns the flags with which "resume" ends this pause of an export, quoted for a shell.
func (p PauseReport) ResumeFlags(export string) string {
	if p.Cluster == "" {
		return "--export " + export
	}
	return "--export " + export + " --tenant " + terminal.ShellWord(p.Cluster)
}

// PausesOf returns the pauses of an export, with that of the whole export first.
func PausesOf(export metav1.Object) []PauseReport {
	pauses := steering.PausesOf(export)
	var reports []PauseReport
	add := func(cluster string, pause steering.Pause) {
		reports = append(reports, PauseReport{
			Path:    terminal.Line(pause.Workspace),
			Cluster: terminal.Line(cluster),
			Since:   pause.Since,
			Note:    terminal.Line(pause.Note),
		})
	}
	if pauses.All != nil {
		add("", *pauses.All)
	}
	for _, cluster := range slices.Sorted(maps.Keys(pauses.Tenants)) {
		add(cluster.String(), pauses.Tenants[cluster])
	}
	return reports
}
