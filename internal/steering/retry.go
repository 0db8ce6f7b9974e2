package steering

import (
	"crypto/rand"
	"encoding/json"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxRetries is how many requests an export keeps, for a replica that sees several updates as one.
const maxRetries = 20

// A Retry asks for objects to be reconciled now. Each field that is set narrows it.
type Retry struct {
	// ID tells the replicas which requests are new.
	ID      string              `json:"id"`
	Cluster logicalcluster.Name `json:"cluster,omitempty"`
	// Kind has the form "Kind.group".
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	// OnlyFailing leaves out the objects that are ready.
	OnlyFailing bool `json:"onlyFailing,omitempty"`
}

// RetriesOf returns the latest requests for an export.
func RetriesOf(export metav1.Object) []Retry {
	var retries []Retry
	_ = json.Unmarshal([]byte(export.GetAnnotations()[RetriesAnnotation]), &retries) // What cannot be read asks for nothing.
	return retries
}

// AddTo gives the request an ID, and adds it to those of an export.
func (r Retry) AddTo(export metav1.Object) {
	r.ID = rand.Text()
	retries := append(RetriesOf(export), r)
	setAnnotation(export, RetriesAnnotation, retries[max(0, len(retries)-maxRetries):])
}
