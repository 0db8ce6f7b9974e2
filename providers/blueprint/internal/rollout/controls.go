package rollout

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// controlsAnnotation has a Blueprint's Controls as JSON. It is stored, so keys may only be added.
const controlsAnnotation = "blueprints.bindery.dev/rollout"

// Controls are what an operator has asked for with "bindery rollout".
type Controls struct {
	// Paused also holds for later rollouts. The other fields hold only for the one with the ID in Rollout.
	Paused  bool  `json:"paused,omitempty"`
	Rollout int64 `json:"rollout"`
	// Approved has names of waves, and Skipped has patterns of paths or cluster IDs.
	Approved []string `json:"approved,omitempty"`
	Skipped  []string `json:"skipped,omitempty"`
	Undo     bool     `json:"undo,omitempty"`
	// Resumes is raised to let a rollout go on that has halted, or to start one again that was rolled back.
	Resumes int32 `json:"resumes,omitempty"`
}

// ControlsOf returns the Controls that hold for the rollout in a Blueprint's status, which must be set.
func ControlsOf(b *v1alpha1.Blueprint) Controls {
	var controls Controls
	_ = json.Unmarshal([]byte(b.Annotations[controlsAnnotation]), &controls) // What cannot be read asks for nothing.
	if controls.Rollout != b.Status.Rollout.ID {
		return Controls{Paused: controls.Paused, Rollout: b.Status.Rollout.ID}
	}
	return controls
}

// WriteTo replaces the Controls of a Blueprint.
func (c Controls) WriteTo(b *v1alpha1.Blueprint) {
	text, _ := json.Marshal(c) // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&b.ObjectMeta, controlsAnnotation, string(text))
}
