// Package steering defines what the commands "pause", "resume" and "reconcile" store, and every replica reads.
//
// Pauses and requests for a reconcile are annotations of the APIExport. Tenants cannot write that, and each replica
// watches it already, so steering needs no further RBAC for "serve".
package steering

import (
	"encoding/json"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// The annotations and their keys are stored, and must never change.
const (
	PausesAnnotation  = "bindery.dev/paused"
	RetriesAnnotation = "bindery.dev/reconcile"
)

// MaxPausedTenants keeps the annotation well below the limit of an object's annotations.
const MaxPausedTenants = 200

// Pauses are those of one export. The zero value pauses nothing.
type Pauses struct {
	// All is set if the whole export is paused.
	All     *Pause                        `json:"all,omitempty"`
	Tenants map[logicalcluster.Name]Pause `json:"tenants,omitempty"`
}

// A Pause says when and why an operator has paused something. The note is never copied into a tenant's workspace.
type Pause struct {
	// Workspace is the tenant's path at that time.
	Workspace string    `json:"workspace,omitempty"`
	Since     time.Time `json:"since"`
	Note      string    `json:"note,omitempty"`
}

// PausesOf returns the pauses of an export. If the annotation is damaged, everything is paused, because somebody
// has meant to pause something.
func PausesOf(export metav1.Object) Pauses {
	text := export.GetAnnotations()[PausesAnnotation]
	var pauses Pauses
	if text != "" && json.Unmarshal([]byte(text), &pauses) != nil {
		return Pauses{All: &Pause{Note: "the annotation " + PausesAnnotation + " cannot be read"}}
	}
	return pauses
}

// Covers reports whether a tenant is paused, by itself or with its export.
func (p Pauses) Covers(cluster logicalcluster.Name) bool {
	_, isPaused := p.Tenants[cluster]
	return isPaused || p.All != nil
}

// IsEmpty reports whether nothing is paused.
func (p Pauses) IsEmpty() bool { return p.All == nil && len(p.Tenants) == 0 }

// WriteTo replaces the pauses of an export.
func (p Pauses) WriteTo(export metav1.Object) {
	annotations := export.GetAnnotations()
	delete(annotations, PausesAnnotation)
	export.SetAnnotations(annotations)
	if !p.IsEmpty() {
		setAnnotation(export, PausesAnnotation, p)
	}
}

func setAnnotation[T Pauses | []Retry](export metav1.Object, key string, value T) {
	text, _ := json.Marshal(value) // Strings and times of this millennium always encode.
	export.SetAnnotations(labels.Merge(export.GetAnnotations(), labels.Set{key: string(text)}))
}
